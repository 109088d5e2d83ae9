package run

import "testing"

// Go's runtime opens the null device in the place of a closed standard stream. One that is open the wrong way round
// fails as a closed one would, which the manual offers instead.
func TestAClosedStreamIsTheNullDevice(t *testing.T) {
	s := startDetached(t, `ebb run -q -- sh -c 'echo lost' >&-; echo "closed output $?"
		ebb run -q -- cat <&-; echo "closed input $?"
		ebb run -- true >&- 2>&- <&-; echo "all closed $?"
		ebb run -q -- sh -c 'echo lost' 1< /dev/null; echo "unwritable $?"
		ebb run -q --stop-on-output never -- echo lost 1< /dev/null; echo "searched $?"
		ebb run -q -- cat 0> /dev/null; echo "unreadable $?"`)
	s.ends("exit status 0")
	for _, want := range []string{
		"closed output 0\n", "closed input 0\n", "all closed 0\n", "unwritable 1\n", "searched 125\n", "unreadable 1\n",
	} {
		s.printed(want, 1)
	}
}
