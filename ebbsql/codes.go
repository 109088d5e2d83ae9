package ebbsql

import (
	"regexp"
	"strings"
)

// stateFaults holds SQLSTATE codes and their two-character classes. Any other is an answer.
var stateFaults = map[string]fault{
	"08":    interrupted,  // connection exception
	"08001": unreachable,  // unable to establish a connection
	"08004": failed,       // the server rejected the connection
	"25P03": failed,       // the server ended a transaction that was idle
	"25P04": overdue,      // transaction timeout
	"40001": conflict,     // serialization failure; in MySQL, a deadlock
	"40003": interrupted,  // statement completion unknown
	"40P01": conflict,     // deadlock
	"53":    interrupted,  // out of disk or memory
	"53300": failed,       // too many connections
	"55P03": conflict,     // lock not available
	"57":    interrupted,  // shutdown, or another act of the operator
	"57014": overdue,      // statement timeout or cancellation
	"57P03": unreachable,  // starting up or shutting down
	"58":    interrupted,  // system error
	"70":    interrupted,  // MySQL: the statement or connection was killed
	"HY":    unrecognized, // MySQL: any error without a state of its own
	"XX":    interrupted,  // internal error
}

func stateFault(state string) fault {
	if f, ok := stateFaults[state]; ok {
		return f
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
	"1020": conflict,    // the record has changed since it was read
	"1040": failed,      // too many connections
	"1180": interrupted, // error during COMMIT
	"1203": failed,      // too many connections for this user
	"1205": conflict,    // lock wait timeout
	"1213": conflict,    // deadlock
	"1969": overdue,     // MariaDB's statement timeout
	"2006": interrupted, // from a proxy: the server has gone away
	"2013": interrupted, // from a proxy: the connection was lost
	"3024": overdue,     // MySQL's statement timeout
	"3572": conflict,    // NOWAIT found a lock
	"4031": interrupted, // the server closed an idle connection
}

var sqlServerFaults = map[int32]fault{
	1205: conflict, // deadlock
	1222: conflict, // lock request timeout
	3960: conflict, // snapshot update conflict
}

// driverFaults holds the drivers' sentinel errors, which only an import could name.
var driverFaults = map[string]fault{
	"invalid connection": interrupted, // go-sql-driver/mysql
	"bad connection":     interrupted,
	"conn closed":        interrupted, // pgx
	"commit unexpectedly resulted in rollback": answered,

	"pq: could not complete operation in a failed transaction": answered,
}

var mysqlText = regexp.MustCompile(`^Error (\d+)(?: \((\w{5})\))?: `)

// textFault reads an error that has no method to give its code. Only the start
// of the text counts, since the rest may quote a user's data.
func textFault(text string) fault {
	if match := mysqlText.FindStringSubmatch(text); match != nil {
		if f, ok := mysqlFaults[match[1]]; ok {
			return f
		}
		return stateFault(match[2])
	}
	// SQLite's own words for SQLITE_BUSY and SQLITE_LOCKED.
	if strings.HasPrefix(text, "database is locked") || strings.HasPrefix(text, "database table is locked") {
		return conflict
	}
	return driverFaults[text]
}
