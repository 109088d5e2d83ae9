//go:build unix

package sql_test

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/rig"
	"github.com/ebbretry/ebb/ebbsql"
)

const poolSize = 8

// twoAttempts allows one retry, and keeps the class of each attempt. It is for one call at a time.
func twoAttempts() (*ebb.Retrier, *[]string) {
	var classes []string
	return &ebb.Retrier{
		Policy:   ebb.Policy{Base: time.Millisecond, Attempts: 2},
		Classify: ebbsql.Classify,
		Observer: func(_ context.Context, e ebb.Event) {
			if e.Kind == ebb.EventAttempt {
				classes = append(classes, e.Class.String())
			}
		},
	}, &classes
}

func wantClasses(t *testing.T, classes *[]string, want string) {
	t.Helper()
	if got := strings.Join(*classes, " "); got != want {
		t.Errorf("the attempts were %q, want %q", got, want)
	}
	*classes = nil
}

// takeAll takes every connection of a pool, which release makes idle.
func takeAll(t *testing.T, db *sql.DB) (release func()) {
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	var conns []*sql.Conn
	for range poolSize {
		conn, err := db.Conn(t.Context())
		rig.Must(t, err)
		conns = append(conns, conn)
	}
	return func() {
		for _, conn := range conns {
			conn.Close()
		}
	}
}

func (d database) demoted(t *testing.T) *server {
	if d.driver == "mysql" {
		return readOnlyMariaDB(t)
	}
	return standbyOf(t, d.server)
}

