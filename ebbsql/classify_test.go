package ebbsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbsql"
)

// sqlServerError is shaped like go-mssqldb's, which cannot be compared.
type sqlServerError struct {
	number int32
	_      []error
}

func (e sqlServerError) Error() string         { return "mssql: failed" }
func (e sqlServerError) SQLErrorNumber() int32 { return e.number }

// pgMessage is a pgError whose message matters.
type pgMessage struct{ state, message string }

func (e pgMessage) Error() string    { return e.message }
func (e pgMessage) SQLState() string { return e.state }

var (
	errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	errReset   = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
)

func TestClassify(t *testing.T) {
	text := errors.New
	for _, group := range []struct {
		class, ifIdempotent ebb.Class
		errs                []error
	}{
		{ebb.ClassAnswered, ebb.ClassAnswered, []error{
			sql.ErrNoRows, errDuplicate, pgError("42601"), pgError("28P01"), pgError("40002"), pgError("P0001"),
			text("Error 1062 (23000): Duplicate entry 'Error 1213 (40001): ' for key 'PRIMARY'"),
			pgMessage{"0A000", "ERROR: cannot use subquery in check constraint"},
			pgMessage{"P0001", "ERROR: cached plan must not change result type"},
		}},
		{ebb.ClassNotReady, ebb.ClassNotReady, []error{
			errSerialization, pgError("40P01"), pgError("55P03"), errDeadlock,
			text("Error 1213: Deadlock found"), text("Error 1205 (HY000): Lock wait timeout exceeded"),
			sqlServerError{number: 1205}, text("database is locked"), text("database is locked (5) (SQLITE_BUSY)"),
			text("sqlite3: database is locked"), text("sqlite3: database table is locked"),
			pgMessage{"0A000", "ERROR: cached plan must not change result type (SQLSTATE 0A000)"},
			text("Error 1615 (HY000): Prepared statement needs to be re-prepared"),
			errors.Join(pgError("25P02"), errSerialization, sql.ErrTxDone),
		}},
		{ebb.ClassRefused, ebb.ClassRefused, []error{
			errRefused, &net.DNSError{IsTemporary: true}, pgError("57P03"),
			text("read only connection"), text("server is in hot standby mode"),
		}},
		{ebb.ClassTransient, ebb.ClassTransient, []error{
			pgError("53300"), text("Error 1040: Too many connections"), errReadOnly,
			pgMessage{"0A000", "pq: cannot use serializable mode in a hot standby"},
			text("Error 1290 (HY000): The MySQL server is running with the --super-read-only option"),
			text("Error 1792 (25006): Cannot execute statement in a READ ONLY transaction"),
			text("Error 1836 (HY000): Running in read-only mode"),
		}},
		{ebb.ClassTimeout, ebb.ClassTimeout, []error{&net.OpError{Op: "dial", Err: os.ErrDeadlineExceeded}}},
		{ebb.ClassInDoubt, ebb.ClassTransient, []error{
			driver.ErrBadConn, io.ErrUnexpectedEOF, errReset, text("invalid connection"), text("conn closed"),
			pgError("57P01"), pgError("08006"), pgError("40003"), pgError("XX000"),
			text("Error 1927 (70100): Connection was killed"), text("Error 1053 (08S01): Server shutdown in progress"),
			errors.Join(errRefused, errReset), errors.Join(errSerialization, io.EOF), errors.Join(errReadOnly, io.EOF),
		}},
		{ebb.ClassInDoubt, ebb.ClassTimeout, []error{
			context.DeadlineExceeded, pgError("57014"), &net.OpError{Op: "read", Err: os.ErrDeadlineExceeded},
		}},
		{ebb.ClassPermanent, ebb.ClassPermanent, []error{
			text("insufficient funds"), sql.ErrTxDone, pgError(""), pgError("4"), sqlServerError{number: 2627},
			text("Error 1364 (HY000): Field 'a' doesn't have a default value"), text("Error 404: not found"),
			text("Error 1290 (HY000): The MySQL server is running with the --secure-file-priv option"),
			text(`no such user "database is locked"`), &fs.PathError{Op: "open", Err: syscall.ENOENT},
		}},
	} {
		for _, err := range group.errs {
			for _, err := range []error{err, fmt.Errorf("saving: %w", err), errors.Join(text("other"), err)} {
				if got := ebbsql.Classify(err); got != group.class {
					t.Errorf("%q is %v, want %v", err, got, group.class)
				}
				if got := ebbsql.Classify(fmt.Errorf("reading: %w", ebbsql.Idempotent(err))); got != group.ifIdempotent {
					t.Errorf("%q, marked idempotent, is %v, want %v", err, got, group.ifIdempotent)
				}
			}
		}
	}
}

func TestIdempotentCoversOnlyWhatItWraps(t *testing.T) {
	if got := ebbsql.Classify(errors.Join(ebbsql.Idempotent(errReset), io.EOF)); got != ebb.ClassInDoubt {
		t.Errorf("got %v", got)
	}
	if err := ebbsql.Idempotent(nil); err != nil {
		t.Errorf("Idempotent(nil) is %v", err)
	}
}

func TestDoSendsAWriteOnce(t *testing.T) {
	for name, write := range map[string]func(context.Context) error{
		"lost":      func(context.Context) error { return errReset },
		"timed out": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		inBubble(t, name, func(t *testing.T) {
			r := retrier(t, "timeout=1s")
			outer, sent := &ebb.Retrier{}, 0
			err := outer.Do(t.Context(), func(ctx context.Context) error {
				return r.Do(ctx, func(ctx context.Context) error { sent++; return write(ctx) })
			})
			if err == nil || sent != 1 {
				t.Errorf("sent %d times, and ended with %v", sent, err)
			}
		})
	}
}

func TestOnlyFailuresOpenTheBreaker(t *testing.T) {
	for err, want := range map[error]ebb.BreakerState{
		sql.ErrNoRows: ebb.BreakerClosed, errDuplicate: ebb.BreakerClosed, errSerialization: ebb.BreakerClosed,
		errFunds: ebb.BreakerClosed, errReset: ebb.BreakerOpen, errRefused: ebb.BreakerOpen,
		errReadOnly: ebb.BreakerOpen,
	} {
		synctest.Test(t, func(t *testing.T) {
			const policy = "none breaker=50% breaker.volume=4"
			plain, transacting, db := retrier(t, policy), retrier(t, policy), open(t, failing("UPDATE", slices.Repeat([]error{err}, 10)...))
			transacting.Classify = nil
			for range 10 {
				_ = plain.Do(t.Context(), func(context.Context) error { return err })
				_ = ebbsql.Transact(t.Context(), transacting, db, nil, update)
			}
			if a, b := plain.State().Breaker, transacting.State().Breaker; a != want || b != want {
				t.Errorf("%q leaves the breaker %v under Do and %v under Transact, want %v", err, a, b, want)
			}
		})
	}
}
