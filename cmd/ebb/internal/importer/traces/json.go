package traces

import (
	"bytes"
	"fmt"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// scanner walks JSON as it streams by, and keeps its first error. It passes over a value
// of the wrong type. encoding/json would hold a whole batch, at a fraction of the speed.
type scanner struct {
	json *jsontext.Decoder
	err  error
}

// longestValue bounds the memory that one string, or one list within an attribute, can take.
const longestValue = 64 << 20

var errLongValue = fmt.Errorf("one value in it is over %d MiB, which is the most that is read", longestValue>>20)

func newScanner(source io.Reader) scanner {
	r := &boundedReader{source: source}
	r.json = jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return scanner{json: r.json}
}

// boundedReader fails once the decoder holds more than longestValue.
type boundedReader struct {
	source io.Reader
	json   *jsontext.Decoder
}

func (r *boundedReader) Read(p []byte) (int, error) {
	if len(r.json.UnreadBuffer()) > longestValue {
		return 0, errLongValue
	}
	return r.source.Read(p)
}

func (s *scanner) peek() jsontext.Kind {
	if s.err != nil {
		return 0
	}
	return s.json.PeekKind()
}

func (s *scanner) token() {
	if s.err == nil {
		_, s.err = s.json.ReadToken()
	}
}

func (s *scanner) skip() {
	if s.err == nil {
		s.err = s.json.SkipValue()
	}
}

// text is a string's content, or any other value as it is written. It is valid until the next read.
func (s *scanner) text() []byte {
	if s.err != nil {
		return nil
	}
	var raw jsontext.Value
	raw, s.err = s.json.ReadValue()
	switch {
	case s.err != nil, raw[0] == 'n', raw[0] == '{', raw[0] == '[':
		return nil
	case raw[0] != '"':
		return raw
	case bytes.IndexByte(raw, '\\') < 0:
		return raw[1 : len(raw)-1]
	}
	unquoted, _ := jsontext.AppendUnquote(nil, raw) // its only complaint can be invalid UTF-8, which it replaces
	return unquoted
}

// enter goes into an object or a list, or else past the value.
func (s *scanner) enter(kind jsontext.Kind) bool {
	if s.peek() != kind {
		s.skip()
		return false
	}
	s.token()
	return true
}

// more leaves an object or a list at its end.
func (s *scanner) more(end jsontext.Kind) bool {
	if s.peek() == end {
		s.token()
		return false
	}
	return s.err == nil
}

// fields yields an object's keys. The loop must read each value, and not break.
func (s *scanner) fields() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for open := s.enter('{'); open && s.more('}'); {
			open = yield(s.text())
		}
	}
}

// items yields once for each item of a list, which the loop must read.
func (s *scanner) items() func(func() bool) {
	return func(yield func() bool) {
		for open := s.enter('['); open && s.more(']'); {
			open = yield()
		}
	}
}
