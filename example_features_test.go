package ebb_test

import (
	"context"
	"fmt"
	"time"

	"github.com/ebbretry/ebb"
)

// The first attempt hangs, and its hedge answers.
func ExampleGet_hedged() {
	ctx := context.Background()
	query := func(ctx context.Context) (string, error) {
		if ebb.Attempt(ctx) == 1 {
			<-ctx.Done()
			return "", ctx.Err()
		}
		return "from the hedge", nil
	}

	search := &ebb.Retrier{Policy: ebb.Policy{Hedge: 30 * time.Millisecond}}
	result, err := ebb.Get(ctx, search, func(ctx context.Context) (string, error) {
		return query(ctx)
	})
	fmt.Println(result, err)
	// Output: from the hedge <nil>
}

func ExampleRetrier_SetPolicy() {
	db := new(ebb.Retrier)
	for _, text := range [][]byte{[]byte("attempts=5 # while the replica is rebuilt\n"), []byte("attempts=five")} {
		policy, err := ebb.ParsePolicy(string(text))
		if err == nil {
			err = db.SetPolicy(policy)
		}
		if err != nil {
			fmt.Println("keeping", db.CurrentPolicy())
		}
	}
	// Output: keeping attempts=5
}
