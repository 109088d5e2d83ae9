package ebbsql_test

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbsql"
)

const poolSize = 16

// fullPool opens a pool with all its connections idle.
func fullPool(t *testing.T, f *fake) *sql.DB {
	db := open(t, f)
	db.SetMaxOpenConns(poolSize)
	db.SetMaxIdleConns(poolSize)
	for range poolSize {
		conn, err := db.Conn(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
	}
	return db
}

// keepBusy has readers take turns at every connection of db, until stop is called.
func keepBusy(t *testing.T, db *sql.DB) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	for n := range 2 * poolSize {
		readers.Go(func() {
			for ctx.Err() == nil {
				if conn, err := db.Conn(ctx); err == nil {
					time.Sleep(time.Duration(10+n) * time.Millisecond)
					conn.Close()
				}
			}
		})
	}
	synctest.Wait()
	return func() {
		cancel()
		readers.Wait()
	}
}

func TestOneRetryOutlastsAFailover(t *testing.T) {
	inBubble(t, "in an idle pool", func(t *testing.T) {
		f := &fake{}
		db := fullPool(t, f)
		f.failOver()
		err := ebbsql.Transact(t.Context(), retrier(t, "attempts=2"), db, nil, update)
		if err != nil || f.add(0) != 1 || db.Stats().OpenConnections != 1 {
			t.Errorf("%d written, with error %v, and the pool is %+v", f.add(0), err, db.Stats())
		}
	})
	for range 20 { // database/sql picks at random among those who wait.
		inBubble(t, "in a pool that readers keep busy", func(t *testing.T) {
			const writers = 5
			f := &fake{}
			db, r := fullPool(t, f), retrier(t, "attempts=2")
			stop := keepBusy(t, db)
			f.failOver()
			var writing sync.WaitGroup
			for range writers {
				writing.Go(func() {
					if err := ebbsql.Transact(t.Context(), r, db, nil, update); err != nil {
						t.Error(err)
					}
				})
			}
			writing.Wait()
			stop()
			if f.add(0) != writers || f.dialed > poolSize {
				t.Errorf("%d written, on %d new connections", f.add(0), f.dialed)
			}
		})
	}
}

func TestASingleStatementOutlastsAFailover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := failing("INSERT", errDuplicate)
		db := fullPool(t, f)
		r := &ebb.Retrier{Policy: ebb.Policy{Attempts: 2}, Classify: ebbsql.ClassifyFor(db)}
		insert := func(ctx context.Context) error {
			_, err := db.ExecContext(ctx, "INSERT")
			return err
		}
		if err := r.Do(t.Context(), insert); !errors.Is(err, errDuplicate) || db.Stats().Idle != poolSize {
			t.Errorf("another error gave %v, and left the pool at %+v", err, db.Stats())
		}
		f.failOver()
		if err := r.Do(t.Context(), insert); err != nil || f.add(0) != 1 {
			t.Errorf("%d written, with error %v", f.add(0), err)
		}
	})
}

func TestAFailoverWithNoRetryStillFreesThePool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fake{}
		db, r := fullPool(t, f), retrier(t, "none")
		f.failOver()
		first := ebbsql.Transact(t.Context(), r, db, nil, update)
		second := ebbsql.Transact(t.Context(), r, db, nil, update)
		if !errors.Is(first, errReadOnly) || second != nil {
			t.Errorf("got %v, and then %v", first, second)
		}
	})
}

func TestAnExpectedRefusalIsNoFailover(t *testing.T) {
	expecting := func(error) ebb.Class { return ebb.ClassAnswered }
	for name, c := range map[string]struct {
		classify func(error) ebb.Class
		opts     *sql.TxOptions
	}{
		"read-only":                {nil, &sql.TxOptions{ReadOnly: true}},
		"read-only, with Classify": {ebbsql.Classify, &sql.TxOptions{ReadOnly: true}},
		"the hook expects it":      {expecting, nil},
	} {
		inBubble(t, name, func(t *testing.T) {
			db := fullPool(t, failing("UPDATE", errReadOnly))
			err := ebbsql.Transact(t.Context(), &ebb.Retrier{Classify: c.classify}, db, c.opts, update)
			if !errors.Is(err, errReadOnly) || db.Stats().Idle != poolSize {
				t.Errorf("got %v, and the pool is %+v", err, db.Stats())
			}
		})
	}
}
