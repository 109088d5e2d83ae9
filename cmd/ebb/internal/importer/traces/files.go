package traces

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrNoTrace is the fault of a file in which no span was found.
var ErrNoTrace = errors.New("this is no trace; ebb reads OTLP, Tempo, Jaeger and Zipkin v2 as JSON, " +
	"and ebb import also reads OTLP as protobuf.\n" +
	"If it is what an SDK printed, give that SDK its OTLP exporter for HTTP, and run: " +
	"ebb import --listen 4318 --for 2m")

// headSize is how much of a file with no trace is searched for the marks of a vendor's format.
const headSize = 16 << 10

// file is one input. One that the user did not name may hold anything.
type file struct {
	path  string
	named bool
	size  int64
}

// NamedReader can stand for standard input, and gives it another name in messages.
type NamedReader struct {
	Name string
	io.Reader
}

// Format adds the spans of one file, and returns how many batches it read whole. [Recorder.ReadJSON] is one.
// If the file ends within a batch, its error is [io.ErrUnexpectedEOF].
type Format func(into *Recorder, file io.Reader) (batches int, err error)

// Read takes files of JSON, folders, and - for stdin.
// It tells progress the bytes read, and their total as far as it is known.
func Read(paths []string, stdin io.Reader, progress func(done, total int64)) (*Set, error) {
	return read(paths, stdin, progress, MostSpans)
}

func read(paths []string, stdin io.Reader, progress func(done, total int64), mostSpans int) (*Set, error) {
	return newRecorder(mostSpans).ReadFiles((*Recorder).ReadJSON, paths, stdin, progress)
}

// ReadFiles is [Read] for any format. It ends the recording.
func (r *Recorder) ReadFiles(
	format Format, paths []string, stdin io.Reader, progress func(done, total int64),
) (*Set, error) {
	files, err := listFiles(paths)
	if err != nil {
		return nil, err
	}
	meter := &meter{progress: progress}
	for _, f := range files {
		meter.total += f.size
	}
	noTrace := fmt.Errorf("%s: %w", strings.Join(paths, ", "), ErrNoTrace)
	for _, f := range files {
		err := r.readFile(format, f, stdin, meter)
		if errors.As(err, new(*VendorError)) {
			noTrace = err
		}
		if errors.Is(err, ErrNoTrace) && !f.named {
			r.d.set.Skipped++
		} else if err != nil {
			return nil, err
		}
	}
	if r.Count() == 0 {
		return nil, noTrace
	}
	return r.Set()
}

// listFiles expands each folder to the regular files in it, at any depth.
func listFiles(paths []string) (files []file, err error) {
	for _, path := range paths {
		if path == "-" {
			files = append(files, file{path: path, named: true})
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			files = append(files, file{path, true, info.Size()})
			continue
		}
		// The separator makes the walk enter a link to a folder.
		err = filepath.WalkDir(path+string(filepath.Separator), func(path string, _ fs.DirEntry, err error) error {
			if info, statErr := os.Stat(path); statErr == nil && info.Mode().IsRegular() {
				files = append(files, file{path, false, info.Size()})
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// meter counts the bytes of each file in turn.
type meter struct {
	source      io.Reader
	done, total int64
	progress    func(done, total int64)
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.source.Read(p)
	m.done += int64(n)
	m.progress(m.done, max(m.done, m.total))
	return n, err
}

// readFile adds one file's spans to the set. Its errors name the file, and never quote it.
func (r *Recorder) readFile(format Format, f file, stdin io.Reader, m *meter) error {
	d := r.d
	name := "standard input"
	if named, ok := stdin.(NamedReader); ok {
		name = named.Name
	}
	m.source = stdin
	if f.path != "-" {
		opened, err := os.Open(f.path)
		if err != nil {
			return err
		}
		defer opened.Close()
		name, m.source = f.path, opened
	}
	readBefore, untimedBefore, timedBefore := d.set.Read, d.set.Untimed, r.Count()
	head, values, err := r.readStream(format, m)
	var syntax *jsontext.SyntacticError
	// A file that was named and has a trace's keys is a broken trace, even if it breaks before its first span.
	hasKeys := bytes.Contains(head, []byte(`"traceId"`)) || bytes.Contains(head, []byte(`"traceID"`))
	isMeant := f.named && hasKeys
	switch cutShort := errors.Is(err, io.ErrUnexpectedEOF); {
	case errors.Is(err, errZipkinV1):
	case errors.Is(err, errLongValue):
		err = errLongValue
	case r.Count() == timedBefore && (err == nil || !isMeant && errors.As(err, &syntax)):
		d.set.Read, d.set.Untimed, err = readBefore, untimedBefore, whyNoTrace(head)
	case cutShort && values > 0: // as a file is while a collector writes it
		d.set.Truncated, err = append(d.set.Truncated, name), nil
	case cutShort:
		err = errors.New("it ends in the middle of its first batch; was it cut short?")
	case errors.As(err, &syntax): // whose own text may quote the file
		err = fmt.Errorf("the JSON is broken at byte %d", syntax.ByteOffset)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// readStream returns the start of the file, unzipped, and the number of batches that it read whole.
func (r *Recorder) readStream(format Format, source io.Reader) (head []byte, batches int, err error) {
	buffer := r.d.buffer
	buffer.Reset(source)
	if magic, _ := buffer.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(buffer)
		if err != nil {
			return nil, 0, err
		}
		buffer = bufio.NewReaderSize(unzipped, headSize)
	}
	head, err = buffer.Peek(headSize)
	head = bytes.Clone(head)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, 0, err
	}
	batches, err = format(r, buffer)
	return head, batches, err
}
