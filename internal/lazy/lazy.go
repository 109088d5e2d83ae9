// Package lazy puts off work that would slow the start of every program that imports its caller.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles the expression when it is first needed.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
