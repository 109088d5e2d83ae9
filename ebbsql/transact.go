package ebbsql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/ebbretry/ebb"
)

// ErrCommitUnknown is in the error of a transaction that may have been committed,
// as when the reply to COMMIT was lost. Only the database can say if it was.
// No [ebb.Retrier] retries the error that [Transact] returns for it.
var ErrCommitUnknown = errors.New("ebbsql: the transaction may or may not have been committed")

// Transact runs fn in a transaction, and commits if fn returns nil. It starts
// again, under r's policy, after a serialization failure, a deadlock, or a timeout
// or lost connection before the commit. So fn should change nothing but the
// database, and read again whatever it depends on. Attempts never overlap.
//
// A nil error means that the transaction was committed once. An error that wraps
// [ErrCommitUnknown] means once or not at all. Any other means not at all.
//
// An error of fn's own rolls back and is not retried, unless r.Classify says so.
// A panic rolls back and reaches the caller. opts may be nil.
func Transact(ctx context.Context, r *ebb.Retrier, db *sql.DB, opts *sql.TxOptions, fn func(context.Context, *Tx) error) error {
	call := r.Begin(ctx)
	defer call.Close()
	for call.Next() {
		call.Report(attempt(&call, r, db, opts, fn))
	}
	return call.Err()
}

func attempt(call *ebb.Call, r *ebb.Retrier, db *sql.DB, opts *sql.TxOptions, fn func(context.Context, *Tx) error) ebb.Result {
	ctx := call.Context()
	if call.Timeout() > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, call.Timeout())
		defer cancel()
	}
	err := run(ctx, db, opts, fn)
	if err == nil {
		return ebb.Result{}
	}
	if errors.Is(err, ErrCommitUnknown) {
		return ebb.Result{Err: err, Class: ebb.ClassInDoubt}
	}
	result := ebb.Result{Err: err}
	if r.Classify != nil {
		result.Class = r.Classify(Idempotent(err))
	}
	if result.Class == 0 {
		result.Class = Classify(Idempotent(err))
	}
	if result.Class == ebb.ClassTransient && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		result.Class = ebb.ClassTimeout
	}
	return result
}

// run makes one transaction. It has had no effect, unless the error is nil or ErrCommitUnknown.
func run(ctx context.Context, db *sql.DB, opts *sql.TxOptions, fn func(context.Context, *Tx) error) error {
	inner, err := db.BeginTx(ctx, opts)
	if err != nil {
		return err
	}
	tx := &Tx{ctx: ctx, inner: inner}
	returned := false
	defer func() {
		if !returned {
			tx.rollBack()
		}
	}()
	err = fn(ctx, tx)
	returned = true
	return tx.finish(err)
}

// finish commits or rolls back, once the function has returned err.
func (tx *Tx) finish(err error) error {
	tx.checkRows()
	tx.mu.Lock()
	fatal, last := tx.fatal, tx.last
	tx.mu.Unlock()
	switch {
	case fatal != nil:
		return both(err, fatal)
	case err == nil && tx.ctx.Err() == nil:
		return tx.commit(last)
	case tx.rollBack():
		return fmt.Errorf("%w: the function ended it, which only Transact may do: %w", ErrCommitUnknown, err)
	case err == nil || errors.Is(err, sql.ErrTxDone):
		// database/sql rolls back when the context ends, and then gives only ErrTxDone.
		return both(err, tx.ctx.Err())
	}
	return err
}

// commit is given the last statement's error that the function went on from, if there was one.
func (tx *Tx) commit(ignored error) error {
	err := await(tx.ctx, tx.inner.Commit)
	if err == nil {
		return nil
	}
	switch diagnose(err) {
	case answered:
		if ignored != nil {
			return fmt.Errorf("%w, after a statement had failed: %w", err, ignored)
		}
		return err
	case conflict, failed:
		return err
	}
	return fmt.Errorf("%w: %w", ErrCommitUnknown, err)
}

// rollBack reports whether something other than the context had already ended the transaction.
// A ROLLBACK that fails needs no report: the server rolls back when the connection goes.
func (tx *Tx) rollBack() (tooLate bool) {
	return errors.Is(await(tx.ctx, tx.inner.Rollback), sql.ErrTxDone) && tx.ctx.Err() == nil
}

// await leaves end running if ctx ends first. Some drivers' Commit and Rollback
// heed no context, and would wait for ever for a reply that was lost.
func await(ctx context.Context, end func() error) error {
	if ctx.Done() == nil {
		return end()
	}
	done := make(chan error, 1)
	go func() { done <- end() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	default:
		return ctx.Err()
	}
}

// both is err with its cause, on one line. Either may be nil.
func both(err, cause error) error {
	switch {
	case err == nil:
		return cause
	case cause == nil || errors.Is(err, cause):
		return err
	}
	return fmt.Errorf("%w: %w", err, cause)
}
