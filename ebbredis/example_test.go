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

func ExampleClassifyFor() {
	ctx := context.Background()
	rdb := redis.NewClient(&redis.Options{Addr: "localhost:6379", MaxRetries: -1})
	cache := &ebb.Retrier{Classify: ebbredis.ClassifyFor(rdb)}

	name, err := ebb.Get(ctx, cache, func(ctx context.Context) (string, error) {
		name, err := rdb.Get(ctx, "user:7").Result()
		return name, ebbredis.Idempotent(err)
	})
	if errors.Is(err, redis.Nil) {
		name = "nobody" // after one attempt
	}
	fmt.Println(name)
}

// This client follows no redirect, so each retry asks it to learn which node now has the key.
func ExampleClassifyFor_cluster() {
	ctx, nodes := context.Background(), []string{"localhost:7000", "localhost:7001"}

	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: nodes, MaxRedirects: -1})
	counters := &ebb.Retrier{Policy: ebb.Policy{Attempts: 5}, Classify: ebbredis.ClassifyFor(rdb)}

	visits, err := ebb.Get(ctx, counters, func(ctx context.Context) (int64, error) {
		if ebb.Attempt(ctx) > 1 {
			rdb.ReloadState(ctx) // in the background
		}
		return rdb.Incr(ctx, "visits").Result()
	})
	fmt.Println(visits, err)
}
