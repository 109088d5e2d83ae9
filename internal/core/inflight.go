package core

import "time"

var inflightDefinition = definition{
	reason:    StopInflight,
	ending:    ending{"inflight", "too many calls are retrying (raise inflight, or set inflight=off)"},
	prepare:   func(s *Settings) *InvalidError { return checkNumber("inflight", s.Inflight) },
	needs:     func(s *Settings) (needs, bool) { return 0, s.Inflight > 0 },
	positions: clearOrLimiting,
	calm:      calm,
	resident:  func(g *Guards) gauge { return &g.retrying },
}

// inflight counts the calls that are retrying, whether or not there is a limit.
type inflight int32

// join reports whether the call may be among them. It keeps its place until it ends.
func (n *inflight) join(r *Rules, c *Call) bool {
	if c.flags&retrying != 0 {
		return true
	}
	if n.full(r) && c.flags&firstCall == 0 {
		return false
	}
	*n++
	c.flags |= retrying
	return true
}

func (n *inflight) leave(c *Call) {
	if c.flags&retrying != 0 {
		*n--
	}
}

func (n *inflight) full(r *Rules) bool { return r.Inflight > 0 && int(*n) >= r.Inflight }

func (n *inflight) position(r *Rules) uint8 { return limitingIf(n.full(r)) }

func (n *inflight) describe(_ *Rules, _ time.Duration, s State) State {
	s.Retrying = int(*n)
	return s
}
