package process

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// writers are the ids of the processes whose standard output is one pipe.
type writers []int

func writersOf(pipe *os.File) writers {
	var ids writers
	writesToPipe := hasOpen(unix.Stdout, pipe)
	for _, p := range listProcesses() {
		if writesToPipe(p.id) {
			ids = append(ids, p.id)
		}
	}
	return ids
}

// hold reports whether one of them has f as its standard error.
func (w writers) hold(f *os.File) bool {
	return slices.ContainsFunc(w, hasOpen(unix.Stderr, f))
}

// haveFinishingFilter reports whether one of them reads a pipe that has ended, as sort
// does in > >(sort). The attempt's own input does not count: a daemon may have kept it.
func (w writers) haveFinishingFilter(attemptInput fs.FileInfo) bool {
	return slices.ContainsFunc(w, func(id int) bool {
		path := descriptorPath(id, unix.Stdin)
		if name, _ := os.Readlink(path); !strings.HasPrefix(name, "pipe:") {
			return false
		}
		input, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		if err != nil {
			return false
		}
		defer input.Close()
		info, _ := input.Stat()
		return !os.SameFile(info, attemptInput) && otherEndClosed(input)
	})
}

// hasOpen returns a test of whether a process has f as that descriptor. It compares
// names, since to stat a stranger's file could hang on a dead mount.
func hasOpen(descriptor int, f *os.File) func(id int) bool {
	ours, _ := os.Readlink(descriptorPath(os.Getpid(), int(f.Fd())))
	return func(id int) bool {
		theirs, err := os.Readlink(descriptorPath(id, descriptor))
		return err == nil && theirs == ours
	}
}

func descriptorPath(id, descriptor int) string { return fmt.Sprintf("/proc/%d/fd/%d", id, descriptor) }
