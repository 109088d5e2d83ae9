package ebbsql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbsql"
)

// The first commit loses to another transaction, so the function runs again.
func ExampleTransact() {
	ctx := context.Background()
	db := failing("COMMIT", errSerialization).open() // stands for sql.Open
	defer db.Close()

	r := &ebb.Retrier{Policy: ebb.Policy{Base: 10 * time.Millisecond, Attempts: 10}, Classify: ebbsql.Classify}
	opts := &sql.TxOptions{Isolation: sql.LevelSerializable}

	err := ebbsql.Transact(ctx, r, db, opts, func(ctx context.Context, tx *ebbsql.Tx) error {
		var balance int
		if err := tx.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE id = $1", 7).Scan(&balance); err != nil {
			return err
		}
		if balance < 30 {
			return errFunds // rolls back, and is not retried
		}
		_, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = $1 WHERE id = $2", balance-30, 7)
		return err
	})
	fmt.Println(err)
	// Output: <nil>
}

// The connection breaks while the reply to COMMIT is on its way.
func ExampleTransact_unknownCommit() {
	ctx, r, pay := context.Background(), &ebb.Retrier{}, update
	db := failing("REPLY", io.ErrUnexpectedEOF).open()
	defer db.Close()

	switch err := ebbsql.Transact(ctx, r, db, nil, pay); {
	case err == nil:
		fmt.Println("paid")
	case errors.Is(err, ebbsql.ErrCommitUnknown):
		fmt.Println("perhaps paid: look before paying again")
	default:
		fmt.Println("not paid")
	}
	// Output: perhaps paid: look before paying again
}

// The first read loses its connection.
func ExampleIdempotent() {
	ctx := context.Background()
	db := failing("SELECT", io.ErrUnexpectedEOF).open()
	defer db.Close()
	r := &ebb.Retrier{Policy: ebb.Policy{Base: 10 * time.Millisecond}, Classify: ebbsql.Classify}

	balance, err := ebb.Get(ctx, r, func(ctx context.Context) (balance int, err error) {
		err = db.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE id = $1", 7).Scan(&balance)
		return balance, ebbsql.Idempotent(err)
	})
	fmt.Println(balance, err)
	// Output: 100 <nil>
}
