package sim

import "math"

// Estimate is a mean over runs, with half the width of its 95% confidence
// interval. Mean is NaN if no run had the figure, and CI95 is NaN unless two did.
type Estimate struct {
	Mean, CI95 float64
}

// Exists reports whether there is a figure.
func (e Estimate) Exists() bool { return !math.IsNaN(e.Mean) }

// Summarize estimates a figure from independent runs, by Student's t. It leaves
// out the runs for which the figure is NaN.
func Summarize[T any](runs []T, figure func(T) float64) Estimate {
	var n, mean, squares float64
	for _, run := range runs {
		if x := figure(run); !math.IsNaN(x) {
			n++
			delta := x - mean
			mean += delta / n
			squares += delta * (x - mean)
		}
	}
	switch n {
	case 0:
		return Estimate{math.NaN(), math.NaN()}
	case 1:
		return Estimate{mean, math.NaN()}
	}
	return Estimate{mean, student(int(n)-1) * math.Sqrt(squares/(n-1)/n)}
}

// student is the 97.5th percentile of Student's t.
func student(freedom int) float64 {
	if small := []float64{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262}; freedom <= len(small) {
		return small[freedom-1]
	}
	// The Cornish–Fisher series, good to three decimals from here.
	v := float64(freedom)
	return 1.959964 + 2.372272/v + 2.822499/(v*v) + 2.555850/(v*v*v)
}
