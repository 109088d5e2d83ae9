package report

import (
	"math"
	"strconv"
	"strings"

	"github.com/ebbretry/ebb/sim"
)

// Format is how a figure is shown to people: its most decimal places.
type Format int

// The usual formats.
const (
	Whole  Format = 0
	Tenths Format = 1
	Ratio  Format = 2
	Share  Format = 4
)

// Number writes one value. Whole values of a Tenths figure, such as counts, get no ".0".
func (f Format) Number(x float64) string {
	if math.Abs(x) >= 1e4 || f == Tenths && x == math.Trunc(x) {
		f = Whole
	}
	return f.fixed(x)
}

func (f Format) fixed(x float64) string {
	switch {
	case math.IsNaN(x):
		return "-"
	case math.Abs(x) >= 1e12:
		return strconv.FormatFloat(x, 'g', 3, 64)
	}
	text := strconv.FormatFloat(x, 'f', int(f), 64)
	if isZero(text) {
		return strings.TrimPrefix(text, "-")
	}
	return text
}

// Cell writes an estimate as "867.2 ±1.4".
func (f Format) Cell(e sim.Estimate) string {
	mean, interval := f.Parts(e)
	return strings.TrimSpace(mean + " " + interval)
}

// Parts writes an estimate as "867.2" and "±1.4": both to the same places, and
// to none if either is large. An interval that rounds to nothing is empty.
func (f Format) Parts(e sim.Estimate) (mean, interval string) {
	if math.Abs(e.Mean) >= 1e4 || e.CI95 >= 100 {
		f = Whole
	}
	interval = f.fixed(e.CI95)
	if !(e.CI95 > 0) || isZero(interval) {
		return f.Number(e.Mean), ""
	}
	return f.fixed(e.Mean), "±" + interval
}

func isZero(number string) bool { return strings.Trim(number, "-0.") == "" }
