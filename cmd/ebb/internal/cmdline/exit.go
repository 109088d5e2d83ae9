// Package cmdline holds what the commands share in dealing with a shell: exit statuses, arguments and flags,
// the terminal, and the --html file. The lab's WebAssembly has no shell, so a file that imports this package
// from a package that the lab uses is marked "//go:build !js".
package cmdline

import "fmt"

// The exit statuses that all commands share.
const (
	ExitUnmet    = 1 // the command worked, and a condition that the user set does not hold
	ExitBadInput = 2
)

// ExitError ends the command with a status other than ExitBadInput. With no Err, it prints nothing.
type ExitError struct {
	Status int
	Err    error
}

func (e *ExitError) Error() string { return fmt.Sprint(e.Err) }
