//go:build unix

package sql_test

import (
	"database/sql"
	"errors"
	"fmt"
	"testing"

	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/ebbretry/ebb/dev/internal/rig"
)

type ledgerRow struct{ Entry int }

func (ledgerRow) TableName() string { return "ledger" }

func TestGORM(t *testing.T) {
	d := database{postgres(t), "pgx"}
	for _, prepared := range []bool{false, true} {
		t.Run(fmt.Sprint("PrepareStmt ", prepared), func(t *testing.T) { gormRecipe(t, d, prepared) })
	}
}

func gormRecipe(t *testing.T, d database, prepared bool) {
	ctx, db := t.Context(), d.fresh(t)
	open := func(address string) *gorm.DB {
		dialect := gormpostgres.New(gormpostgres.Config{Conn: d.openAt(t, address)})
		opened, err := gorm.Open(dialect, &gorm.Config{Logger: logger.Discard, PrepareStmt: prepared})
		rig.Must(t, err)
		return opened
	}
	create := func(tx *gorm.DB) error { return tx.Create(&ledgerRow{1}).Error }
	r, classes := twoAttempts()

	wantUnknown(t, db, transactGORM(ctx, r, open(loseReply(t, d.address, "COMMIT", false).address), nil, create))
	wantClasses(t, classes, "in_doubt")

	rig.Must(t, transactGORM(ctx, r, open(loseReply(t, d.address, "INSERT", false).address), nil, create))
	wantClasses(t, classes, "transient success")
	wantNumber(t, db, entries, 2)

	address, move := movingName(t, d.demoted(t).address)
	orm := open(address)
	move(d.address)
	rig.Must(t, transactGORM(ctx, r, orm, &sql.TxOptions{Isolation: sql.LevelSerializable}, create))
	wantClasses(t, classes, "transient success")
	wantNumber(t, db, entries, 3)

	// The first run's writes are rolled back, batches included. GORM's own Transaction becomes a savepoint.
	errUndo := errors.New("undo")
	runs := 0
	rig.Must(t, transactGORM(ctx, r, orm, nil, func(tx *gorm.DB) error {
		rig.Must(t, tx.CreateInBatches([]ledgerRow{{2}, {2}, {2}}, 2).Error)
		_ = tx.Transaction(func(tx *gorm.DB) error { return errors.Join(create(tx), errUndo) })
		runs++
		if runs == 1 {
			return tx.Exec("DO 'BEGIN RAISE serialization_failure; END'").Error
		}
		return nil
	}))
	wantClasses(t, classes, "not_ready success")
	wantNumber(t, db, entries, 6)

	// The recipe has left the caller's own handle outside the transaction.
	rig.Must(t, create(orm))
	wantNumber(t, db, entries, 7)
}
