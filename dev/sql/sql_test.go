//go:build unix

package sql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/rig"
	"github.com/ebbretry/ebb/ebbsql"
)

const (
	insert  = "INSERT INTO ledger VALUES (1)"
	entries = "SELECT count(*) FROM ledger"
)

// A check is one test of a database, which it gets with fresh tables.
type check struct {
	name string
	test func(*testing.T, database, *sql.DB)
}

func (d database) run(t *testing.T, checks []check) {
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) { c.test(t, d, d.fresh(t)) })
	}
}

// One test holds them all, so that each server starts once.
func TestRealDatabases(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		d.run(t, []check{
			{"classes", classes},
			{"contention", contention},
			{"deadlock", deadlock},
			{"deadlock in Scan", deadlockInScan},
			{"the function's own network error", ownNetworkError},
			{"ignored duplicate", ignoredDuplicate},
			{"refused commit", refusedCommit},
			{"lost reply to a statement", lostStatement},
			{"lost reply to COMMIT", lostCommit},
			{"lost reply to COMMIT, under Do", lostCommitUnderDo},
			{"lost reply to a write, under Do", lostWriteUnderDo},
			{"lost reply to a write, and then no connection", lostWriteAndServer},
			{"no reply to COMMIT", silentCommit},
			{"restart", restart},
			{"failover", failover},
			{"write in a read-only transaction", writeWhenReadOnly},
			{"stale plan", stalePlan},
			{"no primary yet", noPrimaryYet},
			{"too many connections", tooManyConnections},
		})
	})
}

// patient keeps trying on a busy machine. It counts the attempts of one class.
func patient(class ebb.Class) (*ebb.Retrier, *atomic.Int64) {
	var count atomic.Int64
	return &ebb.Retrier{
		Policy: ebb.Policy{
			Base: 5 * time.Millisecond, Cap: 200 * time.Millisecond, Attempts: ebb.Unlimited, Within: time.Minute,
		},
		Classify: ebbsql.Classify,
		Observer: func(_ context.Context, e ebb.Event) {
			if e.Kind == ebb.EventAttempt && e.Class == class {
				count.Add(1)
			}
		},
	}, &count
}

func running(statements ...string) func(context.Context, *ebbsql.Tx) error {
	return func(ctx context.Context, tx *ebbsql.Tx) error { return execute(ctx, tx, statements...) }
}

func classes(t *testing.T, d database, db *sql.DB) {
	ctx := t.Context()
	holder, err := db.BeginTx(ctx, nil)
	rig.Must(t, err)
	defer holder.Rollback() //nolint:errcheck // it only holds a lock
	rig.Must(t, execute(ctx, holder, "UPDATE accounts SET balance = 0 WHERE id = 2"))

	for query, want := range map[string]ebb.Class{
		"SELECT id FROM accounts WHERE id = 3": ebb.ClassAnswered,
		"INSERT INTO accounts VALUES (1, 0)":   ebb.ClassAnswered,
		"SELEKT":                               ebb.ClassAnswered,
		"SELECT id FROM accounts WHERE id = 2 FOR UPDATE NOWAIT": ebb.ClassNotReady,
	} {
		if err := db.QueryRowContext(ctx, query).Scan(new(any)); ebbsql.Classify(err) != want {
			t.Errorf("%s: %q is %v, want %v", query, err, ebbsql.Classify(err), want)
		}
	}
	slow := d.pick("SET LOCAL statement_timeout = 10; SELECT pg_sleep(9)",
		"SET STATEMENT max_statement_time = 0.01 FOR UPDATE accounts SET balance = 1")
	if err := execute(ctx, db, slow); ebbsql.Classify(ebbsql.Idempotent(err)) != ebb.ClassTimeout {
		t.Errorf("%q is not a timeout", err)
	}
	// Last, since the pool may keep the dead connection.
	killed := d.pick("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(9)", "KILL CONNECTION_ID()")
	if err := execute(ctx, db, killed); ebbsql.Classify(err) != ebb.ClassInDoubt {
		t.Errorf("%q is not in doubt", err)
	}
}

func tooManyConnections(t *testing.T, _ database, db *sql.DB) {
	for range 100 {
		conn, err := db.Conn(t.Context())
		if err != nil {
			if class := ebbsql.Classify(err); class != ebb.ClassTransient {
				t.Errorf("%q is %v", err, class)
			}
			return
		}
		defer conn.Close()
	}
	t.Error("the server took every connection")
}

