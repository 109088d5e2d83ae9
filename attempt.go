package ebb

import "context"

// Attempt is the number of the attempt that ctx was made for, starting at 1.
// Under nested calls it is the innermost one's, and outside any it is 1.
func Attempt(ctx context.Context) int {
	if a, ok := ctx.Value(attemptKey{}).(*attemptContext); ok {
		return a.number
	}
	return 1
}

type attemptKey struct{}

// attemptContext is a context that carries an attempt's number.
type attemptContext struct {
	context.Context
	number int
}

func (a *attemptContext) Value(key any) any {
	if key == (attemptKey{}) {
		return a
	}
	return a.Context.Value(key)
}

// Context is the call's context, carrying the number of the present attempt for [Attempt].
func (c *Call) Context() context.Context {
	number := c.Attempt()
	if number == 1 && Attempt(c.ctx) == 1 {
		return c.ctx
	}
	// One allocation serves two retries. None is reused, since fn may keep its context.
	if len(c.contexts) == 0 {
		c.contexts = make([]attemptContext, 2)
	}
	a := &c.contexts[0]
	c.contexts = c.contexts[1:]
	*a = attemptContext{c.ctx, number}
	return a
}
