package ebbsql_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbsql"
)

var errFunds = errors.New("insufficient funds")

func retrier(t *testing.T, text string) *ebb.Retrier {
	t.Helper()
	policy, err := ebb.ParsePolicy(text)
	if err != nil {
		t.Fatal(err)
	}
	return &ebb.Retrier{Policy: policy, Classify: ebbsql.Classify}
}

// open also checks, at the end, that no transaction still holds a connection.
func open(t *testing.T, f *fake) *sql.DB {
	db := f.open()
	t.Cleanup(func() {
		synctest.Wait()
		if held := db.Stats().InUse; held > 0 {
			t.Errorf("%d connections are still in use", held)
		}
		db.Close()
	})
	return db
}

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func update(ctx context.Context, tx *ebbsql.Tx) error {
	_, err := tx.ExecContext(ctx, "UPDATE")
	return err
}

// ending is how a transaction went.
type ending struct {
	runs, written int
	err           error // that the result wraps
	unknown       bool
}

func (want ending) check(ctx context.Context, t *testing.T, r *ebb.Retrier, f *fake, fn func(context.Context, *ebbsql.Tx) error) {
	t.Helper()
	runs := 0
	err := ebbsql.Transact(ctx, r, open(t, f), nil, func(ctx context.Context, tx *ebbsql.Tx) error {
		runs++
		return fn(ctx, tx)
	})
	if runs != want.runs || f.add(0) != want.written || !errors.Is(err, want.err) || errors.Is(err, ebbsql.ErrCommitUnknown) != want.unknown {
		t.Errorf("%d runs, %d written, and error %v; want %+v", runs, f.add(0), err, want)
	}
}

func TestFailureAtEachStep(t *testing.T) {
	errAborted := errors.New("commit unexpectedly resulted in rollback")
	for _, c := range []struct {
		step string
		err  error
		want ending
	}{
		{"CONNECT", errRefused, ending{1, 1, nil, false}},
		{"CONNECT", pgError("28P01"), ending{0, 0, pgError("28P01"), false}},
		{"BEGIN", errReset, ending{1, 1, nil, false}},
		{"UPDATE", errSerialization, ending{2, 1, nil, false}},
		{"UPDATE", errDeadlock, ending{2, 1, nil, false}},
		{"UPDATE", errReset, ending{2, 1, nil, false}},
		{"UPDATE", driver.ErrBadConn, ending{2, 1, nil, false}},
		{"UPDATE", errDuplicate, ending{1, 0, errDuplicate, false}},
		{"COMMIT", errSerialization, ending{2, 1, nil, false}},
		{"COMMIT", pgError("25P03"), ending{2, 1, nil, false}},
		{"COMMIT", errReadOnly, ending{2, 1, nil, false}},
		{"COMMIT", errDuplicate, ending{1, 0, errDuplicate, false}},
		{"COMMIT", errAborted, ending{1, 0, errAborted, false}},
		{"COMMIT", errReset, ending{1, 0, errReset, true}},
		{"REPLY", errReset, ending{1, 1, errReset, true}},
		{"REPLY", driver.ErrBadConn, ending{1, 1, driver.ErrBadConn, true}},
		{"REPLY", pgError("57P01"), ending{1, 1, pgError("57P01"), true}},
		{"REPLY", pgError("40003"), ending{1, 1, pgError("40003"), true}},
		{"REPLY", io.ErrShortBuffer, ending{1, 1, io.ErrShortBuffer, true}},
	} {
		inBubble(t, fmt.Sprint(c.step, " ", c.err), func(t *testing.T) {
			c.want.check(t.Context(), t, &ebb.Retrier{}, failing(c.step, c.err), update)
			c.want.check(context.Background(), t, retrier(t, ""), failing(c.step, c.err), update)
		})
	}
}

func TestNobodyRepeatsAnUnknownCommit(t *testing.T) {
	for name, wrap := range map[string]func(error) error{
		"wrapped":    func(err error) error { return fmt.Errorf("paying: %w", err) },
		"as text":    func(err error) error { return errors.New(err.Error()) },
		"idempotent": ebbsql.Idempotent,
	} {
		inBubble(t, name, func(t *testing.T) {
			f := failing("REPLY", errReset)
			db, eager := open(t, f), &ebb.Retrier{Classify: func(error) ebb.Class { return ebb.ClassTransient }}
			err := eager.Do(t.Context(), func(ctx context.Context) error {
				return wrap(ebbsql.Transact(ctx, eager, db, nil, update))
			})
			if err == nil || f.add(0) != 1 {
				t.Errorf("%d written, and error %v", f.add(0), err)
			}
		})
	}
}

