package reader

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/units"
)

// This file reads typed values. Each method returns false if the value is absent, or is bad, which it also reports.
// That pair is what Setting.Override takes.

// Scalar reads v with parse. Wanted describes what parse takes, as in "a whole number".
func Scalar[T any](v Value, wanted string, parse func(string) (T, bool)) (T, bool) {
	var none T
	if !v.IsSet() {
		return none, false
	}
	text := v.Node.Text
	if v.Tool.FillPlaceholders != nil {
		filled, ok := v.Tool.FillPlaceholders(v)
		if !ok {
			v.Unread("`"+v.Key+"` is set elsewhere, by a placeholder. ebb shows the policy without it.",
				"Write the value here, or as the default of a name that the file does not set, such as ${RETRIES:3}.")
			return none, false
		}
		text = filled
	}
	parsed, ok := parse(text)
	if !ok {
		v.Invalid(wanted)
		return none, false
	}
	return parsed, true
}

// Count reads a whole number that is least or more.
func (v Value) Count(least int) (int, bool) {
	if !v.IsSet() {
		return 0, false
	}
	v.checkUnquoted()
	return Scalar(v, fmt.Sprintf("a whole number, %d or more", least), func(text string) (int, bool) {
		n, err := units.Count(v.inDecimal(text))
		if err != nil {
			return 0, false
		}
		if _, err := strconv.Atoi(text); err != nil && v.Tool.PlainCounts {
			v.Invalid("a whole number with no point or exponent")
		}
		// The bound leaves room to add the first attempt to a count of retries.
		return int(min(int64(n), math.MaxUint32, math.MaxInt-1)), n >= least
	})
}

// Number reads a number for which valid returns true. Wanted describes those.
func (v Value) Number(wanted string, valid func(float64) bool) (float64, bool) {
	v.checkUnquoted()
	return Scalar(v, wanted, func(text string) (float64, bool) {
		n, err := units.Number(v.inDecimal(text))
		return n, err == nil && valid(n)
	})
}

// Positive reads a number above 0.
func (v Value) Positive() (float64, bool) {
	return v.Number("a number above 0", func(n float64) bool { return n > 0 })
}

// Percent reads a number from 0 to 100.
func (v Value) Percent() (float64, bool) {
	return v.Number("a percentage from 0 to 100", func(n float64) bool { return n <= 100 })
}

// checkUnquoted reports a number in quotes, if the tool refuses one.
func (v Value) checkUnquoted() {
	if v.IsSet() && v.Node.Quoted && v.Tool.QuotedNumbersRejectedBy != "" && !v.ReportIfPlaceholder() {
		v.RejectedBy(v.Tool.QuotedNumbersRejectedBy, "`"+v.Key+"` is a string, not a number", "Remove the quotes.")
	}
}

// inDecimal rewrites 010 and 0x10, which are 8 and 16 in the YAML 1.1 that Kubernetes, Envoy and Spring read.
func (v Value) inDecimal(text string) string {
	if n, err := strconv.ParseInt(text, 0, 64); err == nil && !v.Node.Quoted {
		return strconv.FormatInt(n, 10)
	}
	return text
}

// Duration reads a time that is least or more, in the tool's notation. A time in another notation, such as 100ms for
// gRPC, is reported and then returned all the same, so that the policy is shown as it was meant.
func (v Value) Duration(least time.Duration) (time.Duration, bool) {
	if !v.IsSet() {
		return 0, false
	}
	d, ok := Scalar(v, v.Tool.DurationForm, v.Tool.ParseDuration)
	if !ok {
		meant, err := units.Duration(v.Text())
		if err != nil {
			return 0, false
		}
		d = meant
	}
	if d < least {
		v.Invalid("a time above zero")
		return 0, false
	}
	return min(d, MaxDuration), true
}

// Bool reads true or false, in any of the usual words for them.
func (v Value) Bool() (value, ok bool) {
	return Scalar(v, "true or false", func(text string) (bool, bool) {
		switch strings.ToLower(text) {
		case "true", "on", "yes", "1":
			return true, true
		case "false", "off", "no", "0":
			return false, true
		}
		return false, false
	})
}

// List returns the items of a value that must be a list, and reports one that is not.
func (v Value) List() []Value {
	if v.IsSet() && !v.IsList() {
		v.Invalid("a list")
	}
	return v.Items()
}

// Words reads a list, or one string with commas or spaces between its items.
func (v Value) Words() []string {
	parts := []Value{v}
	if v.IsList() {
		parts = v.Items()
	}
	var words []string
	for _, part := range parts {
		words = append(words, strings.FieldsFunc(part.Text(), func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	return words
}

// Assignment returns a line to paste that gives v's key a new number, in the syntax of its file.
func (v Value) Assignment(n int) string {
	if v.Syntax != nil {
		return fmt.Sprintf("%s = %d\n", v.Key, n)
	}
	return fmt.Sprintf("%s: %d\n", v.Key, n)
}
