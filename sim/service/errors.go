package service

import (
	"errors"
	"fmt"
)

// Error is a mistake in a scenario, and where it is.
type Error struct {
	Line int    // in the file; 0 if the scenario was not read from one
	Path string // such as services.db.workers; empty for the whole
	Err  error
}

func (e *Error) Error() string {
	text := e.Err.Error()
	if e.Path != "" {
		text = e.Path + ": " + text
	}
	if e.Line > 0 {
		text = fmt.Sprintf("line %d: %s", e.Line, text)
	}
	return text
}

func (e *Error) Unwrap() error { return e.Err }

// invalid returns an [*Error] at the path, with a message as for [fmt.Errorf].
func invalid(path, format string, values ...any) error {
	return &Error{Path: path, Err: fmt.Errorf(format, values...)}
}

// at returns err as an [*Error] at the path, or nil if err is nil.
func at(path string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Path: path, Err: err}
}

// under puts the path in front of that of an [*Error], which is relative to it. A drill validates thousands of
// variations of a scenario, so the parts that are many have their paths spelled out only for a mistake.
func under(path string, err error) error {
	var mistake *Error
	if errors.As(err, &mistake) {
		mistake.Path = path + mistake.Path
	}
	return err
}
