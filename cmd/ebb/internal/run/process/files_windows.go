package process

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// createNamelessFile makes a file that no other process can open, and that goes when this one does.
func createNamelessFile() (*os.File, error) {
	path := filepath.Join(os.TempDir(), "ebb-"+rand.Text())
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, windows.GENERIC_READ|windows.GENERIC_WRITE, 0, nil,
		windows.CREATE_NEW, windows.FILE_ATTRIBUTE_TEMPORARY|windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	if err != nil {
		return nil, &os.PathError{Op: "create", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

// needsNoHolding is always false, since os.SameFile takes any two Windows pipes for the same one.
func needsNoHolding(_, _ *os.File) bool { return false }

func inheritedFiles() []*os.File { return nil }

func readOnly(*os.File) bool  { return false }
func writeOnly(*os.File) bool { return false }

func isBrokenPipe(err error) bool {
	return errors.Is(err, windows.ERROR_BROKEN_PIPE) || errors.Is(err, windows.ERROR_NO_DATA)
}

func readerGone(*os.File) bool { return false }

// stopReading makes a Read of the pipe fail if it is waiting, and so only if the pipe is empty.
func stopReading(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = windows.CancelIoEx(windows.Handle(fd), nil) })
	}
}

// copyBuffered has nothing to copy, since stopReading takes effect only on an empty pipe.
func copyBuffered(io.Writer, *os.File) (ended bool, err error) { return false, nil }
