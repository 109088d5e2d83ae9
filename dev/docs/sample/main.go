// Command sample writes the tutorial's traces: a made-up shop, in Zipkin's format.
//
//	go run ./docs/sample | gzip -9n > ../docs/traces.json.gz
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
)

type endpoint struct {
	Service string `json:"serviceName"`
}

type span struct {
	Trace    string   `json:"traceId"`
	ID       string   `json:"id"`
	Parent   string   `json:"parentId,omitempty"`
	Name     string   `json:"name"`
	Kind     string   `json:"kind"`
	Start    int64    `json:"timestamp"`
	Duration int64    `json:"duration"`
	Local    endpoint `json:"localEndpoint"`
}

// Times are in microseconds.
const (
	requests   = 1200
	meanGap    = 20_000
	stockWork  = 42_000
	ownWork    = 2000
	hop        = 250
	firstStart = 1_800_000_000_000_000
)

func main() {
	random := rand.New(rand.NewPCG(1, 1))
	around := func(mean float64) int64 { return int64(mean * (0.5 + random.Float64())) }
	var spans []span
	var stockFree [3]int64 // when each of its workers is
	now := int64(firstStart)
	for request := range requests {
		now += int64(random.ExpFloat64() * meanGap)
		atOrders := now + ownWork + hop
		atStock := atOrders + ownWork + hop
		worker := slices.Index(stockFree[:], slices.Min(stockFree[:]))
		stockFree[worker] = max(stockFree[worker], atStock) + around(stockWork)
		ordersDone := stockFree[worker] + hop + around(ownWork)

		parent := ""
		for i, s := range []struct {
			service, name, kind string
			start, end          int64
		}{
			{"web", "GET /cart", "SERVER", now, ordersDone + hop + around(ownWork)},
			{"web", "GET /orders", "CLIENT", atOrders - hop, ordersDone + hop},
			{"orders", "GET /orders", "SERVER", atOrders, ordersDone},
			{"orders", "GET /stock", "CLIENT", atStock - hop, stockFree[worker] + hop},
			{"stock", "GET /stock", "SERVER", atStock, stockFree[worker]},
		} {
			id := fmt.Sprintf("%016x", request*8+i+1)
			spans = append(spans, span{
				Trace: fmt.Sprintf("%016x", request+1), ID: id, Parent: parent, Name: s.name, Kind: s.kind,
				Start: s.start, Duration: s.end - s.start, Local: endpoint{s.service},
			})
			parent = id
		}
	}
	if err := json.NewEncoder(os.Stdout).Encode(spans); err != nil {
		log.Fatal(err)
	}
}
