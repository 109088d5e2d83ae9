package process

import (
	"context"
	"errors"
	"io"
)

// readAhead is a source for systems that cannot look at a stream without consuming it. It may take up to two chunks
// that the command never reads.
type readAhead struct {
	stream io.Reader
	chunks chan []byte // closed at the end of the stream
	err    error
}

func (*readAhead) takesOnlyWhatIsRead() bool { return false }

func (s *readAhead) feed(ctx context.Context, p *pipe, record func([]byte)) error {
	if s.chunks == nil {
		s.chunks = make(chan []byte)
		go s.read() // it outlives the attempt, since a read cannot be called off
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case chunk, more := <-s.chunks:
			if !more {
				return s.err
			}
			record(chunk)
			if _, err := p.writeEnd.Write(chunk); err != nil {
				return err
			}
		}
	}
}

// read sends the stream to s.chunks, until it ends or fails.
func (s *readAhead) read() {
	defer close(s.chunks)
	// One buffer fills while feed uses the other.
	buffer, spare := make([]byte, chunkSize), make([]byte, chunkSize)
	for {
		n, err := s.stream.Read(buffer)
		if n > 0 {
			s.chunks <- buffer[:n]
			buffer, spare = spare, buffer
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				s.err = readError(err)
			}
			return
		}
	}
}
