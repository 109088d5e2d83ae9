package ebbsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"io"
	"net"

	"github.com/ebbretry/ebb"
)

// Classify is a hook for [ebb.Retrier.Classify], where each call makes one
// statement. It retries only what is known to have had no effect:
//
//	no rows, a violated constraint, bad SQL    ClassAnswered
//	a serialization failure, deadlock or lock  ClassNotReady
//	no connection could be made                ClassRefused
//	too many connections                       ClassTransient
//	a connection lost, or a timeout            ClassInDoubt, unless marked [Idempotent]
//	any other error                            ClassPermanent
func Classify(err error) ebb.Class {
	if err == nil {
		return ebb.ClassSuccess
	}
	return classes[diagnose(err)]
}

// Idempotent marks err as coming from a statement that is safe to run twice, such
// as a SELECT, so that [Classify] retries a lost connection or a timeout too.
// The mark survives wrapping. Idempotent(nil) is nil.
func Idempotent(err error) error {
	if err == nil {
		return nil
	}
	return &idempotent{err}
}

type idempotent struct{ error }

func (e *idempotent) Unwrap() error { return e.error }

// A fault is what an error says of the work. Where one error holds several, the last in this list decides.
type fault uint8

const (
	unrecognized fault = iota
	answered           // a healthy database said no
	conflict           // it lost to another transaction
	unreachable        // it was never sent
	failed             // it failed, and is safe to repeat
	timedOut           // it ran out of time, and is safe to repeat
	overdue            // it ran out of time, and may have taken effect
	interrupted        // it was cut off, and may have taken effect
)

var classes = [...]ebb.Class{
	unrecognized: ebb.ClassPermanent,
	answered:     ebb.ClassAnswered,
	conflict:     ebb.ClassNotReady,
	unreachable:  ebb.ClassRefused,
	failed:       ebb.ClassTransient,
	timedOut:     ebb.ClassTimeout,
	overdue:      ebb.ClassInDoubt,
	interrupted:  ebb.ClassInDoubt,
}

// repeatable is the fault of work that is idempotent, or has been rolled back.
func (f fault) repeatable() fault {
	switch f {
	case overdue:
		return timedOut
	case interrupted:
		return failed
	}
	return f
}

// diagnose walks the whole tree of err, since errors.As would stop at the first of several that were joined.
//
// It trusts no driver that calls an error safe to retry. lib/pq returns
// driver.ErrBadConn when the reply to a statement is lost, COMMIT included.
//
//nolint:errorlint // this is the walk
func diagnose(err error) fault {
	switch err {
	case nil:
		return unrecognized
	case sql.ErrNoRows:
		return answered
	case context.DeadlineExceeded:
		return overdue
	case ErrCommitUnknown, driver.ErrBadConn, io.EOF, io.ErrUnexpectedEOF, context.Canceled:
		return interrupted
	}
	switch e := err.(type) {
	case *idempotent:
		return diagnose(e.error).repeatable()
	case *net.DNSError:
		return unreachable
	case *net.OpError:
		return networkFault(e)
	case interface{ SQLState() string }:
		if state := e.SQLState(); state != "" {
			return stateFault(state)
		}
	case interface{ SQLErrorNumber() int32 }:
		return sqlServerFaults[e.SQLErrorNumber()]
	}
	switch e := err.(type) {
	case interface{ Unwrap() []error }:
		var worst fault
		for _, inner := range e.Unwrap() {
			worst = max(worst, diagnose(inner))
		}
		return worst
	case interface{ Unwrap() error }:
		if inner := e.Unwrap(); inner != nil {
			return diagnose(inner)
		}
	}
	return textFault(err.Error())
}

func networkFault(err *net.OpError) fault {
	switch dialing := err.Op == "dial"; {
	case dialing && err.Timeout():
		return timedOut
	case dialing:
		return unreachable
	case err.Timeout():
		return overdue
	}
	return interrupted
}
