package ebbsql

import (
	"context"
	"database/sql"

	"github.com/ebbretry/ebb"
)

// Transact runs fn in a transaction, and commits if fn returns nil. It starts
// again, under r's policy, after a serialization failure, a deadlock, or a timeout
// or lost connection before the commit. So fn should change nothing but the
// database, and read again whatever it depends on. Attempts never overlap.
//
// A nil error means that the transaction was committed once. An error that wraps
// [ErrCommitUnknown] means once or not at all. Any other means not at all.
//
// If the server turns out to be read-only, as a primary is once a failover has demoted it, Transact closes db's
// idle connections and retries on another. It does not if opts asked for a read-only transaction.
//
// An error of fn's own rolls back and is not retried, unless r.Classify says so.
// A panic rolls back and reaches the caller. opts may be nil.
func Transact(
	ctx context.Context, r *ebb.Retrier, db *sql.DB, opts *sql.TxOptions, fn func(context.Context, *Tx) error,
) error {
	return retry(ctx, r, &sqlTransaction{db: db, opts: opts, fn: fn})
}

// sqlTransaction is a transaction by way of database/sql.
type sqlTransaction struct {
	db   *sql.DB
	opts *sql.TxOptions
	fn   func(context.Context, *Tx) error

	// readOnlyQuery is set once an attempt has met a read-only server. Later attempts test their connection with it.
	readOnlyQuery string
}

func (t *sqlTransaction) askedReadOnly() bool { return t.opts != nil && t.opts.ReadOnly }

func (t *sqlTransaction) leaveServer(ctx context.Context, err error) {
	t.readOnlyQuery = readOnlyQueryFor(err)
	closeIdleConns(ctx, t.db)
}

func (t *sqlTransaction) run(ctx context.Context) error {
	begin := t.db.BeginTx
	if t.readOnlyQuery != "" {
		conn, err := connAfterFailover(ctx, t.db, t.readOnlyQuery)
		if err != nil {
			return err
		}
		// Close gives the connection back to the pool. It first waits for a COMMIT that is still under way.
		defer func() { _ = await(ctx, conn.Close) }()
		begin = conn.BeginTx
	}
	inner, err := begin(ctx, t.opts)
	if err != nil {
		return err
	}

	tx := &Tx{ctx: ctx, inner: inner, askedReadOnly: t.askedReadOnly()}
	panicked := true
	defer func() {
		if panicked {
			_ = tx.rollBack()
		}
	}()
	err = t.fn(ctx, tx)
	panicked = false
	return tx.finish(err)
}
