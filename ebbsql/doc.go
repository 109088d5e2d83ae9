// Package ebbsql retries work on a [database/sql] database, and does not repeat
// a write that may have happened.
//
// [Transact] runs a transaction, and runs it again after a serialization failure,
// a deadlock, or a connection that was lost before the commit. [Classify] is for
// single statements under [ebb.Retrier.Do].
//
// It imports no driver. It reads the errors of pgx, lib/pq, go-sql-driver/mysql
// and any driver whose errors have a SQLState method, and knows a conflict in
// SQLite and SQL Server. An error that it does not know is not retried.
package ebbsql
