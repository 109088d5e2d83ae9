package channel

// FairnessWindow is the length of a window of Result.ShortFairness, in frames for each station.
const FairnessWindow = 5

// wins follows who delivers the frames.
type wins struct {
	by              []tally
	last            int32
	streak, longest int64
	inWindow        int
	windows         int
	windowSum       float64
}

type tally struct {
	total, inWindow int32
}

// add counts a frame that a station delivered, and scores the window if that frame fills it.
func (w *wins) add(id int32) {
	if id != w.last {
		w.last, w.streak = id, 0
	}
	w.streak++
	w.longest = max(w.longest, w.streak)
	w.by[id].total++
	w.by[id].inWindow++
	w.inWindow++
	if w.inWindow < FairnessWindow*len(w.by) {
		return
	}
	var squares float64
	for i := range w.by {
		x := float64(w.by[i].inWindow)
		squares += x * x
		w.by[i].inWindow = 0
	}
	w.windowSum += w.jain(float64(w.inWindow), squares)
	w.windows++
	w.inWindow = 0
}

func (w *wins) fairness() float64 {
	var sum, squares float64
	for _, t := range w.by {
		x := float64(t.total)
		sum, squares = sum+x, squares+x*x
	}
	return w.jain(sum, squares)
}

// jain is Jain's index of the stations' counts, given their sum and the sum of their squares.
func (w *wins) jain(sum, squares float64) float64 { return sum * sum / (float64(len(w.by)) * squares) }
