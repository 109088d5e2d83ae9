package check

import (
	"bytes"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/lazy"
)

// This file looks for retry settings in text of any syntax, a line at a time.

var (
	nameInText  = lazy.Regexp(`[-@]{0,2}[A-Za-z_][\w./-]*`)
	commentText = lazy.Regexp(`^\s*(#|//|;|/\*|\*|<!--|-- |!)|\s(#|//)\s`)
	// These match what follows a name. The first takes `= 3`, `": 3`, `(total=3`, ` int = 3`, `>3<`, `" value="3` and `", 3`.
	assignedValue = lazy.Regexp(`^(?:(?:["'\]]*\s*(?:=>|:=|[=:])|\()\s*(?:\w+\s*[=:]\s*)?|\s+\w+\s*=\s*|>|["'],\s*|["']\s+\w+=)["']?([^\s"'=;)<&]+)`)
	spacedValue   = lazy.Regexp(`^\s+["']?([^\s"';]+)`)
	blockOpening  = lazy.Regexp(`^["']?(\s*[=:]\s*[{\[].*|\s+\{.*|:|\]+|>)\s*$`)
)

// A textLine is a line that those below it, if they are indented further, belong to.
type textLine struct {
	indent        int
	text          string
	judged, quiet bool // whether it, or a line that it belongs to, is about something else
}

// mostInOneText bounds the findings, and so the memory, that a log or a data file can cost.
const mostInOneText = 1000

func (s source) searchText(text []byte) {
	code := isCode(s.baseName())
	if isJobFile(s.input.below) || !s.input.named && (isProse(s.baseName()) || code && isTestOrLibrary(s.input.below)) || !mayNameRetries(foldText(text)) {
		return
	}
	var above []textLine
	number, found := 0, 0
	for raw := range bytes.Lines(text) {
		number++
		line := string(raw)
		if comment := commentText().FindStringIndex(line); comment != nil {
			line = line[:comment[0]]
		}
		this := textLine{indent: len(line) - len(strings.TrimLeft(line, " \t")), text: strings.TrimSpace(line)}
		if this.text == "" {
			continue
		}
		if this.indent == 0 && this.text[0] == '[' {
			this.indent = -1 // a section's header
		}
		for len(above) > 0 && above[len(above)-1].indent >= this.indent {
			above = above[:len(above)-1]
		}
		above = append(above, this)
		name, given := settingInLine(this.text, code)
		if name == "" || isQuiet(above) {
			continue
		}
		if found++; found > mostInOneText {
			s.add(Finding{
				Place: s.at(number), Rule: ruleUnread, Severity: Warning,
				Reason: "More retry settings follow than ebb lists for one file.", Fix: "If this file is data, leave it out of the paths.",
			})
			return
		}
		s.reportUnread(number, name, settingLike().FindAllString(given, 1))
	}
}

// isQuiet judges the last of some lines, each of which belongs to the one before.
func isQuiet(lines []textLine) bool {
	if len(lines) == 0 {
		return false
	}
	last := &lines[len(lines)-1]
	if !last.judged {
		last.judged, last.quiet = true, isQuiet(lines[:len(lines)-1]) || last.isOtherSubject()
	}
	return last.quiet
}

func (l textLine) isOtherSubject() bool {
	const longest = 200 // a longer line has many subjects
	return len(l.text) < longest && (strings.HasPrefix(l.text, "RUN ") ||
		slices.ContainsFunc(nameInText().FindAllString(l.text, -1), func(name string) bool { return isOtherSubject(name, false) }))
}

// settingInLine finds a retry setting and its value. In code, where most such names are variables, the value must be a number.
func settingInLine(line string, code bool) (part, given string) {
	if !mayName(line) {
		return "", ""
	}
	// A line can be a whole minified file, so its names are found one at a time.
	for i, rest := 0, line; ; i++ {
		at := nameInText().FindStringIndex(rest)
		if at == nil {
			return "", ""
		}
		before, name := rest[:at[0]], rest[at[0]:at[1]]
		rest = rest[at[1]:]
		if part = retrySetting(name, false); part == "" {
			continue
		}
		isFlag := strings.HasPrefix(name, "--")
		if strings.HasPrefix(rest, ">") && !strings.HasSuffix(before, "<") && !strings.HasSuffix(before, ":") {
			continue // a comparison, and not XML
		}
		match := assignedValue().FindStringSubmatch(rest)
		if match == nil && (isFlag || !code && (i == 0 || name == strings.ToUpper(name))) {
			match = spacedValue().FindStringSubmatch(rest)
		}
		if given = ""; match != nil {
			given = strings.TrimRight(match[1], ",}")
		}
		switch {
		case code && (name == "@Retryable" || name == "@retry"): // resilience4j's @Retry only names an instance
			return part, ""
		case code:
			isCounter := given == "1" && len(wordsOf(part)) == 1
			if given != "" && '1' <= given[0] && given[0] <= '9' && !isCounter {
				return part, given
			}
		case given != "" && isSettingValue(name, given), isFlag && name == line:
			return part, given
		case i == 0 && retrySetting(name, true) != "" && blockOpening().MatchString(rest):
			return part, ""
		}
	}
}
