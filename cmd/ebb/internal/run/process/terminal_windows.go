package process

import (
	"os"

	"golang.org/x/term"
)

// InForeground reports whether f is a console.
func InForeground(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// terminal is never opened, since a console has no foreground job.
type terminal struct{}

func openTerminal() *terminal { return nil }

func (*terminal) inForeground() bool { return false }

func (*terminal) reclaim() {}

func (*terminal) saveModes() (restore func()) { return func() {} }

func (*terminal) close() {}
