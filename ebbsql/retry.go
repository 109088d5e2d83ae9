package ebbsql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/ebbretry/ebb"
)

// ErrCommitUnknown is in the error of a transaction that may have been committed,
// as when the reply to COMMIT was lost. Only the database can say if it was.
// No [ebb.Retrier] retries the error that [Transact] or [TransactPgx] returns for it.
var ErrCommitUnknown = errors.New("ebbsql: the transaction may or may not have been committed")

// A transaction is the user's function together with its database, by way of database/sql or of pgx.
type transaction interface {
	// run makes one attempt. That has had no effect, unless the error is nil or wraps ErrCommitUnknown.
	run(ctx context.Context) error
	// askedReadOnly reports whether the user's options make the transaction read-only.
	askedReadOnly() bool
	// leaveServer takes the pool, and the next attempt, off the read-only server that gave err.
	leaveServer(ctx context.Context, err error)
}

// retry runs tx under r's policy, one attempt at a time.
func retry(ctx context.Context, r *ebb.Retrier, tx transaction) error {
	call := r.Begin(ctx)
	defer call.Close()
	for call.Next() {
		call.Report(attempt(&call, r, tx))
	}
	return call.Err()
}

// attempt runs tx once, within the policy's timeout, and gives its error a class.
func attempt(call *ebb.Call, r *ebb.Retrier, tx transaction) ebb.Result {
	ctx := call.Context()
	if call.Timeout() > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, call.Timeout())
		defer cancel()
	}
	err := tx.run(ctx)
	if err == nil {
		return ebb.Result{}
	}
	if errors.Is(err, ErrCommitUnknown) {
		return ebb.Result{Err: err, Class: ebb.ClassInDoubt}
	}

	// Nothing was committed, so even a lost connection is safe to retry. The marks carry what is known here
	// to Classify, which the user's hook may be or may call.
	marked := Idempotent(err)
	if tx.askedReadOnly() {
		marked = &readOnlyTxError{marked}
	}
	var class ebb.Class
	if r.Classify != nil {
		class = r.Classify(marked)
	}
	if class == 0 {
		class = Classify(marked)
	}
	if class == ebb.ClassTransient && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		class = ebb.ClassTimeout // Some drivers report a timeout as a lost connection.
	}

	// This does not depend on there being a retry: later calls need the new primary too. A hook that expects
	// the error says so by its class, and keeps its connections.
	expected := class == ebb.ClassAnswered || class == ebb.ClassPermanent
	if diagnose(marked) == readOnlyServer && !expected {
		tx.leaveServer(ctx, err)
	}
	return ebb.Result{Err: err, Class: class}
}

// commitError is the error of a transaction whose COMMIT returned err. The commit is unknown unless the database
// has plainly refused it.
func commitError(err error) error {
	if err == nil {
		return nil
	}
	switch diagnose(err) {
	case answered, conflict, failed, readOnlyServer:
		return err
	}
	return fmt.Errorf("%w: %w", ErrCommitUnknown, err)
}

// endedByFunction is the error of a function that committed or rolled back by itself, and then returned err.
func endedByFunction(err error) error {
	return withCause(fmt.Errorf("%w: the function ended it, which only ebbsql may do", ErrCommitUnknown), err)
}

// afterRollback is the error of a function that returned err, once the database has confirmed the rollback. The
// connection is then sound, so an error of the network or of a context is the function's own, unless ctx has ended.
// To run the function again could do harm: one whose input was cut short would find no more, and commit.
func afterRollback(ctx context.Context, err error) error {
	var network net.Error // It covers context.DeadlineExceeded.
	looksLost := errors.As(err, &network) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.Canceled)
	if looksLost && ctx.Err() == nil {
		return &ownError{err}
	}
	return err
}

// withCause joins err and its cause on one line. Either may be nil.
func withCause(err, cause error) error {
	switch {
	case err == nil:
		return cause
	case cause == nil || errors.Is(err, cause):
		return err
	}
	return fmt.Errorf("%w: %w", err, cause)
}
