package ebbredis_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
	"github.com/ebbretry/ebb/ebbredis"
)

// However many processes run this, together they send 100 requests a second.
func ExampleStore() {
	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	store := &ebbredis.Store{Client: rdb, Name: "payments"}
	defer store.Close()

	client := &http.Client{Transport: &ebbhttp.Transport{
		Policy:   ebb.Policy{Rate: 100},
		Shared:   store,
		Observer: ebb.LogTo(nil),
	}}

	resp, err := client.Get("https://payments.example.com/balance")
	if err != nil {
		log.Print(err)
		return
	}
	defer resp.Body.Close()
}

func ExampleClassify() {
	ctx := context.Background()
	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379", MaxRetries: -1})
	cache := &ebb.Retrier{Classify: ebbredis.Classify}

	name, err := ebb.Get(ctx, cache, func(ctx context.Context) (string, error) {
		name, err := rdb.Get(ctx, "user:7").Result()
		return name, ebbredis.Idempotent(err)
	})
	if errors.Is(err, redis.Nil) {
		name = "nobody" // after one attempt
	}
	fmt.Println(name)
}
