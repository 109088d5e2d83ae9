package service

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim"
)

// Distribution is a length of time that may vary. The zero value takes no time.
type Distribution struct {
	Shape Shape
	Mean  time.Duration
	P99   time.Duration // for Lognormal

	// These are set by ParseDistribution, for the measured shapes.
	points  curve
	longest time.Duration // for Percentiles, where the tail is cut
}

// Shape is how a Distribution varies.
type Shape uint8

// The shapes.
const (
	Constant Shape = iota
	Exponential
	Lognormal
	Percentiles // only from ParseDistribution
	Histogram   // only from ParseDistribution
)

// shapeNames is indexed by Shape, and ends with the other way to write a histogram.
var shapeNames = []string{"constant", "exponential", "lognormal", "percentiles", "histogram", "cumulative"}

var (
	startsWithPercentile = lazy.Regexp(`^(lognormal )?(p\d|max ?=)`)
	// separatingComma matches a comma between two values. Any other may be a decimal comma, which must be refused.
	separatingComma = lazy.Regexp(`,([ pP])`)
)

// z99 is the 99th percentile of the standard normal distribution.
const z99 = 2.3263478740408408

// ParseDistribution reads "exponential 10ms", "lognormal 10ms p99=80ms", "p50=3ms p99=400ms"
// or "histogram 5ms=900 50ms=90 1s=10". A bare time is constant.
func ParseDistribution(text string) (d Distribution, err error) {
	text = strings.Join(strings.Fields(strings.ToLower(separatingComma().ReplaceAllString(text, " $1"))), " ")
	if startsWithPercentile().MatchString(text) {
		return parsePercentiles(strings.TrimPrefix(text, "lognormal "))
	}
	startsWithWord := text != "" && text[0] >= 'a'
	if startsWithWord {
		name, rest, _ := strings.Cut(text, " ")
		shape := slices.Index(shapeNames, name)
		if shape < 0 {
			return d, suggest.Unknown("distribution", name, shapeNames)
		}
		d.Shape, text = Shape(shape), rest
	}
	switch {
	case d.Shape == Percentiles:
		return parsePercentiles(text)
	case d.Shape >= Histogram:
		cumulative := d.Shape > Histogram
		return parseHistogram(text, cumulative)
	}
	mean, tail, hasTail := strings.Cut(text, "p99")
	d.Mean, err = units.Duration(strings.TrimSpace(mean))
	if err == nil && hasTail {
		d.P99, err = units.Duration(strings.TrimLeft(tail, " ="))
	}
	return d, err
}

func (d Distribution) validate() error {
	// This is the largest ratio of p99 to the mean that any lognormal has.
	widest := math.Exp(z99 * z99 / 2)
	switch {
	case d.Shape > Histogram || d.Shape >= Percentiles && d.points == nil:
		return errors.New("a measured distribution must come from ParseDistribution")
	case d.Mean < 0 || d.Mean > maxDuration:
		return fmt.Errorf("the mean must be from 0s to %s", units.FormatDuration(maxDuration))
	case d.Shape != Lognormal && d.P99 != 0:
		return errors.New("only lognormal takes a p99")
	case d.Shape == Lognormal && (d.P99 <= d.Mean || d.Mean == 0):
		return errors.New("lognormal needs a mean and a p99 above it, as in: lognormal 10ms p99=80ms")
	case d.Shape == Lognormal && float64(d.P99) > widest*float64(d.Mean):
		return fmt.Errorf("no lognormal has a p99 above %.2f times its mean; "+
			"if the first time is the median, write: p50=%s p99=%s",
			widest, units.FormatDuration(d.Mean), units.FormatDuration(d.P99))
	}
	return nil
}

// sampler is a Distribution with its parameters worked out.
type sampler struct {
	shape  Shape
	scale  float64 // in nanoseconds: the mean, or for Lognormal the median, or for Percentiles the longest time
	sigma  float64 // for Lognormal
	points curve
}

func (d Distribution) sampler() sampler {
	s := sampler{shape: d.Shape, scale: float64(d.Mean), points: d.points}
	switch d.Shape {
	case Percentiles:
		s.scale = float64(d.longest)
	case Lognormal:
		// Sigma is the smaller root of ln(p99/mean) = zσ − σ²/2.
		s.sigma = z99 - math.Sqrt(max(0, z99*z99-2*math.Log(float64(d.P99)/float64(d.Mean))))
		s.scale *= math.Exp(-s.sigma * s.sigma / 2)
	}
	return s
}

// draw returns a random time, multiplied by factor.
func (s *sampler) draw(random *sim.Random, factor float64) time.Duration {
	nanoseconds := s.scale * factor
	switch s.shape {
	case Exponential:
		nanoseconds *= random.ExpFloat64()
	case Lognormal:
		nanoseconds *= math.Exp(s.sigma * random.NormFloat64())
	case Percentiles:
		nanoseconds = min(nanoseconds, factor*math.Exp(s.points.at(random.NormFloat64())))
	case Histogram:
		nanoseconds = factor * s.points.at(random.Float64())
	}
	return toDuration(nanoseconds)
}

// toDuration converts a time that may be too long for a Duration, by cutting it at the horizon.
func toDuration(nanoseconds float64) time.Duration {
	if nanoseconds < float64(horizon) {
		return time.Duration(nanoseconds)
	}
	return horizon
}
