package ebbsql

import (
	"regexp"
	"strings"
)

// stateFaults holds SQLSTATE codes, and the two-character classes that stand for the codes that are not listed.
// Any other code is a healthy answer.
var stateFaults = map[string]fault{
	"08":    failedInDoubt,   // connection exception
	"08001": unreachable,     // unable to establish a connection
	"08004": failed,          // the server rejected the connection
	"25006": readOnlyServer,  // a write in a read-only transaction, which on a standby every transaction is
	"25P03": failed,          // the server ended a transaction that was idle
	"25P04": timedOutInDoubt, // transaction timeout
	"40001": conflict,        // serialization failure; in MySQL, a deadlock
	"40003": failedInDoubt,   // statement completion unknown
	"40P01": conflict,        // deadlock
	"53":    failedInDoubt,   // out of disk or memory
	"53300": failed,          // too many connections
	"55P03": conflict,        // lock not available
	"57":    failedInDoubt,   // shutdown, or another act of the operator
	"57014": timedOutInDoubt, // statement timeout or cancellation
	"57P03": unreachable,     // starting up or shutting down
	"58":    failedInDoubt,   // system error
	"70":    failedInDoubt,   // MySQL: the statement or connection was killed
	"HY":    unrecognized,    // MySQL: any error without a state of its own
	"XX":    failedInDoubt,   // internal error
}

// featureNotSupported is the code that PostgreSQL gives to many mistakes in a query, and also to the passing
// failures in unsupportedFaults. Only the message tells them apart.
const featureNotSupported = "0A000"

var unsupportedFaults = map[string]fault{
	// A migration has changed a prepared query's columns. pgx forgets the statement, and prepares it afresh.
	"cached plan must not change result type": conflict,
	// A standby refuses these at BEGIN, before any write could get 25006. lib/pq always asks for the second.
	"cannot use serializable mode in a hot standby":          readOnlyServer,
	"cannot set transaction read-write mode during recovery": readOnlyServer,
}

// stateFault reads a SQLSTATE code, and the error's text where the code says too little.
func stateFault(state, text string) fault {
	if f, ok := stateFaults[state]; ok {
		return f
	}
	if state == featureNotSupported {
		for message, f := range unsupportedFaults {
			if strings.Contains(text, message) {
				return f
			}
		}
	}
	if len(state) != 5 {
		return unrecognized
	}
	if f, ok := stateFaults[state[:2]]; ok {
		return f
	}
	return answered
}

// mysqlFaults holds the errors of MySQL and MariaDB whose SQLSTATE is missing or says too little.
var mysqlFaults = map[string]fault{
	"1020": conflict,        // the record has changed since it was read
	"1040": failed,          // too many connections
	"1180": failedInDoubt,   // error during COMMIT
	"1203": failed,          // too many connections for this user
	"1205": conflict,        // lock wait timeout
	"1213": conflict,        // deadlock
	"1615": conflict,        // a prepared statement needs to be prepared again, since its table has changed
	"1792": readOnlyServer,  // a write in a read-only transaction
	"1836": readOnlyServer,  // running in read-only mode
	"1969": timedOutInDoubt, // MariaDB's statement timeout
	"2006": failedInDoubt,   // from a proxy: the server has gone away
	"2013": failedInDoubt,   // from a proxy: the connection was lost
	"3024": timedOutInDoubt, // MySQL's statement timeout
	"3572": conflict,        // NOWAIT found a lock
	"4031": failedInDoubt,   // the server closed an idle connection
}

// mysqlOptionPrevents is the error of a statement that one of the server's options forbids. Its message names the
// option, which after a failover is --read-only or --super-read-only.
const mysqlOptionPrevents = "1290"

// mysqlFault reads an error of MySQL or MariaDB. state is empty if the error has none.
func mysqlFault(number, state, text string) fault {
	if f, ok := mysqlFaults[number]; ok {
		return f
	}
	if number == mysqlOptionPrevents && strings.Contains(text, "read-only") {
		return readOnlyServer
	}
	return stateFault(state, text)
}

var sqlServerFaults = map[int32]fault{
	1205: conflict, // deadlock
	1222: conflict, // lock request timeout
	3960: conflict, // snapshot update conflict
}

// driverFaults holds the whole text of errors that the drivers make themselves. Only an import could name them.
var driverFaults = map[string]fault{
	"invalid connection": failedInDoubt, // go-sql-driver/mysql
	"bad connection":     failedInDoubt, // go-sql-driver/mysql
	"conn closed":        failedInDoubt, // pgx

	// COMMIT was refused, since a statement had failed.
	"commit unexpectedly resulted in rollback":                 answered, // pgx
	"pq: could not complete operation in a failed transaction": answered,

	// A server is not of the kind that target_session_attrs asks for, as when no standby has been promoted yet.
	"read only connection":              unreachable, // pgx
	"connection is not read only":       unreachable, // pgx
	"server is in standby mode":         unreachable, // pgx
	"server is not in hot standby mode": unreachable, // pgx and lib/pq
	"server is in hot standby mode":     unreachable, // lib/pq
	"session is read-only":              unreachable, // lib/pq
	"session is not read-only":          unreachable, // lib/pq
}

var (
	// mysqlText is how go-sql-driver/mysql starts an error: its number, and then its SQLSTATE if it has one.
	mysqlText = regexp.MustCompile(`^Error (\d+)(?: \((\w{5})\))?: `)
	// sqliteLockedText is SQLite's own words for SQLITE_BUSY and SQLITE_LOCKED. ncruces/go-sqlite3 adds the prefix.
	sqliteLockedText = regexp.MustCompile(`^(sqlite3: )?database (table )?is locked`)
)

// textFault reads an error that has no method to give its code. Only the start
// of the text says what kind it is, since the rest may quote a user's data.
func textFault(text string) fault {
	if match := mysqlText.FindStringSubmatch(text); match != nil {
		return mysqlFault(match[1], match[2], text)
	}
	if sqliteLockedText.MatchString(text) {
		return conflict
	}
	return driverFaults[text]
}
