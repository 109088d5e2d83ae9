package process

import (
	"fmt"
	"io"
	"os"
)

// spoolMemory is the most that a spool keeps in memory.
const spoolMemory = 1 << 20

// spool records a stream: its start in memory, and the rest in a file with no name.
// The zero value is empty.
type spool struct {
	head     []byte
	tail     *os.File
	tailSize int64
	midLine  bool
	err      error // once bytes are missing, the record is of no more use
}

func (s *spool) add(p []byte) error {
	if s.err != nil || len(p) == 0 {
		return s.err
	}
	s.midLine = p[len(p)-1] != '\n'
	if s.tail == nil && len(s.head)+len(p) <= spoolMemory {
		s.head = append(s.head, p...)
	} else if err := s.addToTail(p); err != nil {
		s.err = fmt.Errorf("cannot keep the command's input or output in a temporary file (TMPDIR chooses the folder): %w", err)
	}
	return s.err
}

func (s *spool) addToTail(p []byte) (err error) {
	if s.tail == nil {
		if s.tail, err = createNamelessFile(); err != nil {
			return err
		}
	}
	n, err := s.tail.WriteAt(p, s.tailSize)
	s.tailSize += int64(n)
	return err
}

// copyTo writes all that has been recorded.
func (s *spool) copyTo(w io.Writer) error {
	if len(s.head) > 0 {
		if _, err := w.Write(s.head); err != nil {
			return err
		}
	}
	if s.tail == nil {
		return nil
	}
	_, err := io.Copy(w, io.NewSectionReader(s.tail, 0, s.tailSize))
	return err
}

func (s *spool) close() {
	if s.tail != nil {
		s.tail.Close()
	}
}
