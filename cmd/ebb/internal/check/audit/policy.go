package audit

import "github.com/ebbretry/ebb"

// Policy is the retry behaviour of one route, method group or instance.
type Policy struct {
	Place
	Name   string `json:"name"`
	Format string `json:"format"`
	// Attempts includes the first. It is nil if the number is unlimited or not known.
	Attempts *int       `json:"attempts"`
	Policy   ebb.Policy `json:"policy"`
	// Settings are in the tool's own terms: a base of 100ms ±20% is 100ms here, and 120ms in Policy.
	Settings []Setting `json:"settings"`
	// Notes name what affects load and is not in Policy.
	Notes []string `json:"notes"`
	Fit   Fit      `json:"fit"`
	// SafeLoad is a share of capacity, or nil if the policy was not simulated.
	SafeLoad *float64 `json:"safe_load"`
	// Destinations are the hosts, clusters or gRPC methods that the policy is for, where the file says.
	Destinations []string `json:"-"`
	// Conditions are the failures that are retried, in the tool's words.
	Conditions []string `json:"-"`
	// TimeoutIsFinal is set if an attempt that times out is not retried.
	TimeoutIsFinal bool `json:"-"`
	// RepeatsWrites is set if a POST that the server may have acted on is sent again.
	RepeatsWrites bool `json:"-"`
	// Limit is nil if the policy makes no retries, or was not read from a file.
	Limit *LimitStatus `json:"-"`
}

// NoRetries returns the policy that makes one attempt.
func NoRetries() ebb.Policy { return ebb.Policy{Attempts: 1, Budget: ebb.NoBudget} }

// Setting is one value of a policy, and where it came from.
type Setting struct {
	Name   string `json:"name"` // a key of ebb's policy text, or SettingRetryOn
	Value  string `json:"value"`
	Origin Origin `json:"origin"`
}

// These settings are shown even for a policy that makes no retries.
const (
	SettingAttempts = "attempts"
	SettingRetryOn  = "retry_on"
)

// Origin says who chose a setting.
type Origin string

// These are the origins.
const (
	Stated  Origin = "stated"  // the file
	Default Origin = "default" // the tool
	Assumed Origin = "assumed" // ebb, because neither says
)

// Fit says how well an ebb policy can stand for the real one.
type Fit string

// These are the fits.
const (
	Close    Fit = "close"
	Gentler  Fit = "gentler"  // it retries less than the real one may
	Harsher  Fit = "harsher"  // it retries more
	Rough    Fit = "rough"    // it differs both ways
	Unfitted Fit = "unfitted" // it is too different to simulate
)

// And returns the fit of a policy that differs from the real one both as f says and as other does.
func (f Fit) And(other Fit) Fit {
	switch {
	case f == "" || f == Close || other == Unfitted:
		return other
	case f != other && f != Unfitted:
		return Rough
	}
	return f
}

// MayFlatter reports whether the real policy can retry more than the one simulated, and so have a lower safe load.
func (f Fit) MayFlatter() bool { return f == Gentler || f == Rough }
