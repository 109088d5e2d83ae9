package drill

import (
	"fmt"
	"strings"
	"testing"
)

// Both of web's routes go to orders, where only POST goes on to inventory.
const twoRoutes = `
clients:
  buyers: {rate: 4/s, calls: [{service: web, route: buy, timeout: 1s, policy: none}]}
  trackers: {rate: 4/s, calls: [{service: web, route: track, timeout: 1s, policy: none}]}
services:
  web:
    workers: %d
    routes:
      buy: {work: 1ms, calls: [{service: orders, route: POST, timeout: 900ms, policy: none}]}
      track: {work: 1ms, calls: [{service: orders, route: GET, timeout: 900ms, policy: none}]}
  orders:
    workers: %d
    %s
    routes:
      GET: {work: 20ms%s}
      POST: {work: 20ms, calls: [{service: inventory, policy: none}]}
  inventory: {workers: 99, work: 20ms}`

func TestARouteIsStarvedWhereItFindsNoWorker(t *testing.T) {
	for _, row := range []struct {
		webWorkers, orderWorkers int
		queue, bypass            string
		want                     string
	}{
		{999, 4, "", "", "orders[GET] by orders[POST]"},
		{999, 4, "queue: 0", "", "orders[GET] by orders[POST]"},
		{4, 4, "", "", "orders[GET] by orders[POST]"}, // web[track] fails too, but for want of orders[GET]
		{2, 999, "", "", "web[track] by web[buy]"},
		{999, 999, "", "", ""},
		{999, 4, "", ", bypass_workers: true", ""},
	} {
		s, p := planned(t, fmt.Sprintf(twoRoutes, row.webWorkers, row.orderWorkers, row.queue, row.bypass))
		cases := []Case{p.Cases[0], caseNamed(p, "inventory hung"), caseNamed(p, "inventory errors"), caseNamed(p, "orders dead")}
		cells, err := p.Grid(t.Context(), s, cases, oneSeed)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, found := range starvations(s, cells) {
			got = append(got, found.route+" by "+found.by)
			if found.cell.String() != "inventory hung" || found.before < 0.99 || found.after > 0.9 {
				t.Errorf("%+v: under %v, from %v to %v", row, found.cell, found.before, found.after)
			}
		}
		if strings.Join(got, ", ") != row.want {
			t.Errorf("%+v: got %q", row, got)
		}
	}
}
