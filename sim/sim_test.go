package sim_test

import (
	"math"
	"testing"

	"github.com/ebbretry/ebb/sim"
)

func itself(x float64) float64 { return x }

func TestSummarize(t *testing.T) {
	nan := math.NaN()
	same := func(a, b float64) bool { return math.Abs(a-b) < 1e-3 || math.IsNaN(a) && math.IsNaN(b) }
	for _, test := range []struct {
		runs       []float64
		mean, ci95 float64
	}{
		{nil, nan, nan},
		{[]float64{nan}, nan, nan},
		{[]float64{nan, 5}, 5, nan},
		{[]float64{7, 7, 7}, 7, 0},
		{[]float64{1, nan, 3}, 2, 12.706},
		{[]float64{1e12 + 1, 1e12 + 3}, 1e12 + 2, 12.706},
	} {
		e := sim.Summarize(test.runs, itself)
		if !same(e.Mean, test.mean) || !same(e.CI95, test.ci95) || e.Exists() == math.IsNaN(test.mean) {
			t.Errorf("%v gives %v", test.runs, e)
		}
	}
}

func TestIntervalsUseStudentsT(t *testing.T) {
	for freedom, want := range map[int]float64{
		1: 12.706, 4: 2.776, 9: 2.262, 10: 2.228, 11: 2.201, 20: 2.086, 30: 2.042, 120: 1.980,
	} {
		runs := make([]float64, freedom+1)
		runs[0] = float64(len(runs)) // which makes the standard error 1
		if got := sim.Summarize(runs, itself).CI95; math.Abs(got-want) > 0.001 {
			t.Errorf("%d degrees of freedom: %v, want %v", freedom, got, want)
		}
	}
}

// This also fails if the streams of neighbouring runs are related.
func TestIntervalsCoverTheTruth(t *testing.T) {
	const trials = 10_000
	covered := 0.0
	for trial := range uint64(trials) {
		e := sim.Summarize([]int{0, 1, 2, 3, 4}, func(run int) float64 {
			return sim.Seed{Base: trial, Run: run}.Stream(0).NormFloat64()
		})
		if math.Abs(e.Mean) <= e.CI95 {
			covered++
		}
	}
	if share := covered / trials; math.Abs(share-0.95) > 4*math.Sqrt(0.95*0.05/trials) {
		t.Errorf("%v of the intervals hold the true mean", share)
	}
}

func TestStreamsRepeatAndDiffer(t *testing.T) {
	seen := map[float64]bool{}
	for i := range 1000 {
		seed, stream := sim.Seed{Base: uint64(i % 10), Run: i / 10 % 10}, i/100
		first := seed.Stream(stream).Float64()
		if seen[first] || first != seed.Stream(stream).Float64() || first < 0 || first >= 1 {
			t.Fatalf("stream %d of %+v starts with %v", stream, seed, first)
		}
		seen[first] = true
	}
}
