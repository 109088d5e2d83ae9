package ebbsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/ebbretry/ebb"
)

// ClassifyFor is [Classify] for single statements on db. When a read-only server refuses a write, as a primary does
// once a failover has demoted it, the hook also closes db's idle connections, so that the retry opens a new one.
// It cannot close those that are in use, so in a pool that is never idle only [Transact] is sure to get away.
//
// With lib/pq, it retries only an error that is marked [Idempotent]. That driver has database/sql send a statement
// again when its reply is lost, so even "connection refused" may come after a send that took effect.
func ClassifyFor(db *sql.DB) func(error) ebb.Class {
	classify := classifyAndLeave(func() {
		// A hook has no context, and would wait for a connection if another call took the last idle one first.
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		closeIdleConns(ctx, db)
	})
	if fmt.Sprintf("%T", db.Driver()) != "*pq.Driver" {
		return classify
	}
	return func(err error) ebb.Class {
		class := classify(err)
		var marked *repeatableError
		if diagnose(err).retryable() && !errors.As(err, &marked) {
			return ebb.ClassInDoubt
		}
		return class
	}
}

// ClassifyForPgx is [ClassifyFor] for a *pgxpool.Pool, whose Reset replaces every connection, idle or not.
func ClassifyForPgx(pool interface{ Reset() }) func(error) ebb.Class {
	return classifyAndLeave(pool.Reset)
}

// classifyAndLeave returns Classify, with a call to leaveServer for each error that shows a read-only server.
func classifyAndLeave(leaveServer func()) func(error) ebb.Class {
	return func(err error) ebb.Class {
		if diagnose(err) == readOnlyServer {
			leaveServer()
		}
		return Classify(err)
	}
}

// After a failover, new connections go to the new primary, but the old primary may live on as a standby. A pool's
// connections to it are then healthy, so database/sql keeps them for ever. It has no call to replace them, so the
// functions below take them from the pool and close them one at a time.

// Each of these queries returns a row if its connection cannot write.
const (
	postgresReadOnlyQuery = "SELECT 1 WHERE current_setting('transaction_read_only') = 'on'"
	mysqlReadOnlyQuery    = "SHOW VARIABLES WHERE Value <> 'OFF' AND Variable_name IN " +
		"('read_only', 'innodb_read_only', 'transaction_read_only', 'tx_read_only')"
)

// readOnlyQueryFor picks the query for the kind of database that gave err.
func readOnlyQueryFor(err error) string {
	var withState sqlStateError
	if errors.As(err, &withState) {
		return postgresReadOnlyQuery
	}
	return mysqlReadOnlyQuery
}

// closeIdleConns closes the connections that are idle in db's pool.
func closeIdleConns(ctx context.Context, db *sql.DB) {
	for range db.Stats().Idle {
		if db.Stats().Idle == 0 {
			return // Other calls have taken the rest.
		}
		conn, err := db.Conn(ctx)
		if err != nil {
			return
		}
		discard(conn)
	}
}

// connAfterFailover returns a connection that is new, or that can write.
//
// Connections that were in use during closeIdleConns have since come back to the pool, and it closes each of those
// that it meets. It tests them first, so that a crowd of retries does not close each other's new connections.
func connAfterFailover(ctx context.Context, db *sql.DB, readOnlyQuery string) (*sql.Conn, error) {
	// There are no more old connections than this. The bound ends the search while no server can write.
	for range db.Stats().OpenConnections {
		isNew := willDial(db.Stats())
		conn, err := db.Conn(ctx)
		if err != nil || isNew || canWrite(ctx, conn, readOnlyQuery) {
			return conn, err
		}
		discard(conn)
	}
	return db.Conn(ctx)
}

// willDial reports whether a pool would open a new connection if it were asked for one now.
func willDial(pool sql.DBStats) bool {
	full := pool.MaxOpenConnections > 0 && pool.OpenConnections >= pool.MaxOpenConnections
	return pool.Idle == 0 && !full
}

// canWrite is false if the query fails, since a new connection is then the safer choice.
func canWrite(ctx context.Context, conn *sql.Conn, readOnlyQuery string) bool {
	// Scan reports that there is no row before it looks at its arguments.
	return errors.Is(conn.QueryRowContext(ctx, readOnlyQuery).Scan(), sql.ErrNoRows)
}

// discard closes conn for good. driver.ErrBadConn is how database/sql is told not to put it back in the pool.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}
