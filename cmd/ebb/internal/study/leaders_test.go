package study_test

import (
	"math"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study/studytest"
	"github.com/ebbretry/ebb/sim"
)

func TestAWinnerLeadsByMoreThanChance(t *testing.T) {
	fewestCalls := study.Contest{Key: "calls", Won: "made the fewest calls", About: "calls", Format: report.Tenths.Number}
	for want, figures := range map[string][][2]float64{
		`"b" made the fewest calls (10).`:                                     {{15.1, 4}, {10, 3}, {30, 1}},
		`"b" and "a" were within chance of each other on calls (at best 10).`: {{14.9, 4}, {10, 3}, {30, 1}},
		`"a" and "c" were within chance of each other on calls (at best 10).`: {{10, 1}, {12, 1}, {30, 25}},
		`all tied on calls (10).`:                                             {{10, 0}, {10, 0}},
		`none can be called best`:                                             {{10, math.NaN()}, {99, math.NaN()}},
	} {
		var results []report.Result
		for i, f := range figures {
			results = append(results, report.Result{Name: "abc"[i : i+1], Figures: map[string]sim.Estimate{"calls": {Mean: f[0], CI95: f[1]}}})
		}
		studytest.WantIn(t, study.Winners(results, fewestCalls), want)
	}
}
