package lab

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
)

// A run allocates for these as it starts, before its memory can be watched.
const (
	maxNodes   = 60      // clients and services
	maxCallers = 100_000 // users, batched calls, and each instance or replica for each of its calls
)

// scenarioFile names the text as the command would be given it.
func scenarioFile(text string) study.File {
	file := study.File{Name: "scenario.yaml", Data: []byte(text)}
	for _, name := range examples.Names() {
		if data, _ := examples.Read(name); string(data) == text {
			file.Name = name
		}
	}
	return file
}

func parseScenario(text string) (*service.Scenario, error) {
	s, err := service.Parse([]byte(text))
	if err == nil {
		err = checkSize(s)
	}
	if err == nil {
		return s, nil
	}
	f := &fault{Message: err.Error(), Setting: "scenario"}
	if located := new(service.Error); errors.As(err, &located) {
		f.Line = located.Line
	}
	return nil, f
}

func checkSize(s *service.Scenario) error {
	if len(s.Clients)+len(s.Services) > maxNodes {
		return fmt.Errorf("the lab takes up to %d clients and services; use the command for more", maxNodes)
	}
	callers := 0.0
	for _, c := range s.Clients {
		callers += float64(c.Users) + float64(c.Batch) + float64(c.Instances)*float64(len(c.Calls))
	}
	for _, each := range s.Services {
		replicas := each.Replicas
		if each.Autoscale != nil {
			replicas = each.Autoscale.Max
		}
		callers += float64(replicas) * float64(max(1, len(each.Calls)))
	}
	if callers > maxCallers {
		return fmt.Errorf("the lab takes up to %d instances, replicas, users and batched calls in all; use the command for more", maxCallers)
	}
	return nil
}

type graphRequest struct {
	Scenario string `json:"scenario"`
}

// graph is who calls whom. Clients come first.
type graph struct {
	Name  string `json:"name"`
	Nodes []node `json:"nodes"`
}

type node struct {
	Name   string   `json:"name"`
	Client bool     `json:"client"`
	Detail string   `json:"detail"`
	Faults []string `json:"faults"`
	Calls  []edge   `json:"calls"`
}

type edge struct {
	To    int    `json:"to"` // in Nodes
	Label string `json:"label"`
}

func callGraph(_ context.Context, request graphRequest, _ func(int, int)) (any, error) {
	s, err := parseScenario(request.Scenario)
	if err != nil {
		return nil, err
	}
	place := map[string]int{}
	for i, each := range s.Services {
		place[each.Name] = len(s.Clients) + i
	}
	g := graph{Name: s.Name}
	add := func(name string, client bool, detail string, calls []service.Call) {
		n := node{Name: name, Client: client, Detail: detail, Faults: []string{}, Calls: []edge{}}
		for _, c := range calls {
			n.Calls = append(n.Calls, edge{place[c.Service], callLabel(c)})
		}
		for _, f := range s.Faults {
			if client && f.Client == name || !client && f.Service == name {
				n.Faults = append(n.Faults, string(f.Kind)+" "+study.FaultTime(f))
			}
		}
		g.Nodes = append(g.Nodes, n)
	}
	for _, c := range s.Clients {
		add(c.Name, true, clientLoad(c)+several(c.Instances, "instances"), c.Calls)
	}
	for _, each := range s.Services {
		work := units.FormatDuration(each.Work.Mean)
		add(each.Name, false, work+several(each.Workers, "workers")+several(each.Replicas, "replicas"), each.Calls)
	}
	return g, nil
}

func clientLoad(c service.Client) string {
	switch {
	case c.Users > 0:
		return fmt.Sprintf("users: %d", c.Users)
	case c.Batch > 0:
		return fmt.Sprintf("a batch of %d", c.Batch)
	}
	return units.FormatRate(c.Rate)
}

func several(n int, nouns string) string {
	if n < 2 {
		return ""
	}
	return fmt.Sprintf(", %d %s", n, nouns)
}

func callLabel(c service.Call) string {
	var words []string
	if c.Timeout > 0 {
		words = append(words, "timeout "+units.FormatDuration(c.Timeout))
	}
	if c.Cache != nil {
		words = append(words, "cached")
	}
	if c.Optional {
		words = append(words, "optional")
	}
	if c.Pinned {
		words = append(words, "pinned")
	}
	return strings.Join(words, ", ")
}
