package probe

import (
	"fmt"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/probe/fit"
)

// Result is what was seen of the command's first call.
type Result struct {
	Runs   int    // how often the command was run
	Method string // the call's HTTP method, or "gRPC"
	Calls  int    // how many calls the command makes when none fails

	// Faults lists those that were tried, in order. RetriesOn has an entry for each.
	Faults    []Fault
	RetriesOn map[Fault]*bool

	// Fault is the one on which the attempts and waits were measured.
	Fault    Fault
	Attempts *int
	// MostAttempts is the most that one call was seen to make. Endless is set if it had still not given up.
	MostAttempts int
	Endless      bool
	// Gaps has the gaps of each run, and Layers the retry loops that explain them, the outermost first.
	Gaps   [][]time.Duration
	Layers []fit.Layer
	// FewRuns is set if time ran out before the fit was good, and Disturbed if the machine was too busy for a good fit.
	FewRuns, Disturbed bool
	// Noise is how much a busy machine may have added to each wait.
	Noise time.Duration

	// Timeout limits one attempt, and Within the whole call.
	Timeout, Within *time.Duration
	// Hedge is how long an attempt goes unanswered before a second is raced with it.
	Hedge           *time.Duration
	HeedsRetryAfter *bool
	Post            *Post
	Guard           *Guard

	NotMeasured map[string]string // why, by the name of the setting or fault
	Notes       []string
}

// unmeasured records why a setting or a fault could not be measured.
func (p *prober) unmeasured(name, why string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.result.NotMeasured[name] = fmt.Sprintf(why, args...)
}

// measured takes back what unmeasured said.
func (p *prober) measured(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.result.NotMeasured, name)
}

// note adds a sentence for the user to the result.
func (p *prober) note(text string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.result.Notes = append(p.result.Notes, fmt.Sprintf(text, args...))
}

// Reasons that several steps share.
const (
	noTime    = "the time limit came first"
	noRetries = "no retry was seen"
	hedged    = "a slow attempt is hedged"
	lookAlike = "the command's calls look alike; give each its own path or query"
)

// known returns a value in the form that a Result has for one that was measured.
func known[T any](value T) *T { return &value }