// stalling makes the first step of that name take an hour, and heed no context.
func stalling(t *testing.T, step string) *fake {
	stall := make(chan struct{}, 1)
	stall <- struct{}{}
	return &fake{fail: func(at string) error {
		if at != step {
			return nil
		}
		select {
		case <-stall:
			select {
			case <-time.After(time.Hour):
			case <-t.Context().Done():
			}
		default:
		}
		return nil
	}}
}

func TestTimeRunsOut(t *testing.T) {
	inBubble(t, "the timeout, in COMMIT", func(t *testing.T) {
		began := time.Now()
		ending{1, 1, context.DeadlineExceeded, true}.check(t.Context(), t, retrier(t, "timeout=1s"), stalling(t, "REPLY"), update)
		if took := time.Since(began); took != time.Second {
			t.Errorf("took %v", took)
		}
	})
	inBubble(t, "a cancellation, in COMMIT", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		ending{1, 1, context.Canceled, true}.check(ctx, t, retrier(t, ""), stalling(t, "REPLY"), update)
	})
	inBubble(t, "an outer call's timeout, in COMMIT", func(t *testing.T) {
		f := stalling(t, "REPLY")
		db, outer := open(t, f), &ebb.Retrier{Policy: ebb.Policy{Timeout: time.Second}}
		err := outer.Do(t.Context(), func(ctx context.Context) error { return ebbsql.Transact(ctx, &ebb.Retrier{}, db, nil, update) })
		if !errors.Is(err, ebbsql.ErrCommitUnknown) || f.add(0) != 1 {
			t.Errorf("%d written, and error %v", f.add(0), err)
		}
	})
	inBubble(t, "the timeout, in ROLLBACK", func(t *testing.T) {
		began := time.Now()
		ending{1, 0, errFunds, false}.check(t.Context(), t, retrier(t, "timeout=1s"), stalling(t, "ROLLBACK"),
			func(context.Context, *ebbsql.Tx) error { return errFunds })
		if took := time.Since(began); took != time.Second {
			t.Errorf("took %v", took)
		}
	})
	for name, rest := range map[string]func(*ebbsql.Tx) error{
		"nothing":     func(*ebbsql.Tx) error { return nil },
		"a statement": func(tx *ebbsql.Tx) error { return update(context.Background(), tx) },
	} {
		inBubble(t, "the timeout, before "+name, func(t *testing.T) {
			ending{2, 1, nil, false}.check(t.Context(), t, retrier(t, "timeout=1s"), &fake{}, func(ctx context.Context, tx *ebbsql.Tx) error {
				if err := update(ctx, tx); err != nil || ebb.Attempt(ctx) > 1 {
					return err
				}
				time.Sleep(2 * time.Second)
				return rest(tx)
			})
		})
	}
	inBubble(t, "a cancellation, before COMMIT", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		ending{1, 0, context.Canceled, false}.check(ctx, t, retrier(t, ""), &fake{}, func(ctx context.Context, tx *ebbsql.Tx) error {
			defer cancel()
			return update(ctx, tx)
		})
	})
}

func TestIgnoredDeadlockEndsTheAttempt(t *testing.T) {
	query := func(ctx context.Context, tx *ebbsql.Tx) {
		if rows, err := tx.QueryContext(ctx, "SELECT"); err == nil {
			for rows.Next() {
				_ = rows.Scan(new(int))
			}
		}
	}
	for _, c := range []struct {
		name, step string
		careless   func(context.Context, *ebbsql.Tx)
		written    int
	}{
		{"exec", "DELETE", func(ctx context.Context, tx *ebbsql.Tx) { _, _ = tx.ExecContext(ctx, "DELETE") }, 3},
		{"query", "SELECT", query, 2},
		{"rows", "ROW", query, 2},
		{"row", "SELECT", func(ctx context.Context, tx *ebbsql.Tx) { _ = tx.QueryRowContext(ctx, "SELECT").Scan(new(int)) }, 2},
		{"prepare", "PREPARE", func(ctx context.Context, tx *ebbsql.Tx) { _, _ = tx.PrepareContext(ctx, "SELECT") }, 2},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			want := ending{2, c.written, nil, false}
			want.check(t.Context(), t, retrier(t, ""), failing(c.step, errDeadlock), func(ctx context.Context, tx *ebbsql.Tx) error {
				_ = update(ctx, tx)
				c.careless(ctx, tx)
				_ = update(ctx, tx)
				return nil
			})
			want.check(t.Context(), t, retrier(t, ""), failing(c.step, errDeadlock), func(ctx context.Context, tx *ebbsql.Tx) error {
				_, _ = update(ctx, tx), update(ctx, tx)
				c.careless(ctx, tx)
				return nil
			})
		})
	}
}

