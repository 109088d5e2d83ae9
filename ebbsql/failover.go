package ebbsql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
)

// After a failover, new connections go to the new primary, but the old primary may live on as a standby. A pool's
// connections to it are then healthy, so database/sql keeps them for ever. It has no call to replace them, so the
// functions here take them from the pool and close them one at a time.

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
