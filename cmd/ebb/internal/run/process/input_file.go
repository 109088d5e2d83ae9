package process

import (
	"cmp"
	"io"
	"io/fs"
	"os"
)

// fileInput is a regular file, which each attempt reads from where the first one started.
//
// It is opened afresh once its position has moved. To rewind it could upset a calling script that reads on meanwhile,
// as in: while read x; do ebb run ... & done < list
type fileInput struct {
	directInput
	start    int64
	reopened *os.File
}

func (f *fileInput) open(bool) (*os.File, error) {
	f.reopened.Close()
	if now, _ := position(f.file); now == f.start {
		f.reopened = nil
		return f.file, nil
	}
	f.reopened = reopen(f.file)
	file := cmp.Or(f.reopened, f.file)
	_, err := file.Seek(f.start, io.SeekStart)
	return file, err
}

// close lets the next reader go on where the last attempt stopped, if that read any.
func (f *fileInput) close() error {
	if now, ok := position(f.reopened); ok && now != f.start {
		_, _ = f.file.Seek(now, io.SeekStart) // newInput has seen that this file can seek
	}
	f.reopened.Close()
	return nil
}

// reopen opens f again, which on Linux gives it a position of its own. It returns nil if that cannot be done, as when
// the file is another user's.
func reopen(f *os.File) *os.File {
	if !readOnly(f) {
		return nil
	}
	again, _ := os.Open(f.Name())
	return again
}

// position is where a file will next be read, if it can be rewound.
func position(f *os.File) (offset int64, ok bool) {
	if info, err := f.Stat(); err != nil || info.Mode()&(fs.ModeCharDevice|fs.ModeDir) != 0 {
		return 0, false
	}
	offset, err := f.Seek(0, io.SeekCurrent)
	return offset, err == nil
}
