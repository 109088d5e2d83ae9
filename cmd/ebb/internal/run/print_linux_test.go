package run

import "testing"

func TestAPrintedFileIsExactExceptOnATerminal(t *testing.T) {
	s := startOnTerminal(t, `printf '# left\342\200\256right\n' > mine.yaml
		ebb sim mine.yaml --print && ebb sim mine.yaml --print | cmp - mine.yaml`)
	s.ends("exit status 0")
	s.printed("# left right\r\n", 1)
}
