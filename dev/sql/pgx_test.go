//go:build unix

package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/rig"
	"github.com/ebbretry/ebb/ebbsql"
)

func TestPgx(t *testing.T) {
	d := database{postgres(t), "pgx"}
	d.run(t, []check{
		{"cut before the commit", pgxCutBeforeCommit},
		{"lost reply to COMMIT", pgxLostCommit},
		{"no reply to COMMIT", pgxSilentCommit},
		{"timeout", pgxTimeout},
		{"contention", pgxContention},
		{"what the function does", pgxFunctions},
		{"the function's own network error", pgxOwnNetworkError},
		{"one connection", pgxOneConnection},
		{"failover", pgxFailover},
		{"stale plan", pgxStalePlan},
	})
}

// pgxPool opens a pool whose Close, at the end of the test, hangs if a transaction still holds a connection.
func (d database) pgxPool(t *testing.T, address string) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(d.source(address))
	rig.Must(t, err)
	config.MaxConns = poolSize
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	rig.Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func pgxInsert(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, insert)
	return err
}

func pgxCutBeforeCommit(t *testing.T, d database, db *sql.DB) {
	careless := func(ctx context.Context, tx pgx.Tx) error {
		_ = pgxInsert(ctx, tx)
		return nil
	}
	r, classes := twoAttempts()
	for _, word := range []string{"BEGIN", "INSERT"} {
		for _, fn := range []func(context.Context, pgx.Tx) error{pgxInsert, careless} {
			pool := d.pgxPool(t, loseReply(t, d.address, word, false).address)
			rig.Must(t, ebbsql.TransactPgx(t.Context(), r, pool, pgx.TxOptions{}, fn))
			wantClasses(t, classes, "transient success")
		}
	}
	wantNumber(t, db, entries, 4)
}

func pgxOwnNetworkError(t *testing.T, d database, db *sql.DB) {
	upload := strings.NewReader("ab")
	store := func(ctx context.Context, tx pgx.Tx) error {
		rig.Must(t, pgxInsert(ctx, tx))
		return readRecords(upload)
	}
	err := ebbsql.TransactPgx(t.Context(), &ebb.Retrier{}, d.pgxPool(t, d.address), pgx.TxOptions{}, store)
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
	wantNumber(t, db, entries, 0)
}

func pgxLostCommit(t *testing.T, d database, db *sql.DB) {
	pool := d.pgxPool(t, loseReply(t, d.address, "COMMIT", false).address)
	var outer, inner ebb.Retrier
	wantUnknown(t, db, outer.Do(t.Context(), func(ctx context.Context) error {
		return ebbsql.TransactPgx(ctx, &inner, pool, pgx.TxOptions{}, pgxInsert)
	}))
}

func pgxSilentCommit(t *testing.T, d database, db *sql.DB) {
	p := loseReply(t, d.address, "COMMIT", true)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { <-p.lost; cancel() }()
	wantUnknown(t, db, ebbsql.TransactPgx(ctx, &ebb.Retrier{}, d.pgxPool(t, p.address), pgx.TxOptions{}, pgxInsert))
}

// The first attempt's time runs out after its last statement, so it is known not to have been committed.
func pgxTimeout(t *testing.T, d database, db *sql.DB) {
	r, timeouts := patient(ebb.ClassTimeout)
	r.Policy.Timeout = time.Second
	rig.Must(t, ebbsql.TransactPgx(t.Context(), r, d.pgxPool(t, d.address), pgx.TxOptions{},
		func(ctx context.Context, tx pgx.Tx) error {
			err := pgxInsert(ctx, tx)
			if ebb.Attempt(ctx) == 1 {
				<-ctx.Done()
			}
			return err
		}))
	wantNumber(t, db, entries, 1)
	if timeouts.Load() == 0 {
		t.Error("no attempt timed out")
	}
}

