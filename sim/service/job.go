package service

import (
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim/internal/wire"
)

// job is one piece of a client's load, or a worker's handling of one request. It makes its owner's calls, stage by
// stage, and stops at the first that fails. A [Result] counts each job of a client as one of that client's calls.
type job struct {
	began, deadline time.Duration
	nextStage       *stage
	route           *route    // of the request; nil for a client's job
	answers         attemptID // the attempt that a worker's job will reply to
	gated           int32     // as in its request
	id              int32
	owner           int32      // the number of the client or the server
	instance        int32      // of the client, or the replica of the server
	repeats         int32      // how many more times the edge of nextStage is to be called
	openCalls       int32      // that it is waiting for
	failure         ebb.Reason // of the first call that failed and was not optional
	timedOut        bool       // that call ran out of time
	exhausted       bool       // some call has used up its retries
	isClient        bool
}

func (m *model) newJob(owner, instance int32, first *stage) *job {
	id := m.jobs.acquire()
	j := m.jobs.get(id)
	// Clearing the record and then filling it in is quicker than copying a literal into it.
	*j = job{}
	j.id, j.owner, j.instance = id, owner, instance
	j.began, j.deadline = m.now, core.Never
	j.nextStage = first
	return j
}

func (m *model) beginClientJob(client, instance int32) {
	c := m.clients[client]
	j := m.newJob(client, instance, c.firstStage)
	j.isClient = true
	if c.Deadline > 0 {
		j.deadline = m.now + c.Deadline
	}
	m.openClientJobs++
	c.tally.begin(m.now)
	m.advance(j)
}

// advance starts the job's stages until one must be waited for, or the job is done.
func (m *model) advance(j *job) {
	for j.failure == 0 && j.nextStage != nil {
		// The extra count keeps a call that ends at once from advancing the job too.
		j.openCalls++
		m.startStage(j)
		j.openCalls--
		if j.openCalls > 0 {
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

// startStage begins all the calls of a parallel stage, or the next call of any other.
func (m *model) startStage(j *job) {
	st := j.nextStage
	if st.parallel {
		for _, e := range st.edges {
			for range m.timesToCall(e) {
				m.beginCall(j, e)
			}
		}
		j.nextStage = st.next
		return
	}
	e := st.edges[0]
	if j.repeats == 0 {
		j.repeats = m.timesToCall(e)
	}
	if j.repeats <= 1 {
		j.nextStage = st.next
	}
	if j.repeats > 0 {
		j.repeats--
		m.beginCall(j, e)
	}
}

// timesToCall is how many calls one job makes on the edge.
func (m *model) timesToCall(e *edge) int32 {
	if e.Share < 1 && m.outsideShare(e) {
		return 0
	}
	return int32(e.Times)
}

// outsideShare draws whether a job is among those that do without the edge.
func (m *model) outsideShare(e *edge) bool {
	m.effort.requests++
	return m.choiceRandom.Float64() >= e.Share
}

// endClientJob scores the job. If it was a user's, that user thinks and then begins another.
func (m *model) endClientJob(j *job) {
	m.openClientJobs--
	m.effort.atLastClientEnd = m.effort.requests
	reason := j.failure
	if reason == 0 {
		reason = ebb.ReasonSuccess
	}
	c := m.clients[j.owner]
	m.tally.end(c.tally, j.began, m.now, reason)
	if c.Users > 0 {
		m.scheduleClientJob(c.after(m.now), userReady, j.owner, j.instance)
	}
	m.jobs.release(j.id)
}

// endServerJob frees the job's worker, if it has one, and sends the reply.
func (m *model) endServerJob(sv *server, j *job, reply wire.Reply) {
	replica, attempt, hasWorker := j.instance, j.answers, !j.route.bypass
	// A gate tells the caller not to repeat a failure whose retries have been spent further down.
	reply.Final = j.exhausted && reply.Status != wire.OK && sv.spec.Gate != nil
	m.exitGate(sv, j.gated, reply.Status)
	m.jobs.release(j.id)
	if hasWorker {
		m.freeWorker(sv, replica)
	}
	m.answer(attempt, reply)
}

// isWanted reports whether everyone from the job's caller up to the client is still waiting.
func (m *model) isWanted(j *job) bool {
	for !j.isClient {
		if !m.isOpen(j.answers) {
			return false
		}
		j = m.calls.get(j.answers.call).job
	}
	return true
}
