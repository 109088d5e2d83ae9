package report

// Strip is a run of slots, each one of SlotSuccess, SlotCollision and SlotIdle.
type Strip struct {
	Name  string `json:"name"`
	Slots string `json:"slots"`
}

// What a slot of a Strip holds.
const (
	SlotSuccess   = '#'
	SlotCollision = 'x'
	SlotIdle      = '.'
)

// Chart is some series over one axis.
type Chart struct {
	Title          string
	Caveat         string // what the picture would otherwise hide, for a page to put under the title
	XLabel, YLabel string
	X              []float64 // ascending
	Series         []Series
	Bands          []Band
	Group          string // charts of one group are small, and share their axes on a page
	PageOnly       bool   // left out of the terminal
}

// Series has one Y for each X of its chart. NaN is a point that it does not have.
type Series struct {
	Name  string
	Y     []float64
	CI95  []float64 // optional
	Style Style
}

// Style is how a series is drawn.
type Style string

// The styles.
const (
	Line      Style = "line"
	Points    Style = "points"    // measurements, joined
	Bars      Style = "bars"      // stacked on the chart's earlier Bars
	Reference Style = "reference" // theory or a limit
)

// Band is a shaded range of the X axis, such as an outage.
type Band struct {
	Label string  `json:"label"`
	From  float64 `json:"from"`
	To    float64 `json:"to"`
}
