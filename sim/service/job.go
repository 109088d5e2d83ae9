package service

import (
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// job is a client's call, or a worker's handling of one request. It makes its owner's calls, step by step.
type job struct {
	began, deadline time.Duration
	step            *step  // the next to start
	request         ticket // that a worker will answer
	id              int32
	owner           int32      // client or server
	instance        int32      // or replica
	repeats         int32      // still to be made of step's call
	pending         int32      // calls in progress
	failure         ebb.Reason // of the first call that failed and was not optional
	timedOut        bool       // that call ran out of time
	exhausted       bool       // a call has used up its retries
	isClient        bool
}

// step is a parallel group, or one call with its repeats.
type step struct {
	routes []*route
	atOnce bool
	next   *step
}

// plan makes the routes of one client or service, and returns its first step.
func (m *model) plan(from caller, calls []Call, index map[string]int) (first *step) {
	link := &first
	for group := range inSteps(calls) {
		st := &step{atOnce: group[0].Parallel != 0}
		for _, c := range group {
			st.routes = append(st.routes, m.addRoute(from, c, m.servers[index[c.Service]]))
		}
		*link, link = st, &st.next
	}
	return first
}

func (m *model) newJob(owner, instance int32, first *step) *job {
	id := m.jobs.acquire()
	j := m.jobs.get(id)
	*j = job{}
	j.id, j.owner, j.instance, j.step, j.began, j.deadline = id, owner, instance, first, m.now, core.Never
	return j
}

func (m *model) beginClientJob(id, instance int32) {
	c := m.clients[id]
	j := m.newJob(id, instance, c.firstStep)
	j.isClient = true
	if c.Deadline > 0 {
		j.deadline = m.now + c.Deadline
	}
	m.open++
	c.tally.begin(m.now)
	m.advance(j)
}

// advance starts the job's steps until one must be waited for, or the job is done.
func (m *model) advance(j *job) {
	for j.failure == 0 && j.step != nil {
		j.pending++ // so that a call that ends at once does not advance the job too
		m.startStep(j)
		if j.pending--; j.pending > 0 {
			return
		}
	}
	if j.isClient {
		m.endClientJob(j)
	} else {
		sv := m.servers[j.owner]
		m.endServerJob(sv, j, sv.replyFor(j, m.now))
	}
}

func (m *model) startStep(j *job) {
	st := j.step
	if st.atOnce {
		for _, r := range st.routes {
			for range m.timesToCall(r) {
				m.beginCall(j, r)
			}
		}
		j.step = st.next
		return
	}
	r := st.routes[0]
	if j.repeats == 0 {
		j.repeats = m.timesToCall(r)
	}
	if j.repeats <= 1 {
		j.step = st.next
	}
	if j.repeats > 0 {
		j.repeats--
		m.beginCall(j, r)
	}
}

func (m *model) timesToCall(r *route) int32 {
	if r.Share < 1 && m.skips(r) {
		return 0
	}
	return int32(r.Times)
}

func (m *model) skips(r *route) bool {
	m.effort.requests++
	return m.choiceRandom.Float64() >= r.Share
}

func (m *model) endClientJob(j *job) {
	m.open--
	m.effort.atLastEnding = m.effort.requests
	reason := j.failure
	if reason == 0 {
		reason = ebb.ReasonSuccess
	}
	c := m.clients[j.owner]
	m.tally.end(c.tally, j.began, m.now, reason)
	if c.Users > 0 {
		m.scheduleClientCall(c.after(m.now), userReady, j.owner, j.instance)
	}
	m.jobs.release(j.id)
}

func (m *model) endServerJob(sv *server, j *job, reply wire.Reply) {
	replica, request := j.instance, j.request
	reply.Final = j.exhausted && reply.Status != wire.OK && sv.spec.Gate != nil
	m.jobs.release(j.id)
	m.exitGate(sv, request, reply.Status)
	m.freeWorker(sv, replica)
	m.answer(request, reply)
}

// wanted reports whether everyone from the job's caller up to the client is still waiting.
func (m *model) wanted(j *job) bool {
	for !j.isClient {
		if !m.waiting(j.request) {
			return false
		}
		j = m.jobs.get(m.calls.get(j.request.call).job)
	}
	return true
}
