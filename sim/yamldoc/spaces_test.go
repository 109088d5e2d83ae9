package yamldoc

import (
	"fmt"
	"strings"
	"testing"
)

func TestANoBreakSpaceIsAMistakeOnlyBesideASign(t *testing.T) {
	for line, isMistake := range map[string]bool{
		"b:~1": true, "b: ~1": true, "b~: 1": true, "~~b: 1": true, "-~b": true, "~": true, "b: 1~# why": true,
		"b: {c: 1,~d: 2}": true, "b: {~c: 1}": true, "b: [c~]": true, `"b":~"c"`: true,
		"b: 50~ms": false, "b: c~d": false, `b: "c:~d"`: false, "b: 1 # why:~this": false, "#~b:~1": false,
	} {
		for _, space := range []string{"\u00a0", "\u202f"} {
			err := CheckSpaces([]byte("a: 1\n" + strings.ReplaceAll(line, "~", space) + "\n"))
			if got := fmt.Sprint(err) == "line 2: "+noBreakSpace; got != isMistake {
				t.Errorf("%s: got %v", line, err)
			}
		}
	}
}
