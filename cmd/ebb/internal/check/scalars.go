package check

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// scalar reads v with parse. It is not ok if v is absent, or is bad, which it reports.
func scalar[T any](v value, wanted string, parse func(string) (T, bool)) (result T, ok bool) {
	if !v.set() {
		return result, false
	}
	text := v.node.Text
	if v.tool.resolve != nil {
		if text, ok = v.tool.resolve(v); !ok {
			v.report(ruleUnread, Warning, "`"+v.key+"` is set elsewhere, by a placeholder. ebb shows the policy without it.",
				"Write the value here, or as the default of a name that the file does not set, such as ${RETRIES:3}.")
			return result, false
		}
	}
	parsed, ok := parse(text)
	if !ok {
		v.mustBe(wanted)
		return result, false
	}
	return parsed, true
}

// settingLike matches what is safe to repeat: a misindented secret is not.
var settingLike = lazy.Regexp(`^[-+]?[\d.]{1,12} ?[a-zA-Z%]{0,7}$`)

// unrendered reports a placeholder that Helm or envsubst would fill in before the tool saw it.
func (v value) unrendered() bool {
	found := strings.Contains(v.text(), "{{") || v.tool.resolve == nil && isPlaceholder(v.text())
	if found {
		v.report(ruleUnread, Warning, "`"+v.key+"` is a placeholder. ebb shows the policy without it.", renderFirst)
	}
	return found
}

var placeholderText = lazy.Regexp(`\$[{(A-Z]|^\{\{|<%|@[\w.-]+@`)

func isPlaceholder(text string) bool { return placeholderText().MatchString(text) }

// unknownCondition stands for what a placeholder says to retry.
const unknownCondition = "unknown"

func (v value) mustBe(wanted string) {
	if v.unrendered() {
		return
	}
	fault := fmt.Sprintf("`%s` is not %s", v.key, wanted)
	if settingLike().MatchString(v.text()) {
		fault = fmt.Sprintf("`%s` is %s, which is not %s", v.key, suggest.Quote(v.text()), wanted)
	}
	if fix := fmt.Sprintf("Make it %s.", wanted); v.tool.ignoresBadValues {
		v.ignore(fmt.Sprintf("%s, so %s ignores it.", fault, v.tool.name), fix)
	} else {
		v.reject(fault, fix)
	}
}

func (v value) checkBare() {
	if v.set() && v.node.Quoted && v.tool.wantsBareNumbers != "" && !v.unrendered() {
		v.report(ruleRejected, Error, "`"+v.key+"` is a string, not a number, so "+v.tool.wantsBareNumbers+" rejects the whole configuration.", "Remove the quotes.")
	}
}

// count reads a whole number of at least least.
func (v value) count(least int) (int, bool) {
	if !v.set() {
		return 0, false
	}
	v.checkBare()
	return scalar(v, fmt.Sprintf("a whole number, %d or more", least), func(text string) (int, bool) {
		n, err := units.Count(v.inDecimal(text))
		if _, notPlain := strconv.Atoi(text); err == nil && notPlain != nil && v.tool.plainCounts {
			v.mustBe("a whole number with no point or exponent")
		}
		return int(min(int64(n), math.MaxUint32, math.MaxInt-1)), err == nil && n >= least
	})
}

// inDecimal rewrites 010 and 0x10, which are 8 and 16 in the YAML 1.1 that Kubernetes, Envoy and Spring read.
func (v value) inDecimal(text string) string {
	if n, err := strconv.ParseInt(text, 0, 64); err == nil && !v.node.Quoted {
		return strconv.FormatInt(n, 10)
	}
	return text
}

func (v value) number(wanted string, valid func(float64) bool) (float64, bool) {
	v.checkBare()
	return scalar(v, wanted, func(text string) (float64, bool) {
		n, err := units.Number(v.inDecimal(text))
		return n, err == nil && valid(n)
	})
}

func (v value) positive() (float64, bool) {
	return v.number("a number above 0", func(n float64) bool { return n > 0 })
}

func (v value) percent() (float64, bool) {
	return v.number("a percentage from 0 to 100", func(n float64) bool { return n <= 100 })
}

// longest keeps arithmetic on times clear of overflow.
const longest = 100 * 365 * 24 * time.Hour

// duration reads a time of at least least, in the tool's notation.
func (v value) duration(least time.Duration) (time.Duration, bool) {
	if !v.set() {
		return 0, false
	}
	d, ok := scalar(v, v.tool.durationForm, v.tool.duration)
	if meant, err := units.Duration(v.text()); !ok && err == nil {
		d, ok = meant, true // reported, but clear enough to show the policy as it was meant
	}
	if ok && d < least {
		v.mustBe("a time above zero")
		return 0, false
	}
	return min(d, longest), ok
}

// list returns the items of a value that must be a list.
func (v value) list() []value {
	if v.set() && !v.is(yamldoc.List) {
		v.mustBe("a list")
	}
	return v.items()
}

func (v value) boolean() (on, ok bool) {
	return scalar(v, "true or false", func(text string) (bool, bool) {
		i := slices.Index([]string{"true", "on", "yes", "1", "false", "off", "no", "0"}, strings.ToLower(text))
		return i >= 0 && i < 4, i >= 0
	})
}

// words reads a list, or one string with commas between its items.
func (v value) words() (words []string) {
	parts := []value{v}
	if v.is(yamldoc.List) {
		parts = v.items()
	}
	for _, item := range parts {
		words = append(words, strings.FieldsFunc(item.text(), func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	return words
}

// goDuration reads a time as Go does.
func goDuration(text string) (time.Duration, bool) {
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= 0
}

var protoSeconds = lazy.Regexp(`^(\d+(\.\d{0,9})?|\.\d{1,9})s$`)

const protoDurationForm = "a time in seconds, such as 0.25s"

// protoDuration reads protobuf's JSON form, which has no unit but seconds.
func protoDuration(text string) (time.Duration, bool) {
	seconds, _ := strconv.ParseFloat(strings.TrimSuffix(text, "s"), 64)
	return time.Duration(math.Round(min(seconds, longest.Seconds()) * 1e9)), protoSeconds().MatchString(text)
}
