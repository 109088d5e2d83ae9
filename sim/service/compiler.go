package service

import (
	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
)

// compiler turns the policies of a scenario's calls into rules. It remembers the last one, since in a large
// scenario most calls have the policy of the call before. The zero value is ready to use.
type compiler struct {
	policy ebb.Policy
	rules  *core.Rules
}

// rulesOf returns nil for a policy that is not valid.
func (c *compiler) rulesOf(policy ebb.Policy) *core.Rules {
	if c.rules == nil || policy != c.policy {
		c.policy = policy
		c.rules, _ = core.Compile(policy)
	}
	return c.rules
}
