//go:build linux && cgo

package run

import "testing"

func TestAClosedStreamStaysUnusable(t *testing.T) {
	s := startDetached(t, `ebb run -q -- sh -c 'echo lost' >&-; echo "written $?"
		ebb run -q --stop-on-output never -- echo lost >&-; echo "searched $?"
		ebb run -q -- cat <&-; echo "read $?"
		ebb explain >&-; echo "explained $?"
		ebb run -- true >&- 2>&- <&-; echo "unused $?"
		ebb run -- echo unwanted 1<> /dev/null; echo "discarded $?"`)
	s.ends("exit status 0")
	for _, want := range []string{"written 1\n", "searched 125\n", "read 1\n", "explained 2\n", "unused 0\n", "discarded 0\n"} {
		s.printed(want, 1)
	}
}
