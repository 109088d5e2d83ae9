package ebbsql

import (
	"context"
	"database/sql"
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
	ctx   context.Context
	inner *sql.Tx

	mu    sync.Mutex
	rows  *sql.Rows // the last query's, until the next statement
	last  error     // of the last statement that failed
	fatal error     // what ended the attempt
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
	tx.rows = rows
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

func (tx *Tx) check(err error) {
	if err == nil {
		return
	}
	tx.mu.Lock()
	tx.last = err
	ends := tx.fatal == nil && diagnose(err) >= conflict
	if ends {
		tx.fatal = err
	}
	tx.mu.Unlock()
	if ends {
		tx.rollBack()
	}
}

// checkRows finds a conflict that came part of the way through the last query's rows.
// Their other errors include that of a context canceled once they were no longer needed.
func (tx *Tx) checkRows() {
	tx.mu.Lock()
	rows := tx.rows
	tx.rows = nil
	tx.mu.Unlock()
	if rows != nil && diagnose(rows.Err()) == conflict {
		tx.check(rows.Err())
	}
}