// Each writer reads the balance and writes it back, which loses updates unless the loser starts again.
func contention(t *testing.T, _ database, db *sql.DB) {
	const writers, deposits = 6, 10
	r, conflicts := patient(ebb.ClassNotReady)
	r.Policy.Breaker, r.Policy.BreakerVolume = 0.1, 4
	var all, haveRead sync.WaitGroup
	haveRead.Add(writers)
	for range writers {
		meet := sync.OnceFunc(func() { haveRead.Done(); haveRead.Wait() })
		all.Go(func() {
			defer meet()
			for range deposits {
				err := ebbsql.Transact(t.Context(), r, db, &sql.TxOptions{Isolation: sql.LevelSerializable},
					func(ctx context.Context, tx *ebbsql.Tx) error {
						var balance int
						if err := tx.QueryRowContext(ctx,
							"SELECT balance FROM accounts WHERE id = 1").Scan(&balance); err != nil {
							return err
						}
						meet()
						return execute(ctx, tx, fmt.Sprintf("UPDATE accounts SET balance = %d WHERE id = 1", balance+1),
							insert)
					})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	wantNumber(t, db, "SELECT balance FROM accounts WHERE id = 1", 100+writers*deposits)
	wantNumber(t, db, entries, writers*deposits)
	if conflicts.Load() < writers-1 || r.State().Breaker != ebb.BreakerClosed {
		t.Errorf("%d conflicts, and the breaker is %v", conflicts.Load(), r.State().Breaker)
	}
}

// collide runs the transactions 0 and 1 at once, and wants both to commit after a deadlock.
// Each calls meet once it has its first lock, which waits until the other has one too.
func collide(t *testing.T, db *sql.DB, work func(ctx context.Context, tx *ebbsql.Tx, id int, meet func()) error) {
	t.Helper()
	r, conflicts := patient(ebb.ClassNotReady)
	var both, haveLocked sync.WaitGroup
	haveLocked.Add(2)
	for id := range 2 {
		meet := sync.OnceFunc(func() { haveLocked.Done(); haveLocked.Wait() })
		both.Go(func() {
			defer meet()
			err := ebbsql.Transact(t.Context(), r, db, nil, func(ctx context.Context, tx *ebbsql.Tx) error {
				return work(ctx, tx, id, meet)
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	both.Wait()
	if conflicts.Load() == 0 {
		t.Error("there was no deadlock")
	}
}

// Two transactions lock the accounts in opposite orders, and ignore every error.
func deadlock(t *testing.T, _ database, db *sql.DB) {
	collide(t, db, func(ctx context.Context, tx *ebbsql.Tx, id int, meet func()) error {
		_ = execute(ctx, tx, fmt.Sprint("UPDATE accounts SET balance = balance + 1 WHERE id = ", 1+id))
		meet()
		_ = execute(ctx, tx, fmt.Sprint("UPDATE accounts SET balance = balance + 1 WHERE id = ", 2-id))
		_ = execute(ctx, tx, insert)
		return nil
	})
	wantNumber(t, db, "SELECT count(*) FROM accounts WHERE balance = 102", 2)
	wantNumber(t, db, entries, 2)
}

// Two transactions lock the accounts in opposite orders. The second lock is a query's, whose error Scan returns.
func deadlockInScan(t *testing.T, _ database, db *sql.DB) {
	collide(t, db, func(ctx context.Context, tx *ebbsql.Tx, id int, meet func()) error {
		if err := execute(ctx, tx, fmt.Sprint("UPDATE accounts SET balance = 0 WHERE id = ", 1+id)); err != nil {
			return err
		}
		meet()
		// MariaDB sends the columns of a range's rows before it locks them.
		row := tx.QueryRowContext(ctx, "SELECT id FROM accounts WHERE id > 0 FOR UPDATE")
		if err := row.Scan(new(int)); err != nil {
			t.Logf("%v; before Scan: %v", err, row.Err())
			return err
		}
		return execute(ctx, tx, insert)
	})
	wantNumber(t, db, entries, 2)
}

// A function stores an upload that is cut short. Run again, it would find nothing left to read, and report success.
func ownNetworkError(t *testing.T, _ database, db *sql.DB) {
	upload := strings.NewReader("ab")
	err := ebbsql.Transact(t.Context(), &ebb.Retrier{}, db, nil, func(ctx context.Context, tx *ebbsql.Tx) error {
		rig.Must(t, execute(ctx, tx, insert))
		return readRecords(upload)
	})
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
	wantNumber(t, db, entries, 0)
}

// readRecords reads records of four bytes, to the end.
func readRecords(from io.Reader) error {
	for {
		_, err := io.ReadFull(from, make([]byte, 4))
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// PostgreSQL aborts the transaction, and MariaDB only the statement.
func ignoredDuplicate(t *testing.T, d database, db *sql.DB) {
	err := ebbsql.Transact(t.Context(), &ebb.Retrier{}, db, nil, func(ctx context.Context, tx *ebbsql.Tx) error {
		_ = execute(ctx, tx, insert, "INSERT INTO accounts VALUES (1, 0)")
		return nil
	})
	if d.driver == "mysql" {
		rig.Must(t, err)
		wantNumber(t, db, entries, 1)
		return
	}
	wantState(t, err, "23505")
	wantNumber(t, db, entries, 0)
}

func wantState(t *testing.T, err error, state string) {
	t.Helper()
	var cause interface{ SQLState() string }
	if !errors.As(err, &cause) || cause.SQLState() != state || errors.Is(err, ebbsql.ErrCommitUnknown) {
		t.Errorf("got %v, want a plain %s", err, state)
	}
}

func refusedCommit(t *testing.T, d database, db *sql.DB) {
	if d.driver == "mysql" {
		t.Skip("MariaDB checks nothing at COMMIT")
	}
	// Write skew: another transaction reads what this one writes, and commits first.
	r, conflicts := patient(ebb.ClassNotReady)
	opts := &sql.TxOptions{Isolation: sql.LevelSerializable}
	rig.Must(t, ebbsql.Transact(t.Context(), r, db, opts, func(ctx context.Context, tx *ebbsql.Tx) error {
		rig.Must(t, execute(ctx, tx, entries, insert))
		if ebb.Attempt(ctx) == 1 {
			rig.Must(t, ebbsql.Transact(ctx, r, db, opts, running(entries, insert)))
		}
		return nil
	}))
	wantNumber(t, db, entries, 2)
	if conflicts.Load() != 1 {
		t.Errorf("%d conflicts", conflicts.Load())
	}

	rig.Must(t, execute(t.Context(), db, "DELETE FROM ledger",
		"ALTER TABLE ledger ADD UNIQUE (entry) DEFERRABLE INITIALLY DEFERRED"))
	wantState(t, ebbsql.Transact(t.Context(), r, db, nil, running(insert, insert)), "23505")
	wantNumber(t, db, entries, 0)
}

func lostStatement(t *testing.T, d database, db *sql.DB) {
	r, failures := patient(ebb.ClassTransient)
	p := loseReply(t, d.address, "INSERT", false)
	rig.Must(t, ebbsql.Transact(t.Context(), r, d.openAt(t, p.address), nil, running(insert)))
	wantNumber(t, db, entries, 1)
	if failures.Load() != 1 {
		t.Errorf("%d attempts failed", failures.Load())
	}
}

func wantUnknown(t *testing.T, db *sql.DB, err error) {
	t.Helper()
	if !errors.Is(err, ebbsql.ErrCommitUnknown) {
		t.Errorf("got %v", err)
	}
	t.Log(err)
	wantNumber(t, db, entries, 1)
}

func lostCommit(t *testing.T, d database, db *sql.DB) {
	proxied := d.openAt(t, loseReply(t, d.address, "COMMIT", false).address)
	var outer, inner ebb.Retrier
	wantUnknown(t, db, outer.Do(t.Context(), func(ctx context.Context) error {
		return ebbsql.Transact(ctx, &inner, proxied, nil, running(insert))
	}))
}

func silentCommit(t *testing.T, d database, db *sql.DB) {
	p := loseReply(t, d.address, "COMMIT", true)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { <-p.lost; cancel() }()
	wantUnknown(t, db, ebbsql.Transact(ctx, &ebb.Retrier{}, d.openAt(t, p.address), nil, running(insert)))
}

// A transaction written by hand is repeated by a plain Retrier, which shows that the proxy works, and not with
// Classify.
func lostCommitUnderDo(t *testing.T, d database, db *sql.DB) {
	for rows, r := range map[int]*ebb.Retrier{2: {}, 1: {Classify: ebbsql.Classify}} {
		rig.Must(t, execute(t.Context(), db, "DELETE FROM ledger"))
		proxied := d.openAt(t, loseReply(t, d.address, "COMMIT", false).address)
		err := r.Do(t.Context(), func(ctx context.Context) error {
			tx, err := proxied.BeginTx(ctx, nil)
			rig.Must(t, err)
			rig.Must(t, execute(ctx, tx, insert))
			return tx.Commit()
		})
		if (err == nil) != (rows == 2) {
			t.Errorf("with %d rows, got %v", rows, err)
		}
		wantNumber(t, db, entries, rows)
	}
}

func lostWriteUnderDo(t *testing.T, d database, db *sql.DB) {
	r, doubts := patient(ebb.ClassInDoubt)
	proxied := d.openAt(t, loseReply(t, d.address, "INSERT", false).address)
	err := r.Do(t.Context(), func(ctx context.Context) error { return execute(ctx, proxied, insert) })
	if d.driver == "postgres" {
		// lib/pq tells database/sql that nothing was sent, and database/sql sends it again. The manual warns of this.
		rig.Must(t, err)
		wantNumber(t, db, entries, 2)
		return
	}
	if err == nil || doubts.Load() != 1 {
		t.Errorf("got %v, with %d attempts in doubt", err, doubts.Load())
	}
	wantNumber(t, db, entries, 1)
}

// The server takes a write and goes away before it replies. It is back by the time of a retry.
// Without ebb the write is there once and its caller gets an error, whatever the driver.
func lostWriteAndServer(t *testing.T, d database, db *sql.DB) {
	p := loseReply(t, d.address, "INSERT", false)
	gone := d.openAt(t, onlyOnce(t, p.address))
	back := d.open(t)
	r := &ebb.Retrier{Classify: ebbsql.ClassifyFor(gone)}
	err := r.Do(t.Context(), func(ctx context.Context) error {
		if ebb.Attempt(ctx) > 1 {
			return execute(ctx, back, insert)
		}
		return execute(ctx, gone, insert)
	})
	if err == nil {
		t.Error("no error")
	}
	wantNumber(t, db, entries, 1)
}

// Writers go on through a restart, and one of them is between two statements when it comes.
func restart(t *testing.T, d database, db *sql.DB) {
	r, refusals := patient(ebb.ClassRefused)
	var results sync.Map
	var next atomic.Int64
	var restarted atomic.Bool
	var writers sync.WaitGroup
	defer writers.Wait()
	defer restarted.Store(true)
	for range 4 {
		writers.Go(func() {
			for !restarted.Load() {
				entry := next.Add(1)
				results.Store(entry, ebbsql.Transact(t.Context(), r, db, nil,
					running(fmt.Sprintf("INSERT INTO ledger VALUES (%d)", entry))))
			}
		})
	}
	const deposit = "UPDATE accounts SET balance = balance + 1 WHERE id = 1"
	rig.Must(t, ebbsql.Transact(t.Context(), r, db, nil, func(ctx context.Context, tx *ebbsql.Tx) error {
		if err := execute(ctx, tx, deposit); err != nil {
			return err
		}
		if ebb.Attempt(ctx) == 1 {
			rig.Eventually(t, "the writers are under way", func() bool { return next.Load() > 100 })
			d.stop()
			rig.Eventually(t, "a connection is refused", func() bool { return refusals.Load() > 0 })
			d.start(t)
		}
		return execute(ctx, tx, deposit)
	}))
	restarted.Store(true)
	writers.Wait()

	db = d.open(t)
	wantNumber(t, db, "SELECT balance FROM accounts WHERE id = 1", 102)
	wantNumber(t, db, "SELECT count(*) - count(DISTINCT entry) FROM ledger", 0)
	unknown := 0
	for entry, result := range results.Range {
		switch err, _ := result.(error); {
		case err == nil:
			wantNumber(t, db, fmt.Sprint(entries, " WHERE entry = ", entry), 1)
		case errors.Is(err, ebbsql.ErrCommitUnknown):
			unknown++
		default:
			t.Errorf("entry %d: %v", entry, err)
		}
	}
	t.Logf("%d transactions, of which %d unknown", next.Load(), unknown)
}