func pgxContention(t *testing.T, d database, db *sql.DB) {
	const writers = 6
	pool, opts := d.pgxPool(t, d.address), pgx.TxOptions{IsoLevel: pgx.Serializable}
	r, conflicts := patient(ebb.ClassNotReady)
	var all, haveRead sync.WaitGroup
	haveRead.Add(writers)
	for range writers {
		meet := sync.OnceFunc(func() { haveRead.Done(); haveRead.Wait() })
		all.Go(func() {
			defer meet()
			err := ebbsql.TransactPgx(t.Context(), r, pool, opts, func(ctx context.Context, tx pgx.Tx) error {
				var balance int
				if err := tx.QueryRow(ctx, "SELECT balance FROM accounts WHERE id = 1").Scan(&balance); err != nil {
					return err
				}
				meet()
				_, err := tx.Exec(ctx, "UPDATE accounts SET balance = $1 WHERE id = 1", balance+1)
				return err
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	wantNumber(t, db, "SELECT balance FROM accounts WHERE id = 1", 100+writers)
	if conflicts.Load() < writers-1 {
		t.Errorf("%d conflicts", conflicts.Load())
	}
}

func pgxFunctions(t *testing.T, d database, db *sql.DB) {
	pool := d.pgxPool(t, d.address)
	r, classes := twoAttempts()
	insertThen := func(then func(context.Context, pgx.Tx) error) error {
		return ebbsql.TransactPgx(t.Context(), r, pool, pgx.TxOptions{}, func(ctx context.Context, tx pgx.Tx) error {
			rig.Must(t, pgxInsert(ctx, tx))
			return then(ctx, tx)
		})
	}
	for want, then := range map[error]func(context.Context, pgx.Tx) error{
		io.ErrShortWrite: func(context.Context, pgx.Tx) error { return io.ErrShortWrite },
		pgx.ErrNoRows: func(ctx context.Context, tx pgx.Tx) error {
			return tx.QueryRow(ctx, "SELECT WHERE false").Scan()
		},
		pgx.ErrTxCommitRollback: func(ctx context.Context, tx pgx.Tx) error {
			_, _ = tx.Exec(ctx, "SELEKT")
			return nil
		},
	} {
		if err := insertThen(then); !errors.Is(err, want) || errors.Is(err, ebbsql.ErrCommitUnknown) {
			t.Errorf("got %v, want %v", err, want)
		}
		wantClasses(t, classes, "permanent")
	}
	func() {
		defer func() {
			if got := recover(); got != "broken" {
				t.Errorf("recovered %v", got)
			}
		}()
		_ = insertThen(func(context.Context, pgx.Tx) error { panic("broken") })
	}()
	wantNumber(t, db, entries, 0)

	// A function that has committed by itself is not run again, whatever it returns.
	for _, returned := range []error{nil, io.EOF} {
		rig.Must(t, execute(t.Context(), db, "DELETE FROM ledger"))
		wantUnknown(t, db, insertThen(func(ctx context.Context, tx pgx.Tx) error {
			rig.Must(t, tx.Commit(ctx))
			return returned
		}))
	}
}

func pgxOneConnection(t *testing.T, d database, db *sql.DB) {
	ctx := t.Context()
	r, classes := twoAttempts()
	losesOnce := func(ctx context.Context, tx pgx.Tx) error {
		rig.Must(t, pgxInsert(ctx, tx))
		if ebb.Attempt(ctx) > 1 {
			return nil
		}
		_, err := tx.Exec(ctx, "DO 'BEGIN RAISE serialization_failure; END'")
		return err
	}
	acquired, err := d.pgxPool(t, d.address).Acquire(ctx)
	rig.Must(t, err)
	defer acquired.Release()
	rig.Must(t, ebbsql.TransactPgx(ctx, r, acquired, pgx.TxOptions{}, losesOnce))
	rig.Must(t, ebbsql.TransactPgx(ctx, r, acquired.Conn(), pgx.TxOptions{}, losesOnce))
	wantClasses(t, classes, "not_ready success not_ready success")
	wantNumber(t, db, entries, 2)

	rig.Must(t, execute(ctx, db, "DELETE FROM ledger"))
	conn, err := pgx.Connect(ctx, d.source(loseReply(t, d.address, "COMMIT", false).address))
	rig.Must(t, err)
	defer conn.Close(ctx)
	wantUnknown(t, db, ebbsql.TransactPgx(ctx, r, conn, pgx.TxOptions{}, pgxInsert))
}

func pgxFailover(t *testing.T, d database, db *sql.DB) {
	old := d.demoted(t)
	stalePool := func() *pgxpool.Pool {
		address, move := movingName(t, old.address)
		pool := d.pgxPool(t, address)
		for range poolSize {
			conn, err := pool.Acquire(t.Context())
			rig.Must(t, err)
			defer conn.Release()
		}
		move(d.address)
		return pool
	}
	r, classes := twoAttempts()
	for _, opts := range []pgx.TxOptions{{}, {IsoLevel: pgx.Serializable}, {AccessMode: pgx.ReadWrite}} {
		pool := stalePool()
		rig.Must(t, ebbsql.TransactPgx(t.Context(), r, pool, opts, pgxInsert))
		wantClasses(t, classes, "transient success")
		pool.Close() // The server has room for few connections.
	}
	wantNumber(t, db, entries, 3)

	pool := stalePool()
	single, singleClasses := twoAttempts()
	single.Classify = ebbsql.ClassifyForPgx(pool)
	rig.Must(t, single.Do(t.Context(), func(ctx context.Context) error {
		_, err := pool.Exec(ctx, insert)
		return err
	}))
	wantClasses(t, singleClasses, "transient success")
	wantNumber(t, db, entries, 4)

	pool = stalePool()
	for _, opts := range []pgx.TxOptions{{AccessMode: pgx.ReadOnly}, {BeginQuery: "BEGIN READ ONLY"}} {
		wantState(t, ebbsql.TransactPgx(t.Context(), r, pool, opts, pgxInsert), "25006")
		wantClasses(t, classes, "permanent")
	}
	if idle := pool.Stat().IdleConns(); idle != poolSize {
		t.Errorf("a write in a read-only transaction left %d idle connections", idle)
	}
}

func pgxStalePlan(t *testing.T, d database, db *sql.DB) {
	pool := d.pgxPool(t, d.address)
	r, classes := twoAttempts()
	read := func(ctx context.Context, tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, "SELECT * FROM accounts")
		_, err := pgx.CollectRows(rows, pgx.RowToMap)
		return err
	}
	rig.Must(t, ebbsql.TransactPgx(t.Context(), r, pool, pgx.TxOptions{}, read))
	rig.Must(t, execute(t.Context(), db, "ALTER TABLE accounts ADD a int"))
	rig.Must(t, ebbsql.TransactPgx(t.Context(), r, pool, pgx.TxOptions{}, read))
	wantClasses(t, classes, "success not_ready success")
}
