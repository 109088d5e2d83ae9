package study

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

// Each of these flags takes its default from the variable, and refuses a value outside its range.

func countFlag(flags *pflag.FlagSet, value *int, name string, least, most int, usage string) {
	flags.Var(&bounded[int]{value, least, most, "N", units.Count, strconv.Itoa}, name, usage)
}

func numberFlag(flags *pflag.FlagSet, value *float64, name string, least, most float64, usage string) {
	flags.Var(&bounded[float64]{value, least, most, "X", units.Number, units.FormatNumber}, name, usage)
}

func timeFlag(flags *pflag.FlagSet, value *time.Duration, name string, least, most time.Duration, usage string) {
	flags.Var(&bounded[time.Duration]{value, least, most, "TIME", units.Duration, units.FormatDuration}, name, usage)
}

func choiceFlag(flags *pflag.FlagSet, value *string, name string, choices []string, usage string) {
	flags.Var(&choice{value, name, choices}, name, usage+": "+strings.Join(choices, ", "))
}

type bounded[T int | float64 | time.Duration] struct {
	value       *T
	least, most T
	kind        string
	parse       func(string) (T, error)
	format      func(T) string
}

func (b *bounded[T]) Set(text string) error {
	value, err := b.parse(text)
	if err != nil || value < b.least || value > b.most {
		span := fmt.Sprintf("it must be from %s to %s", b.format(b.least), b.format(b.most))
		if err != nil {
			return fmt.Errorf("%w; %s", err, span)
		}
		return fmt.Errorf("%s", span)
	}
	*b.value = value
	return nil
}

func (b *bounded[T]) String() string { return b.format(*b.value) }
func (b *bounded[T]) Type() string   { return b.kind }

type choice struct {
	value   *string
	name    string
	choices []string
}

func (c *choice) Set(text string) error {
	lower := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(c.choices, lower) {
		return suggest.Unknown(c.name, text, c.choices)
	}
	*c.value = lower
	return nil
}

func (c *choice) String() string { return *c.value }
func (c *choice) Type() string   { return "NAME" }

// repeated is a flag that may be given many times.
type repeated interface{ each() []string }

// list is a repeated flag. Its limit, if it has one, is on what can be compared.
type list[T any] struct {
	values      *[]T
	most        int
	kind, nouns string
	parse       func(string) (T, error)
	format      func(T) string
}

func (l *list[T]) Set(text string) error {
	if l.most > 0 && len(*l.values) == l.most {
		return fmt.Errorf("at most %d %s can be compared", l.most, l.nouns)
	}
	value, err := l.parse(text)
	if err == nil {
		*l.values = append(*l.values, value)
	}
	return err
}

func (l *list[T]) each() []string {
	var texts []string
	for _, value := range *l.values {
		texts = append(texts, l.format(value))
	}
	return texts
}

func (l *list[T]) String() string { return strings.Join(l.each(), "; ") }
func (l *list[T]) Type() string   { return l.kind }

// command is the command line that repeats the job.
func (j *Job) command() string {
	words := []string{"ebb", j.name}
	for _, file := range j.Files {
		words = append(words, shellQuote(file.Name))
	}
	j.Flags.VisitAll(func(f *pflag.Flag) {
		many, isList := f.Value.(repeated)
		switch {
		case !f.Changed:
		case isList:
			for _, text := range many.each() {
				words = append(words, "--"+f.Name, shellQuote(text))
			}
		case f.Value.Type() != "bool":
			words = append(words, "--"+f.Name, shellQuote(f.Value.String()))
		case f.Value.String() == "true":
			words = append(words, "--"+f.Name)
		}
	})
	if j.Live {
		words = append(words, "--live")
	}
	return strings.Join(words, " ")
}

var shellSafe = regexp.MustCompile(`^[\w./:+-][\w./:=%+-]*$`)

func shellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// settings lists the flags that take one value, as the job used them.
func (j *Job) settings() []report.Setting {
	var settings []report.Setting
	j.Flags.VisitAll(func(f *pflag.Flag) {
		if slices.Contains(j.unused, f.Name) {
			return
		}
		var value any
		switch v := f.Value.(type) {
		case repeated:
			return
		case *bounded[int]:
			value = *v.value
		case *bounded[float64]:
			value = *v.value
		default:
			value = v.String()
			if v.Type() == "bool" {
				value = v.String() == "true"
			} else if f.Name == "seed" {
				value = j.seed
			}
		}
		settings = append(settings, report.Setting{Name: f.Name, Value: value})
	})
	return settings
}
