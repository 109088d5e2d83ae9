package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// The descriptors of the standard streams.
const (
	stdinFD = iota
	stdoutFD
	stderrFD
)

// streams is what the command inherits, and how each attempt is to get it.
type streams struct {
	files   []*os.File    // indexed by descriptor, with nil for one that is not open
	inputs  map[int]input // the descriptors that are replayed
	copies  map[int]int   // from a descriptor to the input that is the same pipe, as after 3<&0
	outputs []int         // the descriptors that may be held: standard output, and any like >(...)
}

// newStreams sorts the inherited descriptors into inputs and outputs. Any other is passed to every attempt as it is.
func newStreams(c Command) *streams {
	s := &streams{
		files:   append([]*os.File{c.Stdin, c.Stdout, c.Stderr}, inheritedFiles()...),
		inputs:  map[int]input{stdinFD: newInput(c.Stdin, c.MaxHeld)},
		copies:  map[int]int{},
		outputs: []int{stdoutFD},
	}
	for fd, f := range s.files {
		if fd <= stderrFD || f == nil {
			continue
		}
		named := namesDescriptor(c.Args, fd) || namesDescriptor(os.Environ(), fd)
		switch {
		case named && writeOnly(f) && isPipe(f):
			s.outputs = append(s.outputs, fd)
		// A descriptor that the command does not name may be meant for another reader, which must lose nothing.
		case (named || leavesUnreadInput) && readOnly(f) && !s.isTwoWay(f):
			s.addInput(fd, c.MaxHeld)
		}
	}
	return s
}

// addInput replays a descriptor. Two descriptors of one pipe share a recording, since they share its bytes.
func (s *streams) addInput(fd int, limit int64) {
	f := s.files[fd]
	for other := range s.inputs {
		if isPipe(f) && sameFile(f, s.files[other]) {
			s.copies[fd] = other
			return
		}
	}
	s.inputs[fd] = newInput(f, limit)
}

// isTwoWay reports whether the command can write to the pipe f as well. Such a
// pipe, as make's for its job slots, carries messages that must not be repeated.
func (s *streams) isTwoWay(f *os.File) bool {
	return isPipe(f) && slices.ContainsFunc(s.files, func(other *os.File) bool {
		return other != nil && !readOnly(other) && sameFile(f, other)
	})
}

// namesDescriptor reports whether a word has a path to the descriptor, such as the /dev/fd/63 that a shell puts in the
// place of <(...).
func namesDescriptor(words []string, fd int) bool {
	path := fmt.Sprint("/fd/", fd)
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.ContainsFunc(strings.Split(word, path)[1:], func(rest string) bool {
			return rest == "" || rest[0] < '0' || rest[0] > '9'
		})
	})
}

// openInputs returns an attempt's files, by descriptor.
func (s *streams) openInputs(last bool) (files []*os.File, err error) {
	files = slices.Clone(s.files)
	for fd, in := range s.inputs {
		files[fd], err = in.open(last)
		if err != nil {
			return nil, readError(err)
		}
	}
	for fd, original := range s.copies {
		files[fd] = files[original]
	}
	return files, nil
}

// supplyInputs starts to feed every input, and returns a function that stops them all.
func (s *streams) supplyInputs(fail func(error)) (end func()) {
	var ends []func()
	for _, in := range s.inputs {
		ends = append(ends, in.supply(fail))
	}
	return func() {
		for _, end := range ends {
			end()
		}
	}
}

// unrepeatable says why a further attempt would not get the same input, or is nil.
func (s *streams) unrepeatable(args []string) error {
	for _, in := range s.inputs {
		if err := in.lost(); err != nil {
			return fmt.Errorf("its input cannot be replayed: %w", err)
		}
	}
	for i, arg := range args[1:] {
		// A path may follow --file= or @.
		paths := strings.FieldsFunc(arg, func(r rune) bool { return r == '=' || r == '@' })
		if slices.ContainsFunc(append(paths, arg), s.isOtherPipe) {
			return fmt.Errorf("argument %d is a named pipe, which cannot be replayed", i+1)
		}
	}
	return nil
}

// isOtherPipe reports whether path leads to a pipe, and not to an inherited one as /dev/stdout does.
func (s *streams) isOtherPipe(path string) bool {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return false
	}
	return !slices.ContainsFunc(s.files, func(f *os.File) bool {
		inherited, _ := f.Stat()
		return os.SameFile(info, inherited)
	})
}

// close frees every input after the last attempt.
func (s *streams) close() (first error) {
	for _, in := range s.inputs {
		if err := in.close(); err != nil && first == nil {
			first = fmt.Errorf("the command has ended, but a background process will miss some of its input: %w", err)
		}
	}
	return first
}

// isPipe reports whether f is a pipe or a socket.
func isPipe(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errors.Join(errA, errB) == nil && os.SameFile(infoA, infoB)
}
