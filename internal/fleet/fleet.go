// Package fleet holds the interfaces between a Retrier and the store through which it shares its guards.
package fleet

import "github.com/ebbretry/ebb/internal/core"

// Store keeps a core.Ledger for each set of guards.
type Store interface {
	// Join returns at once. Until the link is left, member is told what concerns the set.
	Join(set string, member Member) Link
}

// Link is one member's way to its ledger.
type Link interface {
	// Exchange makes an entry. It must return soon, whatever has become of the store.
	Exchange(core.Entry) (core.Balance, error)
	Leave()
}

// Member is a Retrier as its store sees it. The store must hold no lock of its own when it calls one.
type Member interface {
	Hear(core.Notice)
	// Disconnect says that notices no longer arrive, and Reconnect that they do again.
	Disconnect(error)
	Reconnect()
	// Flush waits until what the member has to tell has been sent, or has failed to be.
	Flush()
}
