package service

// pool is one instance's connections to a service. Attempts wait for them in order, inside their own timeouts.
type pool struct {
	inUse   int
	waiters deque[request]
}

// takeConnection reports whether the attempt got a connection at once. If not, it now waits for one.
func (m *model) takeConnection(e *edge, c *call, req request) bool {
	p := &e.pools[c.instance]
	if p.inUse < e.Pool && p.waiters.size == 0 {
		p.inUse++
		return true
	}
	// Waiters that have given up are dropped here too, or they would pile up behind a connection that hangs.
	for p.waiters.size > 0 && !m.isOpen(p.waiters.at(0).attemptID) {
		p.waiters.popFront()
	}
	p.waiters.push(req)
	e.awaitingPool++
	c.replica, c.sent = anyReplica, false
	return false
}

// leavePool gives back the connection of an attempt that has closed, or ends its wait for one.
func (m *model) leavePool(e *edge, c *call) {
	if !c.sent {
		e.awaitingPool--
		return
	}
	p := &e.pools[c.instance]
	p.inUse--
	if p.waiters.size > 0 {
		// Sending the next one from here would recurse through a whole queue of waiters that are each refused at once.
		m.schedule(m.now, connectionFree, e.id, c.instance)
	}
}

// sendFromPool gives the instance's free connections to the attempts that have waited longest.
func (m *model) sendFromPool(e *edge, instance int32) {
	p := &e.pools[instance]
	for p.inUse < e.Pool && p.waiters.size > 0 {
		req := p.waiters.popFront()
		if m.isOpen(req.attemptID) && m.now < req.deadline {
			p.inUse++
			c := m.calls.get(req.call)
			own := m.edges[c.edge] // which may be another edge that shares the pool
			own.awaitingPool--
			m.send(own, c, req)
		}
	}
}
