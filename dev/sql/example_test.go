//go:build unix

package sql_test

import (
	"context"
	"database/sql"
	"log"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"gorm.io/gorm"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbsql"
)

// It needs a server, so it is only compiled. TestPgx runs the like.
func Example_pgx() {
	ctx, r := context.Background(), &ebb.Retrier{Classify: ebbsql.Classify}
	pool, err := pgxpool.New(ctx, "postgres://localhost/bank")
	if err != nil {
		log.Fatal(err)
	}

	opts := pgx.TxOptions{IsoLevel: pgx.Serializable}
	err = ebbsql.TransactPgx(ctx, r, pool, opts, func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "UPDATE accounts SET balance = balance - 30 WHERE id = $1", 7)
		return err
	})

	pool.Close()
	log.Print(err)
}

// transactGORM is the manual's recipe, which TestGORM runs.
func transactGORM(
	ctx context.Context, r *ebb.Retrier, db *gorm.DB, opts *sql.TxOptions, fn func(*gorm.DB) error,
) error {
	pool, err := db.DB()
	if err != nil {
		return err
	}
	return ebbsql.Transact(ctx, r, pool, opts, func(ctx context.Context, tx *ebbsql.Tx) error {
		session := db.WithContext(ctx)
		session.Statement.ConnPool = tx.Unwrap()
		return fn(session)
	})
}
