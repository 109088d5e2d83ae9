package gate

import "time"

// backlog describes the time since a request last found room at once.
type backlog struct {
	standing          bool
	since             time.Duration
	arrived, admitted int
}

const (
	// Arrivals are too many at this multiple of the usual, if the handler does not serve them.
	surgeFactor = 1.3
	// Chance seldom leaves more than this behind, besides a few turns of the limit, and what arrives during a hold-up.
	chanceBacklog = 500
	chanceTurns   = 4
	// A backlog may be a burst until it has stood for this long, and would take as long to serve.
	longestBurst = time.Second
)

func (b *backlog) add(now time.Duration) {
	if !b.standing {
		*b = backlog{standing: true, since: now}
	}
	b.arrived++
}

func (b *backlog) outlastsBurst(now time.Duration) bool {
	stood := now - b.since
	return stood > longestBurst &&
		float64(b.arrived-b.admitted)*float64(stood) > float64(b.admitted)*float64(longestBurst)
}

// showsOverload reports whether waiting longer would be of no use.
func (b *backlog) showsOverload(c *control, now time.Duration) bool {
	expected := max(float64(b.admitted), surgeFactor*c.usualRate()*float64(now-b.since))
	return !c.phase.onTrial() && clearlyAbove(float64(b.arrived), expected+float64(c.limit)) ||
		float64(b.arrived-b.admitted) > chanceBacklog+chanceTurns*float64(c.limit)+c.usualRate()*c.holdUp()
}

// clearlyAbove reports whether a count is four standard deviations above what was expected.
func clearlyAbove(count, expected float64) bool {
	return count > expected && (count-expected)*(count-expected) > 16*count
}
