package ebb

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/units"
)

// A quantity is how one kind of value is read and written.
type quantity[T core.Number] struct {
	parse  func(string) (T, error)
	format func(T) string
	words  []word[T]
	zero   T // what a typed 0 stands for; if unset, 0 is an error
}

// A word is a name for one value of a quantity, such as "off".
type word[T any] struct {
	text    string
	value   T
	written bool // false for an alias
}

var (
	times   = quantity[time.Duration]{parse: units.Duration, format: units.FormatDuration}
	numbers = quantity[float64]{parse: units.Number, format: units.FormatNumber}
	shares  = quantity[float64]{parse: units.Share, format: units.FormatShare}
	rates   = quantity[float64]{parse: units.Rate, format: units.FormatRate}
	counts  = quantity[int]{parse: units.Count, format: strconv.Itoa}
)

// with adds a name for a value. The first name of a value is the one that is written.
func (q quantity[T]) with(text string, value T) quantity[T] {
	q.words = append(slices.Clone(q.words), word[T]{text, value, true})
	return q
}

// alias adds a name that is read but never written.
func (q quantity[T]) alias(text string, value T) quantity[T] {
	q.words = append(slices.Clone(q.words), word[T]{text, value, false})
	return q
}

// orOff adds the names of the zero value, for a setting that is off unless it is set.
func (q quantity[T]) orOff() quantity[T] {
	var unset T
	return q.with("off", unset).with("none", unset)
}

// zeroIs lets 0 be typed, to mean a value that a zero field could not say.
func (q quantity[T]) zeroIs(value T) quantity[T] {
	q.zero = value
	return q
}

// key is keyOf for a Policy.
func (q quantity[T]) key(name, example string, field func(*Policy) *T) key[Policy] {
	return keyOf(q, name, example, field)
}

// keyOf returns the key that reads and writes a field as this quantity. The example is for error messages.
func keyOf[S any, T core.Number](q quantity[T], name, example string, field func(*S) *T) key[S] {
	k := key[S]{name: name, example: example}
	for _, w := range q.words {
		k.words = append(k.words, w.text)
	}
	k.read = func(p *S, text string) (err error) {
		*field(p), err = q.read(text)
		return err
	}
	k.write = func(p *S) string { return q.write(*field(p)) }
	return k
}

func (q quantity[T]) read(text string) (T, error) {
	for _, w := range q.words {
		if w.text == text {
			return w.value, nil
		}
	}
	value, err := q.parse(text)
	if err != nil {
		return value, err
	}
	var unset T
	isNamed := slices.ContainsFunc(q.words, func(w word[T]) bool { return w.value == value })
	switch {
	case value != unset && isNamed:
		return value, nil
	case value != unset:
		return core.Ordinary(value), nil
	case q.zero != unset:
		return q.zero, nil
	}
	return unset, fmt.Errorf("%.20q must be above zero", text)
}

// write returns "" for a value that is unset.
func (q quantity[T]) write(value T) string {
	var unset T
	if value == unset {
		return ""
	}
	for _, w := range q.words {
		if w.written && w.value == value {
			return w.text
		}
	}
	if value == q.zero {
		return "0"
	}
	return q.format(value)
}
