package stability

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/study/studytest"
	model "github.com/ebbretry/ebb/sim/stability"
)

func TestTheoremsClaimNoMoreThanWasProved(t *testing.T) {
	for _, row := range []struct {
		rule     string
		stations int
		load     float64
		want     string
	}{
		{"exponential", 2, 0.735, "unstable."}, {"exponential", 2, 0.7337, "too close"},
		{"exponential", 2, 0.73, "not settled"},
		{"exponential", 10, 0.6, "unstable."}, {"exponential", 10, 0.58, "not settled"},
		{"exponential", 100_000, 0.55, "not settled"},
		{"exponential", 2, 0.01, "not settled"}, {"exponential", 1, 0.99, "stable."},
		{"polynomial:1.01", 1000, 0.99, "stable."}, {"polynomial:2", 5, 1, "not settled"},
		{"polynomial:2", 5, 1.1, "unstable."},
		{"polynomial:1", 1000, 0.9, "not settled"}, {"polynomial:0.5", 2, 0.1, "not settled"},
	} {
		rule, err := model.ParseRule(row.rule)
		if err != nil {
			t.Fatal(err)
		}
		got := theoremNote(model.Config{Stations: row.stations, Load: row.load, Rule: rule})
		if !strings.HasPrefix(got, "Theory for "+row.rule+": "+row.want) {
			t.Errorf("%+v: %s", row, got)
		}
	}
}

func TestAFixedRuleSaysWhatItTurnsAway(t *testing.T) {
	r := studytest.Report(t, Study, "--load 0.75 --slots 20000 --rule polynomial:2 --rule fixed:0.15")
	var percent float64
	_, err := fmt.Sscanf(r.Results[1].Verdict, "turned away %f%%", &percent)
	if exact := 100 * (1 - r.Results[2].Figure("throughput").Mean/0.75); err != nil || math.Abs(percent-exact) > 2 {
		t.Errorf("the exact chain turns away %.1f%%, and the verdict is: %s", exact, r.Results[1].Verdict)
	}
	studytest.WantIn(t, r.Results[0].Verdict, "Theory: stable.")
	if backlogs := r.Charts[0].Series; len(backlogs) != 2 || len(backlogs[1].Y) != len(r.Charts[0].X) {
		t.Errorf("the backlogs are not on one chart: %v", backlogs)
	}
}

func TestOneRunThatMissesTheLongRunSaysSo(t *testing.T) {
	r := studytest.Report(t, Study, "--stations 100 --load 0.3 --slots 2000 --rule fixed:0.06 --runs 1")
	studytest.WantIn(t, r.Notes[0], "The runs differ from the exact figures")
}

func TestAMisspeltFigureIsRefusedBeforeAnyRun(t *testing.T) {
	studytest.CheckRefusesUnknownFigure(t, Study)
}

func TestChartsAreWellFormed(t *testing.T) {
	studytest.CheckCharts(t, Study,
		"--slots 2",
		"--slots 999 --rule fixed:0.5 --stations 1",
	)
}
