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
//	a cached plan that a migration outdated    ClassNotReady
//	no connection, or no primary, was found    ClassRefused
//	too many connections, a read-only server   ClassTransient
//	a connection lost, or a timeout            ClassInDoubt, unless marked [Idempotent]
//	any other error                            ClassPermanent
//
// Classify sees only the error, so it cannot take a pool off a server that a failover has made read-only.
// [ClassifyFor], [ClassifyForPgx], [Transact] and [TransactPgx] do that. Nor can it know that lib/pq may have sent
// a write before the error that it returns, so for writes prefer one of those.
func Classify(err error) ebb.Class {
	if err == nil {
		return ebb.ClassSuccess
	}
	return faultClasses[diagnose(err)]
}

// Idempotent marks err as coming from a statement that is safe to run twice, such
// as a SELECT, so that [Classify] retries a lost connection or a timeout too.
// The mark survives wrapping. Idempotent(nil) is nil.
func Idempotent(err error) error {
	if err == nil {
		return nil
	}
	return &repeatableError{err}
}

// repeatableError marks the error of work that is idempotent, or has been rolled back.
type repeatableError struct{ error }

func (e *repeatableError) Unwrap() error { return e.error }

// readOnlyTxError marks the error of a transaction that asked to be read-only.
// If it was refused a write, that is its own mistake and no sign of a failover.
type readOnlyTxError struct{ error }

func (e *readOnlyTxError) Unwrap() error { return e.error }

// ownError marks an error of the user's function that looks like a database's, and is not.
type ownError struct{ error }

func (e *ownError) Unwrap() error { return e.error }

// A fault is what an error says of the work. Where one error holds several, the last in this list decides, so
// work is never repeated if any part of its error says that it may have taken effect.
type fault uint8

const (
	unrecognized    fault = iota
	answered              // A healthy database said no.
	conflict              // It lost to another transaction, or to a change of the schema.
	unreachable           // It was never sent.
	failed                // It failed, and is safe to repeat.
	timedOut              // It ran out of time, and is safe to repeat.
	readOnlyServer        // It was refused because the server takes no writes, as after a failover.
	timedOutInDoubt       // It ran out of time, and may have taken effect.
	failedInDoubt         // It was cut off, and may have taken effect.
)

var faultClasses = [...]ebb.Class{
	unrecognized:    ebb.ClassPermanent,
	answered:        ebb.ClassAnswered,
	conflict:        ebb.ClassNotReady,
	unreachable:     ebb.ClassRefused,
	failed:          ebb.ClassTransient,
	timedOut:        ebb.ClassTimeout,
	readOnlyServer:  ebb.ClassTransient,
	timedOutInDoubt: ebb.ClassInDoubt,
	failedInDoubt:   ebb.ClassInDoubt,
}

// withoutDoubt is what the fault means for work that is safe to repeat even if it took effect.
func (f fault) withoutDoubt() fault {
	switch f {
	case timedOutInDoubt:
		return timedOut
	case failedInDoubt:
		return failed
	}
	return f
}

// retryable reports whether a transaction that met the fault before its commit is worth another attempt.
func (f fault) retryable() bool { return f != unrecognized && f != answered }

// diagnose finds the fault in err. It walks the whole tree, since errors.As would stop at the first of several
// errors that were joined.
//
// It trusts no driver that calls an error safe to retry. lib/pq returns driver.ErrBadConn when the reply to a
// statement is lost, COMMIT included.
//
//nolint:errorlint // This is the walk, so each step looks at one error alone.
func diagnose(err error) fault {
	switch err {
	case nil:
		return unrecognized
	case sql.ErrNoRows:
		return answered
	case context.DeadlineExceeded:
		return timedOutInDoubt
	case ErrCommitUnknown, driver.ErrBadConn, io.EOF, io.ErrUnexpectedEOF, context.Canceled:
		return failedInDoubt
	}
	switch e := err.(type) {
	case *repeatableError:
		return diagnose(e.error).withoutDoubt()
	case *ownError:
		return unrecognized
	case *readOnlyTxError:
		if f := diagnose(e.error); f != readOnlyServer {
			return f
		}
		return answered
	case *net.DNSError:
		return unreachable
	case *net.OpError:
		return networkFault(e)
	case sqlStateError:
		if state := e.SQLState(); state != "" {
			return stateFault(state, err.Error())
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

// sqlStateError is an error that gives its SQLSTATE code, as those of PostgreSQL's drivers do.
type sqlStateError interface{ SQLState() string }

// networkFault tells a failure to connect, when nothing has been sent, from one on an open connection.
func networkFault(err *net.OpError) fault {
	dialing := err.Op == "dial"
	switch {
	case dialing && err.Timeout():
		return timedOut
	case dialing:
		return unreachable
	case err.Timeout():
		return timedOutInDoubt
	}
	return failedInDoubt
}
