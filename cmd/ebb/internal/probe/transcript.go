package probe

import (
	"time"
)

// A request is what is kept of an HTTP request. Its path, body and headers may be secret, so they are only hashes.
type request struct {
	method string
	path   uint64
	whole  uint64 // covers the path, the query and the body
	key    uint64 // its idempotency key, or 0
	grpc   bool
}

// An attempt is one request of the call that is probed. Its times count from the start of the command.
type attempt struct {
	request
	start, end time.Duration
	failed     bool
	abandoned  bool  // the client hung up before it had an answer
	processes  []int // the command's, if the script lists them
}

// duration is how long the attempt went unanswered.
func (a attempt) duration() time.Duration { return a.end - a.start }

// A transcript is what one run showed.
type transcript struct {
	attempts  []attempt
	requests  int           // how many came, of any call
	connected bool          // a connection came, even if no whole request did
	ended     bool          // the command ended by itself
	status    int           // its exit status
	orphans   bool          // it left processes running
	closed    time.Duration // how long connections were in fact refused
}

// gaps are the times from each failure to the next attempt.
func (t transcript) gaps() (gaps []time.Duration) {
	for i := 1; i < len(t.attempts); i++ {
		gaps = append(gaps, max(0, t.attempts[i].start-t.attempts[i-1].end))
	}
	return gaps
}

// gaveUp reports whether the command ended by itself after a failure.
func (t transcript) gaveUp() bool {
	return t.ended && len(t.attempts) > 0 && t.attempts[len(t.attempts)-1].failed
}

// whyCutShort says why a run did not reach its own end.
func (t transcript) whyCutShort() string {
	if t.orphans && !t.ended {
		return "the command ended before a process that it started"
	}
	return noTime
}

// overlapped reports whether the second attempt began while the first was still open.
func (t transcript) overlapped() bool {
	return len(t.attempts) > 1 && t.attempts[1].start < t.attempts[0].end
}

// span is the time from the start of the first attempt to the start and the end of the last.
func (t transcript) span() (toStart, toEnd time.Duration) {
	if len(t.attempts) == 0 {
		return 0, 0
	}
	first, last := t.attempts[0], t.attempts[len(t.attempts)-1]
	return last.start - first.start, last.end - first.start
}
