package process

import (
	"fmt"
	"os"
)

// input gives each attempt the same bytes.
type input interface {
	// open returns the file that one attempt reads. What the last attempt reads need not be recorded.
	open(last bool) (*os.File, error)
	// supply sends that file its bytes, until end is called. It calls fail if the input breaks meanwhile.
	supply(fail func(error)) (end func())
	// lost says why a further attempt could not get the same bytes, or is nil.
	lost() error
	// close frees the input after the last attempt, and leaves what is unread to its next reader.
	close() error
}

// newInput chooses how f is replayed: a pipe is recorded, up to limit bytes, and a file is read again.
func newInput(f *os.File, limit int64) input {
	if isPipe(f) && !writeOnly(f) {
		return &pipedInput{file: f, source: newSource(f), taken: spool{limit: limit}}
	}
	if start, ok := position(f); ok {
		return &fileInput{directInput: directInput{f}, start: start}
	}
	return directInput{f}
}

// directInput is a terminal or another device. Each attempt reads it directly, and nothing is replayed.
type directInput struct{ file *os.File }

func (d directInput) open(bool) (*os.File, error) { return d.file, nil }
func (directInput) supply(func(error)) func()     { return func() {} }
func (directInput) lost() error                   { return nil }
func (directInput) close() error                  { return nil }

func readError(err error) error { return fmt.Errorf("cannot read the command's input: %w", err) }
