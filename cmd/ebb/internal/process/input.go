package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// input gives each attempt the same bytes.
type input interface {
	// open returns one attempt's standard input.
	open() (*os.File, error)
	// supply sends that input its bytes, until end is called. If the input breaks
	// meanwhile, fail is told. It must wait until the command has started: it closes
	// descriptors, and if one below the command's is free when Go forks, Go moves a pipe
	// of its own onto a number that the command may have been meant to inherit.
	supply(fail func(error)) (end func())
	close()
}

func newInput(f *os.File) input {
	if f == nil {
		return directInput{}
	}
	if isPipe(f) && !writeOnly(f) {
		return &pipedInput{source: newSource(f)}
	}
	if info, err := f.Stat(); err == nil && info.Mode()&(fs.ModeCharDevice|fs.ModeDir) == 0 {
		if start, err := f.Seek(0, io.SeekCurrent); err == nil {
			return fileInput{directInput{f}, start}
		}
	}
	return directInput{f}
}

// directInput is a terminal, another device, or nothing.
type directInput struct{ file *os.File }

func (d directInput) open() (*os.File, error) { return d.file, nil }
func (directInput) supply(func(error)) func() { return func() {} }
func (directInput) close()                    {}

// fileInput shares the file's position, so the next reader goes on where the last attempt stopped.
type fileInput struct {
	directInput
	start int64
}

func (f fileInput) open() (*os.File, error) {
	_, err := f.file.Seek(f.start, io.SeekStart)
	return f.file, err
}

// pipedInput gives an attempt what earlier ones took from the source, and then more of the source.
type pipedInput struct {
	source source
	taken  spool
	pipe   pipe // the current attempt's
}

// source is a stream that can be read only once.
type source interface {
	// feed writes to the pipe until the stream or ctx ends, and adds to taken every byte that it removes from the stream.
	feed(ctx context.Context, p pipe, taken *spool) error
}

type pipe struct{ readEnd, writeEnd *os.File }

func (in *pipedInput) open() (stdin *os.File, err error) {
	if in.taken.err != nil {
		return nil, in.taken.err
	}
	in.pipe.readEnd, in.pipe.writeEnd, err = os.Pipe()
	return in.pipe.readEnd, err
}

func (in *pipedInput) supply(fail func(error)) (end func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := in.taken.copyTo(in.pipe.writeEnd)
		if err == nil {
			err = in.source.feed(ctx, in.pipe, &in.taken)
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

func readError(err error) error { return fmt.Errorf("cannot read standard input: %w", err) }

// readAhead is a source for systems that cannot look at a stream without consuming it.
type readAhead struct {
	stream io.Reader
	chunks chan []byte // closed at the end of the stream
	err    error
}

func (s *readAhead) feed(ctx context.Context, p pipe, taken *spool) error {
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
			if err := taken.add(chunk); err != nil {
				return err
			}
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
