package core

import "cmp"

func prepareInflight(s *Settings) *InvalidError {
	err := cmp.Or(
		checkNumber("inflight", s.Inflight),
		checkNumber("inflight.share", s.InflightShare),
	)
	switch {
	case err != nil:
		return err
	case s.Inflight == 0 && s.InflightShare != 0:
		return invalid("inflight", "inflight.share needs a least limit; add inflight=3")
	case s.InflightShare > 1:
		return invalid("inflight.share", "inflight.share is %.10g%%, and must be at most 100%%", s.InflightShare*100)
	}
	return nil
}

// inflight limits how many calls may be retrying at once. With Rules.InflightShare the limit grows with the attempts
// in flight, as Envoy's retry budget does.
type inflight struct {
	retrying int // calls past their first attempt, which are counted even with no limit
	attempts int // in flight, which are counted only under Rules.InflightShare
}

// join reports whether the call may be among those that are retrying. It keeps its place until it ends.
func (f *inflight) join(r *Rules, c *Call) bool {
	if c.retrying {
		return true
	}
	if f.isFull(r) && !c.first {
		return false
	}
	f.retrying++
	c.retrying = true
	return true
}

// leave gives up the call's place, if it has one.
func (f *inflight) leave(c *Call) {
	if c.retrying {
		f.retrying--
		c.retrying = false
	}
}

func (f *inflight) isFull(r *Rules) bool {
	if r.Inflight == 0 {
		return false
	}
	return f.retrying >= max(r.Inflight, int(r.InflightShare*float64(f.attempts)+slack))
}

func (f *inflight) start(r *Rules) {
	if r.InflightShare > 0 {
		f.attempts++
	}
}

func (f *inflight) finish(r *Rules) {
	if r.InflightShare > 0 {
		f.attempts--
	}
}
