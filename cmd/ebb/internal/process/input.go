package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// input gives each attempt the same bytes.
type input interface {
	// open returns one attempt's input. No attempt follows the last, so that one's need not be recorded.
	open(last bool) (*os.File, error)
	// supply sends that input its bytes, until end is called. If the input breaks meanwhile, fail is told.
	supply(fail func(error)) (end func())
	// lost says why a further attempt could not get the same bytes, or is nil.
	lost() error
	close()
}

func newInput(f *os.File, limit int64) input {
	if isPipe(f) && !writeOnly(f) {
		return &pipedInput{file: f, source: newSource(f), taken: spool{limit: limit}}
	}
	if start, ok := position(f); ok {
		return &fileInput{directInput: directInput{f}, start: start}
	}
	return directInput{f}
}

// position is where a file will next be read, if it can be rewound.
func position(f *os.File) (offset int64, ok bool) {
	if info, err := f.Stat(); err != nil || info.Mode()&(fs.ModeCharDevice|fs.ModeDir) != 0 {
		return 0, false
	}
	offset, err := f.Seek(0, io.SeekCurrent)
	return offset, err == nil
}

// directInput is a terminal or another device.
type directInput struct{ file *os.File }

func (d directInput) open(bool) (*os.File, error) { return d.file, nil }
func (directInput) supply(func(error)) func()     { return func() {} }
func (directInput) lost() error                   { return nil }
func (directInput) close()                        {}

// fileInput is opened afresh once its position has moved. To rewind it could upset
// a calling script that reads on meanwhile, as in: while read x; do ebb run ... & done < list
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
func (f *fileInput) close() {
	if now, ok := position(f.reopened); ok && now != f.start {
		_, _ = f.file.Seek(now, io.SeekStart) // it could be rewound before
	}
	f.reopened.Close()
}

// reopen gives f a position of its own on Linux. It returns nil if f cannot be opened again, as when it is another user's.
func reopen(f *os.File) *os.File {
	if !readOnly(f) {
		return nil
	}
	again, _ := os.Open(f.Name())
	return again
}

// pipedInput gives an attempt what earlier ones took from the source, and then more of the source.
type pipedInput struct {
	file   *os.File
	source source
	taken  spool
	pipe   pipe // the current attempt's, if it needs one
}

// source is a stream that can be read only once.
type source interface {
	// feed writes to the pipe until the stream or ctx ends, and records every byte that it removes from the stream.
	feed(ctx context.Context, p pipe, record func([]byte)) error
}

type pipe struct{ readEnd, writeEnd *os.File }

func (in *pipedInput) open(last bool) (_ *os.File, err error) {
	if last {
		if in.pipe.readEnd == nil { // it is also the first
			return in.file, nil
		}
		in.taken.limit = 0
	}
	in.pipe.readEnd, in.pipe.writeEnd, err = os.Pipe()
	return in.pipe.readEnd, err
}

// record lets the attempt go on when there is no room, which costs only the retries.
func (in *pipedInput) record(p []byte) { _ = in.taken.add(p) }

func (in *pipedInput) lost() error { return in.taken.err }

func (in *pipedInput) supply(fail func(error)) (end func()) {
	if in.pipe.readEnd == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := in.taken.copyTo(in.pipe.writeEnd)
		if err == nil {
			err = in.source.feed(ctx, in.pipe, in.record)
		}
		if err == nil {
			in.pipe.writeEnd.Close()
		} else if ctx.Err() == nil {
			fail(err) // the pipe stays open, or the command would take a part for the whole
		}
	}()
	return func() {
		cancel()
		in.pipe.writeEnd.Close()
		<-done
		in.pipe.readEnd.Close()
	}
}

func (in *pipedInput) close() {
	in.pipe.readEnd.Close() // still open if the command never started
	in.pipe.writeEnd.Close()
	in.taken.close()
}

func readError(err error) error { return fmt.Errorf("cannot read the command's input: %w", err) }

// readAhead is a source for systems that cannot look at a stream without consuming it.
type readAhead struct {
	stream io.Reader
	chunks chan []byte // closed at the end of the stream
	err    error
}

func (s *readAhead) feed(ctx context.Context, p pipe, record func([]byte)) error {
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
