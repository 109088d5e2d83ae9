package study

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

// Option is the name by which users set one field of Settings. It is a pflag.Value.
type Option struct {
	Name, Usage string
	field       field
	given       bool
}

// field reads and writes one field of Settings as text.
type field interface {
	set(text string) error
	texts() []string
	// value is the field as a report gives it, or nil for a list.
	value() any
	placeholder() string
}

// Set refuses a value outside the option's range.
func (o *Option) Set(text string) error {
	err := o.field.set(text)
	o.given = o.given || err == nil
	return err
}

func (o *Option) String() string { return strings.Join(o.field.texts(), "; ") }

// Type stands for the value in the help. For an option that takes none, it is "bool".
func (o *Option) Type() string { return o.field.placeholder() }

func countOption(to *int, name string, least, most int, usage string) *Option {
	return &Option{Name: name, Usage: usage, field: &single[int]{to, "N", within(least, most, units.Count, strconv.Itoa), strconv.Itoa}}
}

func numberOption(to *float64, name string, least, most float64, usage string) *Option {
	return &Option{Name: name, Usage: usage, field: &single[float64]{to, "X", within(least, most, units.Number, units.FormatNumber), units.FormatNumber}}
}

func timeOption(to *time.Duration, name string, least, most time.Duration, usage string) *Option {
	return &Option{Name: name, Usage: usage, field: &single[time.Duration]{to, "TIME", within(least, most, units.Duration, units.FormatDuration), units.FormatDuration}}
}

func switchOption(to *bool, name, usage string) *Option {
	return &Option{Name: name, Usage: usage, field: &single[bool]{to, "bool", strconv.ParseBool, strconv.FormatBool}}
}

func seedOption(to *uint64, name, usage string) *Option {
	parse := func(text string) (uint64, error) { return strconv.ParseUint(text, 0, 64) }
	return &Option{Name: name, Usage: usage, field: &single[uint64]{to, "uint64", parse, func(n uint64) string { return strconv.FormatUint(n, 10) }}}
}

func choiceOption(to *string, name string, choices []string, usage string) *Option {
	parse := func(text string) (string, error) {
		if lower := strings.ToLower(strings.TrimSpace(text)); slices.Contains(choices, lower) {
			return lower, nil
		}
		return "", suggest.Unknown(name, text, choices)
	}
	return &Option{Name: name, Usage: usage + ": " + strings.Join(choices, ", "), field: &single[string]{to, "NAME", parse, func(s string) string { return s }}}
}

// within adds a range to a parser.
func within[T int | float64 | time.Duration](least, most T, parse func(string) (T, error), format func(T) string) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		span := fmt.Sprintf("it must be from %s to %s", format(least), format(most))
		if err != nil {
			return 0, fmt.Errorf("%w; %s", err, span)
		}
		if value < least || value > most {
			return 0, errors.New(span)
		}
		return value, nil
	}
}

// single is a field that keeps the last value given.
type single[T any] struct {
	to     *T
	kind   string
	parse  func(string) (T, error)
	format func(T) string
}

func (s *single[T]) set(text string) error {
	value, err := s.parse(text)
	if err == nil {
		*s.to = value
	}
	return err
}

func (s *single[T]) value() any {
	if _, isTime := any(*s.to).(time.Duration); isTime {
		return s.format(*s.to)
	}
	return *s.to
}

func (s *single[T]) texts() []string     { return []string{s.format(*s.to)} }
func (s *single[T]) placeholder() string { return s.kind }

// list is a field that keeps every value given. Its limit, if it has one, is on what can be compared.
type list[T any] struct {
	values      *[]T
	most        int
	kind, nouns string
	parse       func(string) (T, error)
	format      func(T) string
}

func (l *list[T]) set(text string) error {
	if l.most > 0 && len(*l.values) == l.most {
		return fmt.Errorf("at most %d %s can be compared", l.most, l.nouns)
	}
	value, err := l.parse(text)
	if err == nil {
		*l.values = append(*l.values, value)
	}
	return err
}

func (l *list[T]) texts() []string {
	var texts []string
	for _, value := range *l.values {
		texts = append(texts, l.format(value))
	}
	return texts
}

func (l *list[T]) value() any          { return nil }
func (l *list[T]) placeholder() string { return l.kind }
