package units_test

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/ebbretry/ebb/internal/seeded"
	"github.com/ebbretry/ebb/internal/units"
)

func check[T comparable](t *testing.T, read func(string) (T, error), good map[string]T, bad map[string]string) {
	t.Helper()
	for text, want := range good {
		if got, err := read(text); err != nil || got != want {
			t.Errorf("%q is %v, %v; want %v", text, got, err, want)
		}
	}
	for _, nonsense := range []string{
		"", " ", "nan", "inf", "0x10", "1,5", "1 5", "1e999", "\x1b[2J", strings.Repeat("9", 10_000),
	} {
		bad[nonsense] += ""
	}
	for text, want := range bad {
		got, err := read(text)
		if err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 200 ||
			strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%.20q is %v, %v; want a short error with %q", text, got, err, want)
		}
	}
}

func TestNumber(t *testing.T) {
	check(t, units.Number,
		map[string]float64{"2": 2, "\t1.5\r\n": 1.5, ".5": 0.5, "+3.": 3, "1E3": 1000, "1_000": 1000, "0": 0},
		map[string]string{"-1": "is negative", "2x": "not a number"})
}

func TestCount(t *testing.T) {
	check(t, units.Count,
		map[string]int{"3": 3, "3.0": 3, "1e6": 1_000_000, "1_000_000": 1_000_000, "010": 10, "0": 0},
		map[string]string{"-1": "is negative", "1.5": "not a whole number", "9223372036854775808": "too large"})
}

func TestDuration(t *testing.T) {
	check(t, units.Duration,
		map[string]time.Duration{
			"50ms": 50 * time.Millisecond, "50 MS": 50 * time.Millisecond, "51.2µs": 51200, "0": 0,
			"2m 30s": 150 * time.Second, "1 hour 30 mins": 90 * time.Minute, "1.5 seconds": 1500 * time.Millisecond,
		},
		map[string]string{
			"50": "write 50ms or 50s", "-1s": "is negative", "1 5s": "not a time", "1d": "not a time",
			"9999999h": "290 years",
		})
}

func TestShare(t *testing.T) {
	check(t, units.Share,
		map[string]float64{
			"5%": 0.05, "0.05": 0.05, "5 %": 0.05, "1": 1, "250%": 2.5, "99.9%": 0.999, "1e1%": 0.1, "0%": 0,
		},
		map[string]string{"5": "write 5%", "-5%": "is negative", "%": "not a share", "5%%": "not a share"})
}

func TestRate(t *testing.T) {
	check(t, units.Rate,
		map[string]float64{
			"100/s": 100, "4200/m": 70, "4200 / Min": 70, "1/5s": 0.2, "36/hour": 0.01, "2/ms": 2000, "0/s": 0,
		},
		map[string]string{
			"100": "write 100/s", "-1/s": "is negative", "1/0s": "not a rate", "1/": "not a rate", "/s": "not a rate",
			"1/5": "not a rate", "1e308/ns": "not a rate",
		})
}

func TestIsUnit(t *testing.T) {
	for word, want := range map[string]bool{
		"ms": true, "µs": true, "minutes": true, "%": true, "": false, "5s": false, "m30s": false, "none": false,
	} {
		if units.IsUnit(word) != want {
			t.Errorf("%q: want %v", word, want)
		}
	}
}

func TestWritersAreBrief(t *testing.T) {
	got := strings.Join([]string{
		units.FormatDuration(2 * time.Minute), units.FormatDuration(time.Hour), units.FormatDuration(70 * time.Minute),
		units.FormatDuration(time.Hour + time.Second), units.FormatDuration(51200), units.FormatShare(0.07),
		units.FormatShare(0.333),
		units.FormatRate(70), units.FormatRate(0.5), units.FormatRate(1.0 / 60), units.FormatRate(1.0 / 3600),
		units.FormatNumber(1e6), units.FormatNumber(1e-9),
	}, " ")
	if want := "2m 1h 1h10m 1h0m1s 51.2us 7% 33.3% 70/s 0.5/s 1/m 1/h 1000000 1e-09"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func roundTrip[T comparable](t *rapid.T, value T, write func(T) string, read func(string) (T, error)) {
	if back, err := read(write(value)); err != nil || back != value {
		t.Fatalf("%v is written as %q, and read as %v, %v", value, write(value), back, err)
	}
}

func TestWritersLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			x := rapid.OneOf(rapid.Float64Range(0, 100), rapid.Float64Min(0)).Draw(t, "number")
			roundTrip(t, x, units.FormatNumber, units.Number)
			roundTrip(t, x, units.FormatShare, units.Share)
			roundTrip(t, x, units.FormatRate, units.Rate)
			roundTrip(t, time.Duration(rapid.Int64Min(0).Draw(t, "time")), units.FormatDuration, units.Duration)
			roundTrip(t, time.Duration(rapid.IntRange(0, 100_000).Draw(t, "seconds"))*time.Second, units.FormatDuration,
				units.Duration)
		}
	})
}
