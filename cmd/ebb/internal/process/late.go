package process

import (
	"cmp"
	"io/fs"
	"os"
)

// Late is what becomes of output that a background process writes after its attempt.
type Late int

// From best to worst.
const (
	LateFollows  Late = iota // it goes where the rest went, or there is none
	LateToStderr             // it goes to standard error instead
	LateDropped
)

// handOver arranges for what a background process writes later. It spares a pipe
// that held output went to, whose reader would wait for as long as a daemon lives.
func (a *Attempt) handOver(o *output, heldTo *os.File) Late {
	if !o.stillOpen {
		return LateFollows
	}
	defer o.pipe.Close()
	dst, late := cmp.Or(o.live, heldTo), LateFollows
	if o.live == nil && isPipe(dst) {
		dst, late = a.placeForLate(writersOf(o.pipe), dst)
	}
	if !relay(dst, o.pipe) {
		return LateDropped
	}
	return late
}

func (a *Attempt) placeForLate(background writers, pipe *os.File) (*os.File, Late) {
	stderr := a.runner.command.Stderr
	switch {
	case background.haveFinishingFilter(a.stdin):
		return pipe, LateFollows
	// Where they hold standard error themselves, its reader waits for them anyway.
	case !isPipe(stderr) || a.stderr.stillOpen || background.hold(stderr):
		return stderr, LateToStderr
	}
	return nil, LateDropped
}

func isPipe(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}