func TestWhatTheFunctionDoes(t *testing.T) {
	after := func(then func(*ebbsql.Tx) error) func(context.Context, *ebbsql.Tx) error {
		return func(ctx context.Context, tx *ebbsql.Tx) error { return errors.Join(update(ctx, tx), then(tx)) }
	}
	inBubble(t, "returns its own error", func(t *testing.T) {
		ending{1, 0, errFunds, false}.check(t.Context(), t, &ebb.Retrier{}, &fake{}, after(func(*ebbsql.Tx) error { return errFunds }))
	})
	inBubble(t, "returns one that the hook retries", func(t *testing.T) {
		r := &ebb.Retrier{Classify: func(error) ebb.Class { return ebb.ClassNotReady }}
		ending{3, 0, errFunds, false}.check(t.Context(), t, r, &fake{}, after(func(*ebbsql.Tx) error { return errFunds }))
	})
	inBubble(t, "marks a conflict permanent", func(t *testing.T) {
		ending{1, 0, errDeadlock, false}.check(t.Context(), t, retrier(t, ""), failing("UPDATE", errDeadlock),
			func(ctx context.Context, tx *ebbsql.Tx) error { return ebb.Permanent(update(ctx, tx)) })
	})
	inBubble(t, "keeps only the text of a conflict", func(t *testing.T) {
		ending{2, 1, nil, false}.check(t.Context(), t, retrier(t, ""), failing("UPDATE", errSerialization), func(ctx context.Context, tx *ebbsql.Tx) error {
			if err := update(ctx, tx); err != nil {
				return errors.New(err.Error())
			}
			return nil
		})
	})
	inBubble(t, "goes on from a duplicate", func(t *testing.T) {
		ending{1, 1, nil, false}.check(t.Context(), t, retrier(t, ""), failing("UPDATE", errDuplicate), func(ctx context.Context, tx *ebbsql.Tx) error {
			_ = update(ctx, tx)
			return update(ctx, tx)
		})
	})
	inBubble(t, "commits by itself", func(t *testing.T) {
		commit := after(func(tx *ebbsql.Tx) error { return tx.Unwrap().Commit() })
		ending{1, 1, sql.ErrTxDone, true}.check(t.Context(), t, retrier(t, ""), &fake{}, commit)
		ending{1, 1, errReset, true}.check(t.Context(), t, retrier(t, ""), failing("REPLY", errReset), commit)
	})
	inBubble(t, "panics", func(t *testing.T) {
		f := &fake{}
		defer func() {
			if got := recover(); got != "broken" || f.add(0) != 0 {
				t.Errorf("recovered %v, with %d written", got, f.add(0))
			}
		}()
		_ = ebbsql.Transact(context.Background(), &ebb.Retrier{}, open(t, f), nil, after(func(*ebbsql.Tx) error { panic("broken") }))
	})
}

// Whatever fails or stalls, and whether or not the function heeds it, the result tells the truth.
func TestResultMatchesTheDatabase(t *testing.T) {
	lost := []error{errReset, driver.ErrBadConn, io.ErrUnexpectedEOF, pgError("57P01")}
	refusals := append([]error{errSerialization, errDeadlock}, lost...)
	seen := map[string]int{}
	for seed := range uint64(1000) {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 1))
			draw := func(n int) int {
				mu.Lock()
				defer mu.Unlock()
				return random.IntN(n)
			}
			f := &fake{fail: func(step string) error {
				switch chance := draw(12); {
				case chance == 0 && !strings.HasPrefix(step, "UPDATE"):
					time.Sleep(2 * time.Second)
				case chance == 1 && step == "REPLY":
					return lost[draw(len(lost))]
				case chance == 1:
					return refusals[draw(len(refusals))]
				}
				return nil
			}}
			careful := draw(2) == 0
			err := ebbsql.Transact(t.Context(), retrier(t, "attempts=2 timeout=1s"), open(t, f), nil, func(ctx context.Context, tx *ebbsql.Tx) error {
				for range 3 {
					if err := update(ctx, tx); err != nil && careful {
						return err
					}
				}
				return nil
			})
			time.Sleep(time.Minute) // for a COMMIT that is still on its way
			result := "failed"
			if err == nil {
				result = "committed"
			} else if errors.Is(err, ebbsql.ErrCommitUnknown) {
				result = "unknown"
			}
			seen[fmt.Sprint(result, " ", f.add(0))]++
		})
	}
	if len(seen) != 4 || seen["committed 3"]*seen["failed 0"]*seen["unknown 0"]*seen["unknown 3"] == 0 {
		t.Errorf("results, each with the rows written: %v", seen)
	}
}
