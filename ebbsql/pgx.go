package ebbsql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strings"

	"github.com/ebbretry/ebb"
)

// TransactPgx is [Transact] for pgx's own API, in place of pgx.BeginTxFunc. db is a *pgxpool.Pool, a
// *pgxpool.Conn or a *pgx.Conn, opts is a pgx.TxOptions, and fn gets a pgx.Tx. The type parameters stand for
// pgx's types, so that this package need not import it, and Go infers them.
//
// Its result means what Transact's does. fn must not commit or roll back. It must return the error of a statement
// that fails, or the transaction is refused at its commit and not retried.
//
// If the server turns out to be read-only, TransactPgx calls the pool's Reset, so that the retry has a new
// connection. A single connection cannot be replaced, so only a pool outlasts a failover or a lost connection.
func TransactPgx[Options any, T pgxTx[C], C pgxConn](
	ctx context.Context, r *ebb.Retrier, db pgxDB[Options, T], opts Options, fn func(context.Context, T) error,
) error {
	return retry(ctx, r, &pgxTransaction[Options, T, C]{db: db, opts: opts, fn: fn})
}

// These are the parts of pgx's pool, transaction and connection that TransactPgx uses.
type (
	pgxDB[Options, T any] interface {
		BeginTx(context.Context, Options) (T, error)
	}
	pgxTx[C pgxConn] interface {
		Commit(context.Context) error
		Rollback(context.Context) error
		Conn() C
	}
	pgxConn interface {
		IsClosed() bool
	}
)

// pgxTxClosed is the text of pgx.ErrTxClosed, which a transaction gives once it has been committed or rolled back.
const pgxTxClosed = "tx is closed"

// errLostBeforeCommit is the error of a function that went on after its connection had broken.
var errLostBeforeCommit = fmt.Errorf("ebbsql: the connection was lost before the commit: %w", driver.ErrBadConn)

// pgxTransaction is a transaction by way of pgx.
type pgxTransaction[Options any, T pgxTx[C], C pgxConn] struct {
	db   pgxDB[Options, T]
	opts Options
	fn   func(context.Context, T) error
}

// askedReadOnly cannot name the fields of pgx.TxOptions. Their values are the words that follow BEGIN, so it looks
// for those.
func (t *pgxTransaction[Options, T, C]) askedReadOnly() bool {
	return strings.Contains(strings.ToLower(fmt.Sprint(t.opts)), "read only")
}

// leaveServer has a pool close its idle connections now, and the others as they come back.
func (t *pgxTransaction[Options, T, C]) leaveServer(context.Context, error) {
	if pool, ok := t.db.(interface{ Reset() }); ok {
		pool.Reset()
	}
}

func (t *pgxTransaction[Options, T, C]) run(ctx context.Context) error {
	tx, err := t.db.BeginTx(ctx, t.opts)
	if err != nil {
		return err
	}
	// This is for a panic. It does nothing to a transaction that has ended.
	defer func() { _ = tx.Rollback(ctx) }()

	err = t.fn(ctx, tx)
	if err == nil {
		err = ctx.Err()
	}
	// The error of Commit cannot tell a connection that was already broken from a reply that was lost, so the
	// connection is asked first.
	if err == nil && tx.Conn().IsClosed() {
		err = errLostBeforeCommit
	}
	if err == nil {
		return commitError(tx.Commit(ctx))
	}
	// Any other failure of ROLLBACK needs no report: pgx closes the connection, and the server then rolls back.
	rollbackErr := tx.Rollback(ctx)
	switch {
	case rollbackErr == nil:
		return afterRollback(ctx, err)
	case rollbackErr.Error() == pgxTxClosed:
		return endedByFunction(err)
	}
	return err
}
