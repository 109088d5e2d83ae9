package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// spoolMemory is the most that a spool keeps in memory.
const spoolMemory = 1 << 20

// ErrTooLarge means that a stream has passed the Command's MaxHeld.
var ErrTooLarge = errors.New("it is too large to hold")

// spool records a stream: its start in memory, and the rest in a file with no name.
type spool struct {
	limit    int64
	head     []byte
	tail     *os.File
	tailSize int64
	midLine  bool  // the last byte is not a line break
	err      error // why the record ends before the stream does
}

func (s *spool) size() int64 { return int64(len(s.head)) + s.tailSize }

// add records more of the stream. After one failure it records no more, and returns that error ever after.
func (s *spool) add(p []byte) error {
	if s.err != nil || len(p) == 0 {
		return s.err
	}
	s.midLine = p[len(p)-1] != '\n'
	switch {
	case s.size()+int64(len(p)) > s.limit:
		s.err = ErrTooLarge
	case s.tail == nil && len(s.head)+len(p) <= spoolMemory:
		s.head = append(s.head, p...)
	default:
		s.err = s.addToTail(p)
	}
	return s.err
}

// addToTail appends to the file, which it makes on first use.
func (s *spool) addToTail(p []byte) (err error) {
	if s.tail == nil {
		s.tail, err = createNamelessFile()
	}
	if err == nil {
		_, err = s.tail.WriteAt(p, s.tailSize)
	}
	if err != nil {
		return fmt.Errorf("no room in a temporary file (TMPDIR chooses the folder): %w", err)
	}
	s.tailSize += int64(len(p))
	return nil
}

// copyTo writes all that has been recorded from an offset on, a chunk at a time.
func (s *spool) copyTo(w io.Writer, from int64) error {
	inHead := min(from, int64(len(s.head)))
	for chunk := range slices.Chunk(s.head[inHead:], chunkSize) {
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	if s.tail == nil {
		return nil
	}
	_, err := io.Copy(w, io.NewSectionReader(s.tail, from-inHead, s.tailSize-(from-inHead)))
	return err
}

func (s *spool) close() {
	if s.tail != nil {
		s.tail.Close()
	}
}
