package ebbsql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
)

// Tx is the transaction that [Transact] gives its function. Its methods are those
// of [sql.Tx], without Commit and Rollback.
//
// A statement that fails in a way worth retrying ends the attempt, whatever the
// function does with the error, and later ones return [sql.ErrTxDone]. MySQL rolls
// back on a deadlock, and would otherwise commit each later statement by itself.
//
// Tx cannot see an error that comes from [sql.Row.Scan], from a [sql.Stmt], or
// through [Tx.Unwrap]. The function must return those before its next statement.
type Tx struct {
	ctx           context.Context // It is the attempt's.
	inner         *sql.Tx
	askedReadOnly bool

	mu       sync.Mutex
	lastRows *sql.Rows // They are the last query's, and are kept until the next statement has checked them.
	lastErr  error     // It is from the last statement that failed.
	fatalErr error     // It is the error that ended the attempt, if one has.
}

// ExecContext is [sql.Tx.ExecContext].
func (tx *Tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	tx.checkRows()
	result, err := tx.inner.ExecContext(ctx, query, args...)
	tx.check(err)
	return result, err
}

// QueryContext is [sql.Tx.QueryContext].
func (tx *Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	tx.checkRows()
	rows, err := tx.inner.QueryContext(ctx, query, args...)
	tx.check(err)
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.lastRows = rows
	return rows, err
}

// QueryRowContext is [sql.Tx.QueryRowContext].
func (tx *Tx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	tx.checkRows()
	row := tx.inner.QueryRowContext(ctx, query, args...)
	tx.check(row.Err())
	return row
}

// PrepareContext is [sql.Tx.PrepareContext].
func (tx *Tx) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	tx.checkRows()
	stmt, err := tx.inner.PrepareContext(ctx, query)
	tx.check(err)
	return stmt, err
}

// Unwrap is for code that needs a [*sql.Tx]. That code must not commit or roll back.
func (tx *Tx) Unwrap() *sql.Tx { return tx.inner }

// check takes a statement's error. If that is worth a retry, it rolls back, so that no later statement can run.
func (tx *Tx) check(err error) {
	if err == nil {
		return
	}
	f := diagnose(err)
	if tx.askedReadOnly {
		f = diagnose(&readOnlyTxError{err})
	}
	tx.mu.Lock()
	tx.lastErr = err
	endsAttempt := tx.fatalErr == nil && f.retryable()
	if endsAttempt {
		tx.fatalErr = err
	}
	tx.mu.Unlock()
	if endsAttempt {
		_ = tx.rollBack()
	}
}

// checkRows finds a conflict that came part of the way through the last query's rows. It passes over their other
// errors, since rows also report a context that was canceled once they were no longer needed.
func (tx *Tx) checkRows() {
	tx.mu.Lock()
	rows := tx.lastRows
	tx.lastRows = nil
	tx.mu.Unlock()
	if rows != nil && diagnose(rows.Err()) == conflict {
		tx.check(rows.Err())
	}
}

// finish commits or rolls back, once the function has returned err, and returns the attempt's error.
func (tx *Tx) finish(err error) error {
	tx.checkRows()
	tx.mu.Lock()
	fatalErr, lastErr := tx.fatalErr, tx.lastErr
	tx.mu.Unlock()
	if fatalErr != nil {
		return withCause(err, fatalErr) // check has rolled back.
	}
	if err == nil && tx.ctx.Err() == nil {
		return tx.commit(lastErr)
	}
	rollbackErr := tx.rollBack()
	switch {
	case errors.Is(rollbackErr, sql.ErrTxDone) && tx.ctx.Err() == nil:
		return endedByFunction(err)
	case err == nil || errors.Is(err, sql.ErrTxDone):
		// database/sql rolls back when the context ends, and then gives only ErrTxDone.
		return withCause(err, tx.ctx.Err())
	case rollbackErr == nil:
		return afterRollback(tx.ctx, err)
	}
	return err
}

// commit is given the last error that the function went on from, if there was one. PostgreSQL refuses to commit
// after such an error, and does not say what it was.
func (tx *Tx) commit(ignored error) error {
	err := await(tx.ctx, tx.inner.Commit)
	if ignored != nil && diagnose(err) == answered {
		return fmt.Errorf("%w, after a statement had failed: %w", err, ignored)
	}
	return commitError(err)
}

// rollBack returns an error that needs no report: the server rolls back when the connection goes.
func (tx *Tx) rollBack() error { return await(tx.ctx, tx.inner.Rollback) }

// await runs end and returns its error, but leaves it running if ctx ends first. Some drivers' Commit and Rollback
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
	// If both are ready, the database's answer is worth more than the context's error.
	select {
	case err := <-done:
		return err
	default:
		return ctx.Err()
	}
}
