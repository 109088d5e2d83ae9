package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"
)

// input gives each attempt the same bytes.
type input interface {
	// open returns one attempt's input. No attempt follows the last, so that one's need not be recorded.
	open(last bool) (*os.File, error)
	// supply sends that input its bytes, until end is called. If the input breaks meanwhile, fail is told.
	supply(fail func(error)) (end func())
	// lost says why a further attempt could not get the same bytes, or is nil.
	lost() error
	// close ends the last attempt's use of it.
	close() error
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
func (directInput) close() error                  { return nil }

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
func (f *fileInput) close() error {
	if now, ok := position(f.reopened); ok && now != f.start {
		_, _ = f.file.Seek(now, io.SeekStart) // it could be rewound before
	}
	f.reopened.Close()
	return nil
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
	// These are of an attempt that ended before its input did, and whose pipe is still open.
	paused bool
	unsent int64 // bytes at the end of taken
}

// source is a stream that can be read only once.
type source interface {
	// feed writes to the pipe until the stream or ctx ends, and records every byte that it removes from the stream.
	feed(ctx context.Context, p *pipe, record func([]byte)) error
	// takesOnlyWhatIsRead reports whether feeding a process that never reads leaves the stream as it was.
	takesOnlyWhatIsRead() bool
}

type pipe struct {
	readEnd, writeEnd *os.File
	shown             int // bytes in it that are still in the stream as well
}

func (p *pipe) close() {
	p.readEnd.Close()
	p.writeEnd.Close()
}

func (in *pipedInput) open(last bool) (_ *os.File, err error) {
	if last {
		if in.pipe.readEnd == nil { // it is also the first
			return in.file, nil
		}
		in.taken.limit = 0
	}
	in.pipe.close()
	in.pipe.shown, in.paused = 0, false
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
		var sent atomic.Int64
		err := in.taken.copyTo(countingWriter{in.pipe.writeEnd, &sent}, 0)
		if in.unsent = in.taken.size() - sent.Load(); err == nil {
			err = in.source.feed(ctx, &in.pipe, in.record)
		}
		switch {
		case err == nil:
			in.pipe.writeEnd.Close()
		case ctx.Err() == nil:
			fail(err) // the pipe stays open, or the command would take a part for the whole
		default:
			in.paused = in.source.takesOnlyWhatIsRead()
		}
	}()
	return func() {
		if cancel(); in.source.takesOnlyWhatIsRead() {
			_ = in.pipe.writeEnd.SetWriteDeadline(time.Now()) // it may be closed already
		} else {
			in.pipe.writeEnd.Close()
		}
		<-done
		in.pipe.readEnd.Close()
	}
}

// close leaves a relay to feed a background process that still holds the pipe.
func (in *pipedInput) close() error {
	defer in.taken.close()
	defer in.pipe.close()
	if !in.paused || readerGone(in.pipe.writeEnd) {
		return nil
	}
	var unsent *os.File
	if in.unsent > 0 {
		var err error
		if unsent, err = createNamelessFile(); err != nil {
			return err
		}
		defer unsent.Close()
		if err := in.taken.copyTo(io.NewOffsetWriter(unsent, 0), in.taken.size()-in.unsent); err != nil {
			return err
		}
	}
	return relayInput(in.pipe, unsent, in.file)
}

func readError(err error) error { return fmt.Errorf("cannot read the command's input: %w", err) }

// readAhead is a source for systems that cannot look at a stream without consuming it.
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
