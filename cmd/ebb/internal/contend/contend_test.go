package contend

import (
	"strconv"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/study/studytest"
)

// The two differ by a microsecond, so any winner is luck. At 5%, over 8 of 60 has a chance of 0.3%.
func TestEqualPoliciesSeldomHaveAWinner(t *testing.T) {
	winners := 0
	for seed := range 60 {
		r := studytest.Report(t, Study, "--clients 15 --runs 8 --seed "+strconv.Itoa(seed)+
			" --policy base=10ms attempts=unlimited budget=off --policy base=10.001ms attempts=unlimited budget=off")
		winners += strings.Count(r.Notes[0], fewestCalls.Won)
	}
	if winners > 8 {
		t.Errorf("%d of 60 had a winner", winners)
	}
}

func TestAMisspeltFigureIsRefusedBeforeAnyRun(t *testing.T) {
	studytest.CheckRefusesUnknownFigure(t, Study)
}

func TestChartsAreWellFormed(t *testing.T) {
	studytest.CheckCharts(t, Study,
		"--clients 1",
		"--clients 333 --policy none",
		"--sweep --policy default",
	)
}
