package export

import (
	"fmt"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
)

// longest is a time that every tool can hold, and no call outlasts.
const longest = 24 * time.Hour

// wholeMilliseconds rounds a time to what most tools can take: whole milliseconds, from one up to a day. A time that is
// unset or adaptive gives 0.
func wholeMilliseconds(d time.Duration) time.Duration {
	if d == 0 || d == ebb.AdaptiveTimeout {
		return 0
	}
	return max(time.Millisecond, min(d, longest).Round(time.Millisecond))
}

// milliseconds writes a time for Istio or the Gateway API, in whole seconds where it can.
func milliseconds(d time.Duration) string {
	if d%time.Second == 0 {
		return fmt.Sprintf("%ds", d/time.Second)
	}
	if d > time.Minute { // the Gateway API allows five digits for each unit
		return fmt.Sprintf("%ds%dms", d/time.Second, d%time.Second/time.Millisecond)
	}
	return fmt.Sprintf("%dms", d/time.Millisecond)
}

// seconds writes protobuf's JSON form of a time.
func seconds(d time.Duration) string {
	digits := fmt.Sprintf("%d.%09d", d/time.Second, d%time.Second)
	return strings.TrimSuffix(strings.TrimRight(digits, "0"), ".") + "s"
}

// lineIf formats a line, or nothing.
func lineIf(wanted bool, format string, args ...any) string {
	if !wanted {
		return ""
	}
	return fmt.Sprintf(format+"\n", args...)
}

// indented puts so many spaces before each line.
func indented(depth int, lines string) (text string) {
	for line := range strings.Lines(lines) {
		text += strings.Repeat(" ", depth) + line
	}
	return text
}
