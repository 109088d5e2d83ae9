package audit

import "github.com/ebbretry/ebb"

// A limit is anything that bounds retries across calls: a budget, a throttle, a breaker or a cap on retries at once.

// LooseLimit is the number of retries at once, or each second, from which a limit changes nothing in the standard
// scenario: that many from each of its ten clients fill the service. A simulation has the last word.
const LooseLimit = 30

// DeclaredLimit is a limit that is set apart from the routes that it governs: on an Envoy cluster, a DestinationRule
// or an XBackendTrafficPolicy.
type DeclaredLimit struct {
	Place
	Name    string `json:"name"`
	Format  string `json:"format"`
	Summary string `json:"summary"`
}

// LimitStatus is what the files say of one policy's limit. A simulation may overrule it.
type LimitStatus struct {
	// Effective is set if the files show a limit that is tight enough to change something.
	Effective bool
	// Finding is the no-limit finding to report if the limit is not effective.
	Finding Finding
	// Remedies lists the changes that the tool allows to a policy, the loosest first. It may be nil.
	Remedies func(ebb.Policy) []Remedy
}

// A Remedy is a change to the configuration that may raise a policy's safe load.
type Remedy struct {
	Policy ebb.Policy // the policy after the change
	Paste  string     // the lines that make the change
	// LastResort is set if the change gives up so much that it is offered only to meet a required safe load.
	LastResort bool
}
