package study

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// simRun is one run of a variant. If it outgrew a limit, its result has only the timeline so far.
type simRun struct {
	service.Result
	stopped error
}

func resultsOf(runs []simRun) []service.Result {
	results := make([]service.Result, len(runs))
	for i, run := range runs {
		results[i] = run.Result
	}
	return results
}

// noneFinished is an error if every variant was stopped. The cause may then be the scenario's size, and no policy's fault.
func noneFinished(variants []variant, runs [][]simRun) error {
	isStopped := func(r simRun) bool { return r.stopped != nil }
	if slices.ContainsFunc(runs, func(own []simRun) bool { return !slices.ContainsFunc(own, isStopped) }) {
		return nil
	}
	return fmt.Errorf("%s: %w", variants[0].Name, runs[0][slices.IndexFunc(runs[0], isStopped)].stopped)
}

// judge fills in a policy's row. A run that was stopped did not recover, and has no other
// figure; those of the remaining runs are left out too, since they would flatter the policy.
func judge(row *report.Result, measures []simMeasure, runs []simRun) {
	stopped := slices.DeleteFunc(slices.Clone(runs), func(r simRun) bool { return r.stopped == nil })
	if len(stopped) == 0 {
		results := resultsOf(runs)
		settleDoubts(results)
		row.Figures = report.Figures(measures, results)
		row.Verdict = simVerdict(*row, results)
		return
	}
	row.Figures = map[string]sim.Estimate{"recovered": sim.Summarize(runs, func(r simRun) float64 {
		if r.stopped != nil {
			return 0
		}
		return r.Recovered
	})}
	verdict := "did not recover"
	if row.Figure("recovered").Mean > 0 {
		verdict = "did not always recover"
	}
	row.Verdict = fmt.Sprintf("%s; %d of %s outgrew a limit, so there are no figures. One was %s.",
		verdict, len(stopped), plural(len(runs), "run"), strings.TrimPrefix(stopped[0].stopped.Error(), sim.ErrLimit.Error()+": "))
}

// meanOver has the given length, with gaps from where the first of the runs was stopped.
func meanOver(length int, runs []service.Result, series func(service.Result) []float64) []float64 {
	means := make([]float64, length)
	for _, run := range runs {
		values := series(run)
		for i := range means {
			if i < len(values) {
				means[i] += values[i]
			} else {
				means[i] = math.NaN()
			}
		}
	}
	for i := range means {
		means[i] /= float64(len(runs))
	}
	return means
}
