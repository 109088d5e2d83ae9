package service

// pool is one instance's connections for one call. Attempts wait for them in order.
type pool struct {
	inUse   int
	waiters deque[request]
}

// takeConnection reports whether the attempt has one. If not, it waits for one.
func (m *model) takeConnection(r *route, c *call, req request) bool {
	p := &r.pools[c.instance]
	if p.inUse < r.Pool && p.waiters.size == 0 {
		p.inUse++
		return true
	}
	for p.waiters.size > 0 && !m.waiting(p.waiters.at(0).ticket) {
		p.waiters.popFront()
	}
	p.waiters.push(req)
	r.waiting++
	c.replica, c.sent = anyReplica, false
	return false
}

func (m *model) leavePool(r *route, c *call) {
	if !c.sent {
		r.waiting--
		return
	}
	p := &r.pools[c.instance]
	if p.inUse--; p.waiters.size > 0 {
		// By an event, since a line of waiters that are each refused at once would otherwise recurse.
		m.schedule(m.now, connectionFree, r.id, c.instance)
	}
}

func (m *model) sendWaiting(r *route, instance int32) {
	for p := &r.pools[instance]; p.inUse < r.Pool && p.waiters.size > 0; {
		if req := p.waiters.popFront(); m.waiting(req.ticket) && m.now < req.deadline {
			p.inUse++
			r.waiting--
			m.send(r, m.calls.get(req.call), req)
		}
	}
}