func failover(t *testing.T, d database, db *sql.DB) {
	old := d.demoted(t)
	stalePool := func() *sql.DB {
		address, move := movingName(t, old.address)
		pool := d.openAt(t, address)
		takeAll(t, pool)()
		move(d.address)
		return pool
	}

	// A standby refuses a serializable transaction at BEGIN, with another error than it gives a write.
	r, classes := twoAttempts()
	for _, opts := range []*sql.TxOptions{nil, {Isolation: sql.LevelSerializable}} {
		pool := stalePool()
		rig.Must(t, ebbsql.Transact(t.Context(), r, pool, opts, running(insert)))
		wantClasses(t, classes, "transient success")
		pool.Close()
	}
	wantNumber(t, db, entries, 2)

	pool := stalePool()
	single, classes := twoAttempts()
	single.Classify = ebbsql.ClassifyFor(pool)
	write := func(ctx context.Context) error { return execute(ctx, pool, insert) }
	if d.driver == "postgres" {
		// lib/pq may have sent the write to the old primary first. So this call fails, and the next finds the new one.
		wantState(t, single.Do(t.Context(), write), "25006")
		rig.Must(t, single.Do(t.Context(), write))
		wantClasses(t, classes, ebb.ClassInDoubt.String()+" success")
	} else {
		rig.Must(t, single.Do(t.Context(), write))
		wantClasses(t, classes, "transient success")
	}
	pool.Close()

	// Half of the old connections are in use when the write fails, and come back before its retry.
	pool = stalePool()
	var held []*sql.Conn
	for range poolSize / 2 {
		conn, err := pool.Conn(t.Context())
		rig.Must(t, err)
		held = append(held, conn)
	}
	returning := &ebb.Retrier{Policy: r.Policy, Observer: func(_ context.Context, e ebb.Event) {
		if e.Kind == ebb.EventWait {
			for _, conn := range held {
				conn.Close()
			}
		}
	}}
	rig.Must(t, ebbsql.Transact(t.Context(), returning, pool, nil, running(insert)))
	pool.Close()

	// A crowd finds every connection in use. Its retries must not close each other's new connections.
	const writers = 2 * poolSize
	pool = stalePool()
	crowd := &ebb.Retrier{Policy: r.Policy}
	var all sync.WaitGroup
	for range writers {
		all.Go(func() {
			if err := ebbsql.Transact(t.Context(), crowd, pool, nil, running(insert)); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	wantNumber(t, db, entries, 4+writers)

	// A retry keeps an idle connection that can write.
	pool.Close()
	address, move := movingName(t, old.address)
	pool = d.openAt(t, address)
	whoAmI := d.pick("SELECT pg_backend_pid()", "SELECT connection_id()")
	var idle, used int
	moving := &ebb.Retrier{Policy: r.Policy, Observer: func(ctx context.Context, e ebb.Event) {
		if e.Kind == ebb.EventWait {
			move(d.address)
			rig.Must(t, pool.QueryRowContext(ctx, whoAmI).Scan(&idle))
		}
	}}
	rig.Must(t, ebbsql.Transact(t.Context(), moving, pool, nil, func(ctx context.Context, tx *ebbsql.Tx) error {
		rig.Must(t, tx.QueryRowContext(ctx, whoAmI).Scan(&used))
		return execute(ctx, tx, insert)
	}))
	if used != idle {
		t.Errorf("the retry ran on connection %d, though %d was idle", used, idle)
	}
}

func writeWhenReadOnly(t *testing.T, _ database, db *sql.DB) {
	takeAll(t, db)()
	r, classes := twoAttempts()
	err := ebbsql.Transact(t.Context(), r, db, &sql.TxOptions{ReadOnly: true}, running(insert))
	wantClasses(t, classes, "permanent")
	if err == nil || db.Stats().Idle != poolSize {
		t.Errorf("got %v, and the pool is %+v", err, db.Stats())
	}
}

func stalePlan(t *testing.T, d database, db *sql.DB) {
	if d.driver != "pgx" {
		t.Skip("only pgx keeps prepared statements by itself")
	}
	const query = "SELECT * FROM accounts WHERE id = $1"
	read := func(ctx context.Context, on executor) error {
		_, err := on.ExecContext(ctx, query, 1)
		return err
	}
	r, classes := twoAttempts()
	rig.Must(t, read(t.Context(), db))
	rig.Must(t, execute(t.Context(), db, "ALTER TABLE accounts ADD a int"))
	rig.Must(t, r.Do(t.Context(), func(ctx context.Context) error { return read(ctx, db) }))
	wantClasses(t, classes, "not_ready success")

	rig.Must(t, execute(t.Context(), db, "ALTER TABLE accounts ADD b int"))
	rig.Must(t, ebbsql.Transact(t.Context(), r, db, nil, func(ctx context.Context, tx *ebbsql.Tx) error {
		return read(ctx, tx)
	}))
	wantClasses(t, classes, "not_ready success")

	err := ebbsql.Transact(t.Context(), r, db, nil, running("SELECT count(*) FROM accounts FOR UPDATE"))
	wantState(t, err, "0A000")
	wantClasses(t, classes, "permanent")
}

// The only server is a standby, which is promoted once it has been passed over.
func noPrimaryYet(t *testing.T, d database, _ *sql.DB) {
	if d.driver == "mysql" {
		t.Skip("target_session_attrs is PostgreSQL's")
	}
	standby := database{standbyOf(t, d.server), d.driver}
	_, port, _ := net.SplitHostPort(standby.address)
	open := func(attrs string) *sql.DB {
		const source = "host=127.0.0.1,127.0.0.1 port=%s user=ebb dbname=postgres sslmode=disable"
		return d.openSource(t, fmt.Sprintf(source, port)+" target_session_attrs="+attrs)
	}
	wantRefused := func(attrs ...string) {
		for _, attrs := range attrs {
			if err := open(attrs).PingContext(t.Context()); ebbsql.Classify(err) != ebb.ClassRefused {
				t.Errorf("%s: %q is %v", attrs, err, ebbsql.Classify(err))
			}
		}
	}
	wantRefused("read-write", "primary")

	admin := standby.open(t)
	r := &ebb.Retrier{Observer: func(ctx context.Context, e ebb.Event) {
		if e.Kind == ebb.EventWait && e.Attempt == 1 {
			rig.Must(t, execute(ctx, admin, "SELECT pg_promote()"))
		}
	}}
	rig.Must(t, ebbsql.Transact(t.Context(), r, open("read-write"), nil, running(insert)))
	wantNumber(t, admin, entries, 1)
	wantRefused("read-only", "standby")
}
