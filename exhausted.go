package ebb

// exhaustionKey finds, in a call's context, the handler that the call is made for.
type exhaustionKey struct{}

// An exhaustionListener is told when a call has failed in a way that more retries would not mend.
type exhaustionListener interface{ retriesExhausted() }

// tellHandler is for a call that has just ended without success.
func (c *Call) tellHandler(reason Reason) {
	if reason == ReasonCanceled || reason == ReasonPermanent {
		return
	}
	if listener, ok := c.ctx.Value(exhaustionKey{}).(exhaustionListener); ok {
		listener.retriesExhausted()
	}
}
