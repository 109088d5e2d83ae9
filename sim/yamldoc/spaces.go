package yamldoc

import (
	"bytes"

	"github.com/ebbretry/ebb/internal/lazy"
)

const noBreakSpace = "the line has a no-break space; use an ordinary one"

var (
	// quotedOrComment matches the parts of a line in which any space is as good as another.
	quotedOrComment = lazy.Regexp(`"[^"]*"|'[^']*'|(^|[ \t])#.*`)
	// noBreakBesideSign matches a no-break space, wide or narrow, that indents a line or is next to a sign of YAML.
	noBreakBesideSign = lazy.Regexp(`(^[ -]*|[:,{\[] *)[\x{a0}\x{202f}]|[\x{a0}\x{202f}] *[:#}\]]`)
)

// CheckSpaces returns an *Error for the first no-break space that stands where YAML needs an ordinary one, as in a
// file that was pasted from a web page. YAML takes it for a letter, so the file may parse, and to another shape than
// the one that its writer sees. No message about that shape would name the cause.
func CheckSpaces(data []byte) error {
	text, err := Text(data)
	if err != nil {
		return err
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if hasNoBreakSpace(line) {
			return errorAt(number, noBreakSpace)
		}
	}
	return nil
}

func hasNoBreakSpace(line []byte) bool {
	return bytes.ContainsAny(line, "\u00a0\u202f") &&
		noBreakBesideSign().Match(quotedOrComment().ReplaceAll(line, []byte("_")))
}
