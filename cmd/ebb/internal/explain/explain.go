// Package explain is ebb explain, which describes a policy: its waits, its totals and its guards.
//
// [Text] works out an [Explanation] of what the policy does to a call whose attempts all fail. The waits come from the
// production code: by formula where there is one, and otherwise as the mean of many seeded draws (waits.go). The
// command prints that, and the lab shows it. With --as, package export writes the policy for another tool instead.
package explain

import (
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/policytext"
	"github.com/ebbretry/ebb/internal/comments"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/preset"
)

// Explanation is what a policy does to a call whose attempts all fail.
type Explanation struct {
	Policy   string `json:"policy"`   // only what differs from the default
	Resolved string `json:"resolved"` // with every default filled in
	Go       string `json:"go"`
	Attempts *int   `json:"attempts"` // null if unlimited
	// Retries has the first waits, and More says whether others follow.
	Retries []Retry `json:"retries"`
	More    bool    `json:"more"`
	// ExpectedWait and WorstWait add up the waits. They are null if the waits have no bound.
	ExpectedWait *Seconds `json:"expected_wait_s"`
	WorstWait    *Seconds `json:"worst_wait_s"`
	// WorstCall adds the attempts' own time, and the retry budget's delay. It is null if nothing bounds the attempts,
	// or their turns at a send rate. A server that names a time to come back can make a call longer.
	WorstCall *Seconds `json:"worst_call_s"`
	Words     []string `json:"words"`
	Source    string   `json:"source,omitempty"`
	Notes     []string `json:"notes,omitempty"`
}

// Retry is the wait before one retry.
type Retry struct {
	Number   int     `json:"retry"`
	Shortest Seconds `json:"min_s"`
	Mean     Seconds `json:"mean_s"`
	Longest  Seconds `json:"max_s"`
}

// Text explains a policy given as text.
func Text(text string) (*Explanation, error) {
	policy, err := ebb.ParsePolicy(text)
	if err != nil {
		return nil, err
	}
	rules, err := core.Compile(policy)
	if err != nil {
		return nil, err
	}
	e := &Explanation{
		Policy: policy.String(), Resolved: policytext.Resolved(rules), Go: GoLiteral(policy),
		Words: words(rules), Retries: []Retry{},
	}
	if rules.Attempts != core.Unlimited {
		e.Attempts = &rules.Attempts
	}
	e.tabulate(rules)
	e.total(rules)
	if p, ok := preset.Find(firstWord(text)); ok {
		e.Source, e.Notes = p.Source, p.Notes
	}
	return e, nil
}

// firstWord returns the word of a policy's text that may name a preset, in lower case, or "".
func firstWord(text string) string {
	text = strings.NewReplacer(",", " ", "\ufeff", "").Replace(comments.Strip(text))
	words := strings.Fields(text)
	if len(words) == 0 {
		return ""
	}
	return strings.ToLower(words[0])
}
