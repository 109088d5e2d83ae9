package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// StartError says why a command could not be started. It holds none of the arguments.
type StartError struct {
	Status int // StatusNotFound or StatusCannotRun
	text   string
}

func (e *StartError) Error() string { return e.text }

// lookUp finds the program as a shell would. Its error is a [*StartError].
func lookUp(name string) (string, error) {
	path, err := exec.LookPath(name)
	_, hasPath := os.LookupEnv("PATH")
	if !hasPath && errors.Is(err, exec.ErrNotFound) {
		// With no PATH, as under env -i, execvp looks in these folders.
		for _, folder := range []string{"/bin", "/usr/bin"} {
			path, err = exec.LookPath(filepath.Join(folder, name))
			if err == nil {
				break
			}
		}
	}
	// A relative folder in PATH is the user's own choice, for a command that the user typed.
	if err == nil || errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	// LookPath passes over a file that is not executable, where a shell says that it may not be run.
	if errors.Is(err, exec.ErrNotFound) && filepath.Base(name) == name && isFileOnPath(name) {
		err = fs.ErrPermission
	}
	return "", startError(name, "", err)
}

// isFileOnPath reports whether a folder in PATH has a file of this name, executable or not.
func isFileOnPath(name string) bool {
	return slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		info, err := os.Stat(filepath.Join(folder, name))
		return err == nil && !info.IsDir()
	})
}

// startError explains err. The path is where the program was found, if it was.
func startError(name, path string, err error) error {
	for errors.Unwrap(err) != nil { // the wrappers repeat the name
		err = errors.Unwrap(err)
	}
	status, cause := StatusCannotRun, err.Error()
	missing := errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist)
	switch {
	case missing && path != "":
		status = StatusNotFound
		cause = "its interpreter was not found; check its #! line, and that its lines do not end in CR LF"
	case missing:
		status, cause = StatusNotFound, "command not found"
	case errors.Is(err, syscall.ENOEXEC):
		cause = "not a program for this system; a script needs a first line such as #!/bin/sh"
	}
	// A whole command line given as one word, or a leading NAME=value, may hold a secret.
	if end := strings.IndexAny(name, " \t\n="); end >= 0 && path == "" {
		name = name[:end+1] + "..."
		if status == StatusNotFound {
			cause += "; no shell reads the command, " +
				"so use sh -c '...' for a command line, or env to set a variable"
		}
	}
	return &StartError{status, fmt.Sprintf("%q: %s", name, cause)}
}
