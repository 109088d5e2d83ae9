// Package ebbsql retries work on an SQL database, and does not repeat a write that may have happened.
//
// Each error is read for two things: whether a retry could cure it, and whether the work may have taken effect.
// A single statement that was cut off may have, so [Classify], which is for statements under [ebb.Retrier.Do],
// does not retry it. A transaction has no effect until its commit, so [Transact] and [TransactPgx] run it again
// after any passing failure before then. A commit that gets no answer is never repeated: its error wraps
// [ErrCommitUnknown].
//
// The package imports no driver. It reads the errors of pgx, lib/pq, go-sql-driver/mysql and any driver whose
// errors have a SQLState method, and knows a conflict in SQLite and SQL Server. An error that it does not know
// is not retried.
package ebbsql
