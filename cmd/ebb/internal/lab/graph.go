package lab

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/service"
)

type graphRequest struct {
	Scenario string `json:"scenario"`
}

// graph is who calls whom. Its nodes, calls and faults are in the order of a report.Flow's, with the clients first.
type graph struct {
	Name   string       `json:"name"`
	Nodes  []node       `json:"nodes"`
	Faults []graphFault `json:"faults"`
}

type node struct {
	Name   string       `json:"name"`
	Client bool         `json:"client"`
	Detail string       `json:"detail"`
	Tags   []tag        `json:"tags"`
	Routes []graphRoute `json:"routes"` // those that it names
	Calls  []edge       `json:"calls"`  // route by route
}

type graphRoute struct {
	Name   string `json:"name"`
	Detail string `json:"detail"`
	Tags   []tag  `json:"tags"`
}

type edge struct {
	To int `json:"to"` // in Nodes
	// These are places in the Routes of the caller and of the callee. They are 0 for a node that names none.
	FromRoute int   `json:"fromRoute"`
	ToRoute   int   `json:"toRoute"`
	Parallel  int   `json:"parallel"` // neighbours with the same number, other than 0, are made at once
	Optional  bool  `json:"optional"`
	Tags      []tag `json:"tags"`
}

// tag is one setting in brief. Its kind is the setting's key.
type tag struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
}

type graphFault struct {
	Node int    `json:"node"`
	Text string `json:"text"`
}

func callGraph(_ context.Context, request graphRequest, _ progressFunc) (any, error) {
	s, err := parseScenario(request.Scenario)
	if err != nil {
		return nil, err
	}
	return newGraph(s), nil
}

func newGraph(s *service.Scenario) graph {
	clients, services := map[string]int{}, map[string]int{}
	for i, each := range s.Services {
		services[each.Name] = len(s.Clients) + i
	}
	edges := func(fromRoute int, calls []service.Call) []edge {
		all := []edge{}
		for _, c := range calls {
			to := services[c.Service]
			all = append(all, edge{
				To: to, FromRoute: fromRoute, ToRoute: s.Services[to-len(s.Clients)].RouteIndex(c.Route),
				Parallel: c.Parallel, Optional: c.Optional, Tags: callTags(c),
			})
		}
		return all
	}
	g := graph{Name: s.Name, Faults: []graphFault{}}
	for i, c := range s.Clients {
		clients[c.Name] = i
		detail := clientLoad(c) + several(c.Instances, "instances")
		g.Nodes = append(g.Nodes, node{c.Name, true, detail, tags{}, []graphRoute{}, edges(0, c.Calls)})
	}
	for _, each := range s.Services {
		n := serviceNode(each)
		for i, route := range each.AllRoutes() {
			n.Calls = append(n.Calls, edges(i, route.Calls)...)
		}
		g.Nodes = append(g.Nodes, n)
	}
	for _, f := range s.Faults {
		at := services[f.Service]
		if f.Client != "" {
			at = clients[f.Client]
		}
		text := string(f.Kind) + " " + scenario.FaultTime(f)
		if f.Route != "" {
			text = f.Route + ": " + text
		}
		g.Faults = append(g.Faults, graphFault{at, text})
	}
	return g
}

// serviceNode returns the box of a service, as yet without its calls.
func serviceNode(s service.Service) node {
	n := node{Name: s.Name, Tags: serviceTags(s), Routes: []graphRoute{}, Calls: []edge{}}
	n.Detail = report.Plural(s.Workers, "worker") + several(s.Replicas, "replicas")
	if len(s.Routes) == 0 {
		n.Detail = workText(s.Work) + ", " + n.Detail
	}
	for _, route := range s.Routes {
		n.Routes = append(n.Routes, graphRoute{route.Name, workText(route.Work), routeTags(route)})
	}
	return n
}

func workText(work service.Distribution) string {
	return units.FormatDuration(work.Mean.Round(roundingOf(work.Mean)))
}

// roundingOf returns the unit that leaves a time three digits.
func roundingOf(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return unit
}

func clientLoad(c service.Client) string {
	switch {
	case c.Users > 0:
		return report.Counted(c.Users, "user", "users")
	case c.Batch > 0:
		return fmt.Sprintf("a batch of %d", c.Batch)
	}
	return units.FormatRate(c.Rate)
}

// several writes a count to follow other details, or nothing if it is one.
func several(n int, nouns string) string {
	if n < 2 {
		return ""
	}
	return fmt.Sprintf(", %d\u00a0%s", n, nouns)
}

type tags []tag

// add appends a tag, if it applies. Its text is the kind, and then any values.
func (t *tags) add(applies bool, kind string, values ...any) {
	if applies {
		*t = append(*t, tag{kind, strings.TrimSpace(fmt.Sprintln(append([]any{kind}, values...)...))})
	}
}

func serviceTags(s service.Service) tags {
	t := tags{}
	t.add(s.Gate != nil, "gate")
	if s.Queue != nil {
		t.add(true, "queue", *s.Queue)
	}
	t.add(s.QueueTimeout > 0, "queue_timeout", units.FormatDuration(s.QueueTimeout))
	t.add(s.Write, "write")
	t.add(s.Limit > 0, "limit", units.FormatRate(s.Limit))
	t.add(s.Autoscale != nil, "autoscale")
	t.add(s.Assumed, "assumed")
	return t
}

func routeTags(r service.Route) tags {
	t := tags{}
	t.add(r.IsWrite(), "write")
	t.add(r.BypassWorkers, "bypass_workers")
	return t
}

func callTags(c service.Call) tags {
	t := tags{}
	t.add(c.Timeout > 0, "timeout", units.FormatDuration(c.Timeout))
	if c.RetryOn != nil {
		t.add(true, "retry_on", cmp.Or(strings.Join(c.RetryOn.Words(), ", "), "none"))
	}
	if c.Cache != nil {
		t.add(true, "cache", units.FormatShare(c.Cache.Hit))
	}
	t.add(c.Pool > 0, "pool", c.Pool)
	t.add(c.Optional, "optional")
	t.add(c.Share > 0 && c.Share < 1, "share", units.FormatShare(c.Share))
	t.add(c.Times > 1, "times", c.Times)
	t.add(c.Shared, "shared")
	t.add(c.Pinned, "pinned")
	t.add(c.Assumed, "assumed")
	return t
}
