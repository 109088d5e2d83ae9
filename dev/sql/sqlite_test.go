//go:build unix

package sql_test

import (
	"context"
	"database/sql"
	"testing"

	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/rig"
	"github.com/ebbretry/ebb/ebbsql"
)

// A writer's lock stops the INSERT, and a reader's stops the COMMIT. Either is let go during the wait.
func TestABusySQLiteIsRetried(t *testing.T) {
	for _, locking := range []string{"UPDATE ledger SET entry = 0", entries} {
		db, err := sql.Open("sqlite3", "file:"+t.TempDir()+"/test.db?_pragma=busy_timeout(0)")
		rig.Must(t, err)
		defer db.Close()
		rig.Must(t, execute(t.Context(), db, "CREATE TABLE ledger (entry int)"))
		holder, err := db.Begin()
		rig.Must(t, err)
		rig.Must(t, execute(t.Context(), holder, locking))

		var first ebb.Class
		r := &ebb.Retrier{Observer: func(_ context.Context, e ebb.Event) {
			if e.Kind == ebb.EventAttempt && e.Attempt == 1 {
				first = e.Class
				rig.Must(t, holder.Rollback())
			}
		}}
		rig.Must(t, ebbsql.Transact(t.Context(), r, db, nil, running(insert)))
		wantNumber(t, db, entries, 1)
		if first != ebb.ClassNotReady {
			t.Errorf("behind %q, the first attempt was %v", locking, first)
		}
	}
}
