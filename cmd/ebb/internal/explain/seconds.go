package explain

import (
	"fmt"
	"math"
	"time"

	"github.com/ebbretry/ebb/internal/units"
)

// Seconds is a time that, unlike a Duration, can hold any sum of waits.
type Seconds float64

func seconds(d time.Duration) Seconds { return Seconds(d.Seconds()) }

// String keeps about four digits.
func (s Seconds) String() string {
	const day, year = 86400, 365.25 * 86400
	switch {
	case s == 0:
		return "0"
	case s >= 2*year:
		return fmt.Sprintf("%.3g years", float64(s/year))
	case s >= 3*day:
		return fmt.Sprintf("%.3g days", float64(s/day))
	}
	nanoseconds := float64(s) * 1e9
	step := min(math.Pow(10, math.Floor(math.Log10(nanoseconds))-3), 1e9)
	return units.FormatDuration(time.Duration(math.Round(nanoseconds)).Round(time.Duration(step)))
}
