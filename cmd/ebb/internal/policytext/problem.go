// Package policytext helps the commands that read a policy from text.
package policytext

import "github.com/ebbretry/ebb"

// Problem is what is wrong, for a message that has already named the policy or its flag.
func Problem(err error) error {
	if invalid, ok := err.(*ebb.PolicyError); ok { //nolint:errorlint // an error around it has more to say
		return invalid.Err
	}
	return err
}
