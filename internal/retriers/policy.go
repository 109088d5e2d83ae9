package retriers

import "github.com/ebbretry/ebb"

// WithOneAttempt is the policy for a call that is already a retry. Its sender, such as an SDK, has a retry loop of
// its own, and the two would multiply. An invalid policy stays as it is, so that it is still reported.
func WithOneAttempt(policy ebb.Policy) ebb.Policy {
	if policy.Validate() == nil {
		policy.Attempts = 1
		policy.Hedge, policy.HedgePercentile, policy.HedgeBudget = 0, 0, 0
	}
	return policy
}
