package ebb

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/keyid"
)

// Limit is one guard that is holding calls or their retries back, and what it has seen.
// It holds no secret, so it may go to a log, a metric or a debug page.
type Limit struct {
	// Name is the Retrier's, which for HTTP is the host.
	Name string
	// Key is the [KeyID] of an adapter's Key, or "" for the calls that have none.
	Key string
	// Route is the kind of request whose retries the budget holds back, such as "GET /orders/*".
	// It is "" for calls that have no route, and for the other guards, which do not tell routes apart.
	Route string
	// Guard is ReasonBudget, ReasonInflight, ReasonBreaker, ReasonThrottle or ReasonQuota.
	Guard Reason
	// Why says what the guard has seen, in words for a person.
	Why string
	// Failed is how many calls the budget has seen fail in a row, and FailingFor is the time since the first of them.
	Failed     int
	FailingFor time.Duration
	// State is that of all the guards of this Name and Key.
	State State
}

// Limits returns a snapshot of the guards that are limiting now. It is empty when all is well.
func (r *Retrier) Limits() []Limit {
	f := r.load()
	if f.err != nil {
		return nil
	}
	c := f.client
	c.lock()
	defer c.unlock()
	now := c.now()
	found := c.guards.Limits(c.rules, now)
	if len(found) == 0 {
		return nil
	}

	state := c.state(now)
	limits := make([]Limit, len(found))
	for i, l := range found {
		limits[i] = Limit{
			Name:       r.Name,
			Route:      l.Route,
			Guard:      Reason(l.Guard),
			Why:        l.Why,
			Failed:     l.Failed,
			FailingFor: l.FailingFor,
			State:      state,
		}
	}
	return limits
}

// String is one line, such as "api.example.com GET /orders/*: the last 90 calls failed, so …".
func (l Limit) String() string {
	subject := strings.TrimSpace(l.Name + " " + l.Route)
	if l.Key != "" {
		subject += fmt.Sprintf(" (key %s)", l.Key)
	}
	if subject == "" {
		return l.Why
	}
	return subject + ": " + l.Why
}

// LogValue leaves the State out of a log, since Why has the part of it that matters.
func (l Limit) LogValue() slog.Value {
	return slog.GroupValue(
		slog.String("name", l.Name),
		slog.String("key", l.Key),
		slog.String("route", l.Route),
		slog.String("guard", l.Guard.String()),
		slog.String("why", l.Why),
	)
}

// KeyID is the short text by which a [Limit] names a key, which may be a secret.
// It is different in each process, so a log that has it cannot be used to test guesses.
func KeyID(key string) string { return keyid.Of(key).String() }
