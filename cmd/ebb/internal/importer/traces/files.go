package traces

import (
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
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNoTrace is the fault of a file in which no span was found.
var ErrNoTrace = errors.New("this is no trace; ebb import reads OTLP, Tempo, Jaeger and Zipkin v2, as JSON")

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

// Read takes files, folders, and - for stdin. It tells progress the bytes read, and their total as far as it is known.
func Read(paths []string, stdin io.Reader, progress func(done, total int64)) (*Set, error) {
	return read(paths, stdin, progress, MostSpans)
}

func read(paths []string, stdin io.Reader, progress func(done, total int64), mostSpans int) (*Set, error) {
	files, err := listFiles(paths)
	if err != nil {
		return nil, err
	}
	set, meter := &Set{Kept: 1, mostSpans: mostSpans}, &meter{progress: progress}
	for _, f := range files {
		meter.total += f.size
	}
	d := newDecoder(set)
	for _, f := range files {
		if err := d.readFile(f, stdin, meter); errors.Is(err, ErrNoTrace) && !f.named {
			set.Skipped++
		} else if err != nil {
			return nil, err
		}
	}
	switch {
	case set.Read == 0:
		return nil, fmt.Errorf("%s: %w", strings.Join(paths, ", "), ErrNoTrace)
	case len(set.Spans) == 0:
		return nil, fmt.Errorf("one trace has over %d spans, which is the most that can be held", mostSpans)
	}
	set.resolveProcesses()
	set.hideVariableWords()
	return set, nil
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
func (d *decoder) readFile(f file, stdin io.Reader, m *meter) error {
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
	timed := func() int { return d.set.Read - d.set.Untimed }
	readBefore, untimedBefore, timedBefore := d.set.Read, d.set.Untimed, timed()
	values, err := d.readStream(m)
	var syntax *jsontext.SyntacticError
	switch cutShort := errors.Is(err, io.ErrUnexpectedEOF); {
	case errors.Is(err, errZipkinV1):
	case errors.Is(err, errLongValue):
		err = errLongValue
	case timed() == timedBefore && (err == nil || errors.As(err, &syntax)):
		d.set.Read, d.set.Untimed, err = readBefore, untimedBefore, ErrNoTrace
	case cutShort && values > 0: // as a file is while a collector writes it
		d.set.Truncated, err = append(d.set.Truncated, name), nil
	case cutShort:
		err = errors.New("it ends in the middle of its JSON; was it cut short?")
	case errors.As(err, &syntax): // whose own text may quote the file
		err = fmt.Errorf("the JSON is broken at byte %d", syntax.ByteOffset)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// readStream returns the number of JSON values that it read whole.
func (d *decoder) readStream(source io.Reader) (values int, err error) {
	d.buffer.Reset(source)
	source = d.buffer
	if magic, _ := d.buffer.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		source, err = gzip.NewReader(source)
		if err != nil {
			return 0, err
		}
	}
	return d.decode(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
}
