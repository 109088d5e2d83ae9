// Package units reads and writes the quantities that people type: times, shares,
// rates and counts. Readers ignore letter case and a space before the unit, and
// accept no negative value. Writers lose nothing: a reader returns the same value.
package units

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
)

var (
	decimal    = lazy.Regexp(`^\+?(\d+(_\d+)*\.?\d*|\.\d+)(e[+-]?\d+)?$`)
	spacedUnit = lazy.Regexp(`\s+([^\d\s.])|([^\d\s.])\s+`)
	unitWord   = lazy.Regexp(`[a-z]+`)
	shortUnits = map[string]string{
		"msec": "ms", "millisecond": "ms", "milliseconds": "ms",
		"sec": "s", "secs": "s", "second": "s", "seconds": "s",
		"min": "m", "mins": "m", "minute": "m", "minutes": "m",
		"hr": "h", "hour": "h", "hours": "h",
	}
)

// tidy puts text in lower case, and removes the spaces around a unit. It keeps a space between digits, so that
// "1 5s" is an error and not 15s.
func tidy(text string) string {
	text = strings.Join(strings.Fields(strings.ToLower(text)), " ")
	return spacedUnit().ReplaceAllString(text, "$1$2")
}

func notA(text, wanted string) error {
	if strings.HasPrefix(strings.TrimSpace(text), "-") {
		return fmt.Errorf("%s is negative; use %s", suggest.Quote(text), wanted)
	}
	return fmt.Errorf("%s is not %s", suggest.Quote(text), wanted)
}

// Number reads a finite decimal number.
func Number(text string) (float64, error) {
	clean := tidy(text)
	n, err := strconv.ParseFloat(clean, 64)
	if err != nil || !decimal().MatchString(clean) {
		return 0, notA(text, "a number, such as 2 or 1.5")
	}
	return n, nil
}

// Count reads a whole number; 1e6 and 3.0 are whole too.
func Count(text string) (int, error) {
	if n, err := strconv.Atoi(tidy(text)); err == nil && n >= 0 {
		return n, nil
	}
	n, err := Number(text)
	switch {
	case err != nil || n != math.Trunc(n):
		return 0, notA(text, "a whole number, such as 3")
	case n >= math.MaxInt:
		return 0, fmt.Errorf("%s is too large", suggest.Quote(text))
	}
	return int(n), nil
}

// Duration reads a time such as 50ms, 1.5s or 2m30s. Only zero needs no unit.
func Duration(text string) (time.Duration, error) {
	clean := unitWord().ReplaceAllStringFunc(tidy(text), func(unit string) string {
		if short, ok := shortUnits[unit]; ok {
			return short
		}
		return unit
	})
	d, err := time.ParseDuration(clean)
	switch {
	case err == nil && d >= 0:
		return d, nil
	case decimal().MatchString(clean):
		return 0, fmt.Errorf("%s has no unit; write %.20[2]sms or %.20[2]ss", suggest.Quote(text), clean)
	}
	return 0, notA(text, "a time, such as 50ms, 2s or 1h30m, of at most 290 years")
}

// IsUnit reports whether a lower-case word is a unit of time or a percent sign.
func IsUnit(word string) bool {
	_, err := time.ParseDuration("1" + word)
	return word == "%" || shortUnits[word] != "" || err == nil && !strings.ContainsAny(word, "0123456789.")
}

// Share reads 5% or 0.05. A bare number above 1 could mean either, and is refused.
func Share(text string) (float64, error) {
	digits, percent := strings.CutSuffix(tidy(text), "%")
	if n, err := Number(digits + "e-2"); percent && err == nil {
		return n, nil // dividing would round twice
	}
	n, err := Number(digits)
	switch {
	case err != nil:
		return 0, notA(text, "a share, such as 20% or 0.2")
	case percent:
		return n / 100, nil
	case n > 1:
		return 0, fmt.Errorf("%s is above 1; for a percentage write %.20s%%", suggest.Quote(text), digits)
	}
	return n, nil
}

// Rate reads 100/s, 4200/m or 1/5s, as events a second.
func Rate(text string) (float64, error) {
	count, per, found := strings.Cut(tidy(text), "/")
	n, err := Number(count)
	if err == nil && !found {
		return 0, fmt.Errorf("%s has no unit; write %.20[2]s/s or %.20[2]s/m", suggest.Quote(text), count)
	}
	if per != "" && per[0] > '9' {
		per = "1" + per
	}
	span, spanErr := Duration(per)
	if errors.Join(err, spanErr) != nil || span == 0 || math.IsInf(n/span.Seconds(), 0) {
		return 0, notA(text, "a rate, such as 100/s or 4200/m")
	}
	return n / span.Seconds(), nil
}

// FormatNumber writes n in as few digits as identify it.
func FormatNumber(n float64) string {
	if n != 0 && (n < 1e-6 || n > 1e15) {
		return strconv.FormatFloat(n, 'g', -1, 64)
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

// FormatDuration writes d in ASCII, without empty units: 2m rather than 2m0s.
func FormatDuration(d time.Duration) string {
	text := strings.NewReplacer("µ", "u", "m0s", "m").Replace(d.String())
	if strings.HasSuffix(text, "h0m") {
		return strings.TrimSuffix(text, "0m")
	}
	return text
}

// FormatShare writes share as a percentage.
func FormatShare(share float64) string {
	exact, ok := new(big.Rat).SetString(FormatNumber(share))
	if !ok {
		return FormatNumber(share)
	}
	exact.Mul(exact, big.NewRat(100, 1))
	digits, _ := exact.FloatPrec()
	return exact.FloatString(digits) + "%"
}

// FormatRate writes a rate by the second, or by the minute or hour if that is shorter.
func FormatRate(perSecond float64) string {
	best := FormatNumber(perSecond) + "/s"
	for _, other := range []string{FormatNumber(perSecond*60) + "/m", FormatNumber(perSecond*3600) + "/h"} {
		if back, err := Rate(other); err == nil && back == perSecond && len(other) < len(best)-2 {
			best = other
		}
	}
	return best
}
