package storm

import (
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/study/studytest"
)

func TestStormThatNoPolicySurvives(t *testing.T) {
	r := studytest.Report(t, Study, "--clients 5000 --runs 3")
	studytest.WantIn(t, r.Notes[0], `None served everyone; "equal jitter" lost the fewest`)
	for _, row := range r.Results {
		if e := row.Figure("served_ticks"); e.Exists() {
			t.Errorf("%s served all in %v ticks, and lost %v", row.Name, e.Mean, row.Figure("gave_up").Mean)
		}
	}
}

func TestAStormThatOnlySomeRunsSurviveHasNoTimeToServeAll(t *testing.T) {
	row := studytest.Report(t, Study, "--clients 1000 --policy base=200ms attempts=9 cap=6.4s").Results[0]
	if lost := row.Figure("gave_up").Mean; lost == 0 || lost >= 1 || row.Figure("served_ticks").Exists() {
		t.Errorf("it lost %v a run, and served all in %v ticks", lost, row.Figure("served_ticks").Mean)
	}
}

func TestAMisspeltFigureIsRefusedBeforeAnyRun(t *testing.T) {
	studytest.CheckRefusesUnknownFigure(t, Study)
}

func TestAsWrittenNeedsAScenario(t *testing.T) {
	if Study.NewJob().Set("policy", "as written") == nil {
		t.Error("the storm has no scenario, and took it")
	}
}
