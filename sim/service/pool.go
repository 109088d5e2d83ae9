package service

// pool is one instance's connections for one call. Attempts wait for them in order.
type pool struct {
	inUse   int
	waiters deque[ticket]
}

// takeConnection reports whether the attempt has one. If not, it waits for one.
func (m *model) takeConnection(c *call) bool {
	p := &c.route.pools[c.job.instance]
	if p.inUse < c.route.Pool && p.waiters.size == 0 {
		p.inUse++
		return true
	}
	for p.waiters.size > 0 && m.waiting(*p.waiters.at(0)) == nil {
		p.waiters.popFront()
	}
	p.waiters.push(c.ticket())
	c.route.waiting++
	return false
}

func (m *model) leavePool(c *call) {
	if !c.attempt.sent {
		c.route.waiting--
		return
	}
	p := &c.route.pools[c.job.instance]
	if p.inUse--; p.waiters.size > 0 {
		// By an event, since a line of waiters that are each refused at once would otherwise recurse.
		m.schedule(m.now, connectionFree, c.route.id, c.job.instance)
	}
}

func (m *model) sendWaiting(r *route, instance int32) {
	for p := &r.pools[instance]; p.inUse < r.Pool && p.waiters.size > 0; {
		if c := m.waiting(p.waiters.popFront()); c != nil && m.now < c.attempt.expires {
			p.inUse++
			r.waiting--
			m.send(c)
		}
	}
}
