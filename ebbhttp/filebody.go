package ebbhttp

import (
	"io"
	"math"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
)

// withFileReplayed returns a copy of req that can be sent again, if its body is a regular
// file and it has no GetBody. The file is closed once release and every attempt have let go of it.
func withFileReplayed(req *http.Request) (replayed *http.Request, release func() error) {
	file, ok := req.Body.(*os.File)
	if !ok || req.GetBody != nil {
		return nil, nil
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, nil
	}
	var holders atomic.Int32
	// hold adds a holder of the file, and returns the function by which it lets go.
	hold := func() func() error {
		holders.Add(1)
		return sync.OnceValue(func() error {
			if holders.Add(-1) > 0 {
				return nil
			}
			return file.Close()
		})
	}
	replayed = req.WithContext(req.Context())
	replayed.Body = heldFile{file, hold()}
	var latest atomic.Pointer[heldSection]
	replayed.GetBody = func() (io.ReadCloser, error) {
		// It reads by position, since an earlier attempt may still be reading too.
		section := &heldSection{source: io.NewSectionReader(file, start, math.MaxInt64-start), release: hold()}
		// When an HTTP/2 connection is closing, net/http asks for a body that it neither reads nor closes.
		if earlier := latest.Swap(section); earlier != nil && !earlier.begun.Load() {
			_ = earlier.release()
		}
		return section, nil
	}
	return replayed, hold()
}

// heldFile keeps the file's methods, so that net/http can still hand it to the kernel to send.
type heldFile struct {
	*os.File
	release func() error
}

func (f heldFile) Close() error { return f.release() }

// heldSection reads the file again for a later attempt.
type heldSection struct {
	source  io.Reader
	begun   atomic.Bool
	release func() error
}

func (s *heldSection) Read(p []byte) (int, error) {
	s.begun.Store(true)
	return s.source.Read(p)
}

func (s *heldSection) Close() error { return s.release() }
