package service

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

// maxPoints is the most percentiles, or buckets, in one distribution.
const maxPoints = 200

// curve is a measured distribution: straight lines through points, which rise in both x and y.
type curve []point

type point struct{ x, y float64 }

// at returns the curve's y at x. The first and the last line go on past the ends.
func (c curve) at(x float64) float64 {
	i := 1 + sort.Search(len(c)-2, func(i int) bool { return c[i+1].x > x })
	from, to := c[i-1], c[i]
	return from.y + (to.y-from.y)*(x-from.x)/(to.x-from.x)
}

var spacedEquals = lazy.Regexp(` ?= ?`)

type pair struct{ key, value string }

// pairs reads "a=1 b=2". A number may stand apart from its unit. An error shows the example.
func pairs(text, example string) ([]pair, error) {
	var words []string
	for word := range strings.FieldsSeq(spacedEquals().ReplaceAllString(text, "=")) {
		if unit, _, _ := strings.Cut(word, "="); len(words) > 0 && units.IsUnit(unit) {
			words[len(words)-1] += word
		} else {
			words = append(words, word)
		}
	}
	if len(words) > maxPoints {
		return nil, fmt.Errorf("there are %d values, and the most is %d", len(words), maxPoints)
	}
	list := make([]pair, len(words))
	for i, word := range words {
		key, value, ok := strings.Cut(word, "=")
		if !ok {
			return nil, fmt.Errorf("%s has no =; write it as in: %s", suggest.Quote(word), example)
		}
		list[i] = pair{key, value}
	}
	return list, nil
}

// parsePercentiles joins percentiles by pieces of lognormal, so that two of them give exactly one lognormal.
// Its curve runs from a value of the standard normal distribution to the logarithm of the time.
func parsePercentiles(text string) (Distribution, error) {
	const example = "p50=3ms p99=400ms"
	d := Distribution{Shape: Percentiles, longest: maxDuration}
	list, err := pairs(text, example)
	if err != nil {
		return d, err
	}
	for _, pair := range list {
		share, err := percentile(pair.key)
		if err != nil {
			return d, err
		}
		t, err := aboveZero(units.Duration)(pair.value)
		switch {
		case err != nil:
			return d, err
		case t > maxDuration:
			return d, fmt.Errorf("%s is over %s", pair.key, units.FormatDuration(maxDuration))
		case share == 1:
			d.longest = t
		}
		z := math.Sqrt2 * math.Erfinv(2*share-1)
		d.points = append(d.points, point{z, math.Log(float64(t))})
	}
	slices.SortFunc(d.points, func(a, b point) int { return cmp.Compare(a.x, b.x) })
	for i := 1; i < len(d.points); i++ {
		if d.points[i].x == d.points[i-1].x || d.points[i].y < d.points[i-1].y {
			return d, errors.New("each percentile must be given once, and take at least as long as those below it")
		}
	}
	// The maximum lies at infinity, so it cuts the tail but is no point of the curve.
	d.points = slices.DeleteFunc(d.points, func(p point) bool { return math.IsInf(p.x, 0) })
	if len(d.points) < 2 {
		return d, fmt.Errorf("give two or more percentiles below p100, as in: %s", example)
	}
	d.Mean = d.meanOfPercentiles()
	return d, nil
}

// meanOfPercentiles integrates the time over eight standard deviations each way, by the midpoint rule.
func (d Distribution) meanOfPercentiles() time.Duration {
	const width = 0.01
	var mean float64
	for z := -8 + width/2; z < 8; z += width {
		t := min(math.Exp(d.points.at(z)), float64(d.longest))
		mean += t * math.Exp(-z*z/2) * width / math.Sqrt(2*math.Pi)
	}
	return toDuration(mean)
}

// percentile reads p99.9, or p999 as dashboards write it, as 0.999.
func percentile(name string) (float64, error) {
	digits, ok := strings.CutPrefix(name, "p")
	switch {
	case name == "max":
		return 1, nil
	case strings.HasPrefix(digits, "99") && len(digits) > 2 && !strings.Contains(digits, "."):
		digits = "99." + digits[2:]
	}
	if n, err := units.Number(digits); ok && err == nil && n > 0 && n <= 100 {
		return n / 100, nil
	}
	return 0, fmt.Errorf("%s is not a percentile, such as p50, p99.9 or max", suggest.Quote(name))
}

// parseHistogram reads each bucket's upper bound and count. Times are spread evenly
// through a bucket. The curve runs from the share of times to the time.
func parseHistogram(text string, cumulative bool) (Distribution, error) {
	const example = "histogram 5ms=900 50ms=90 1s=10"
	d := Distribution{Shape: Histogram, points: curve{{0, 0}}}
	list, err := pairs(text, example)
	if err != nil {
		return d, err
	}
	var sum float64 // of all the times. Until the end, each x is a count and not yet a share.
	for _, pair := range list {
		last := d.points[len(d.points)-1]
		count, err := units.Number(strings.TrimSuffix(pair.value, "%"))
		if err != nil {
			return d, err
		}
		if cumulative {
			count -= last.x
		}
		if count < 0 {
			return d, fmt.Errorf("the count at %s is below the one before it, "+
				"so these are not cumulative; write histogram", pair.key)
		}
		if strings.TrimPrefix(pair.key, "+") == "inf" {
			if count > 0 {
				return d, errors.New("the bucket +Inf is not empty; write the longest time in its place")
			}
			continue
		}
		bound, err := units.Duration(pair.key)
		if err != nil {
			return d, err
		}
		if bound > maxDuration || float64(bound) <= last.y && len(d.points) > 1 {
			return d, fmt.Errorf("the buckets' bounds must rise, to at most %s, and %s does not",
				units.FormatDuration(maxDuration), pair.key)
		}
		d.points = append(d.points, point{last.x + count, float64(bound)})
		sum += count * (last.y + float64(bound)) / 2
	}
	total := d.points[len(d.points)-1].x
	if !(total > 0 && sum < math.MaxFloat64) {
		return d, fmt.Errorf("a histogram needs buckets with counts, as in: %s", example)
	}
	for i := range d.points {
		d.points[i].x /= total
	}
	d.Mean = toDuration(sum / total)
	return d, nil
}
