package study

import (
	"strings"
	"testing"

	"github.com/ebbretry/ebb/sim/stability"
)

func TestTheoremsClaimNoMoreThanWasProved(t *testing.T) {
	for _, row := range []struct {
		rule     string
		stations int
		load     float64
		want     string
	}{
		{"exponential", 2, 0.735, "unstable."}, {"exponential", 2, 0.7337, "too close"}, {"exponential", 2, 0.73, "not settled"},
		{"exponential", 10, 0.6, "unstable."}, {"exponential", 10, 0.58, "not settled"}, {"exponential", 100_000, 0.55, "not settled"},
		{"exponential", 2, 0.01, "not settled"}, {"exponential", 1, 0.99, "stable."},
		{"polynomial:1.01", 1000, 0.99, "stable."}, {"polynomial:2", 5, 1, "not settled"}, {"polynomial:2", 5, 1.1, "unstable,"},
		{"polynomial:1", 1000, 0.9, "not settled"}, {"polynomial:0.5", 2, 0.1, "not settled"},
	} {
		rule, err := stability.ParseRule(row.rule)
		if err != nil {
			t.Fatal(err)
		}
		got := stabilityTheorem(stability.Config{Stations: row.stations, Load: row.load, Rule: rule})
		if !strings.HasPrefix(got, "Theory for "+row.rule+": "+row.want) {
			t.Errorf("%+v: %s", row, got)
		}
	}
}
