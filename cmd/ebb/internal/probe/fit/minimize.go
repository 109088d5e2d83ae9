package fit

import (
	"cmp"
	"slices"
)

// minimize returns a point near the origin at which cost is least. It uses Nelder and Mead's method, which needs no
// slope: the worst corner of a simplex is moved through the middle of the others, again and again.
func minimize(cost func([]float64) float64, dimensions int, step float64) []float64 {
	const closeEnough, stepsPerDimension = 0.02, 50
	type vertex struct {
		point []float64
		cost  float64
	}
	simplex := make([]vertex, dimensions+1)
	for i := range simplex {
		point := make([]float64, dimensions)
		if i > 0 {
			point[i-1] = step
		}
		simplex[i] = vertex{point, cost(point)}
	}
	// along returns the point that lies a share of the way from one point to another.
	along := func(from, to []float64, share float64) vertex {
		point := make([]float64, dimensions)
		for i := range point {
			point[i] = from[i] + share*(to[i]-from[i])
		}
		return vertex{point, cost(point)}
	}
	byCost := func(a, b vertex) int { return cmp.Compare(a.cost, b.cost) }
	for range stepsPerDimension * dimensions {
		slices.SortFunc(simplex, byCost)
		best, worst := simplex[0], &simplex[dimensions]
		if worst.cost-best.cost < closeEnough {
			break
		}
		centre := make([]float64, dimensions)
		for _, v := range simplex[:dimensions] {
			for i, x := range v.point {
				centre[i] += x / float64(dimensions)
			}
		}
		if reflected := along(centre, worst.point, -1); reflected.cost < best.cost {
			*worst = slices.MinFunc([]vertex{reflected, along(centre, worst.point, -2)}, byCost)
		} else if reflected.cost < simplex[dimensions-1].cost {
			*worst = reflected
		} else if contracted := along(centre, worst.point, 0.5); contracted.cost < worst.cost {
			*worst = contracted
		} else {
			for i := 1; i <= dimensions; i++ {
				simplex[i] = along(best.point, simplex[i].point, 0.5)
			}
		}
	}
	return slices.MinFunc(simplex, byCost).point
}
