package infer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/platform"
)

// UseConfig takes the policies that ebb check found, and returns notes on what it could not read.
func (o *Options) UseConfig(checked *audit.Result) (notes []string) {
	o.Config = checked.Policies
	if len(o.Config) == 0 {
		notes = append(notes, "The configuration has no retry policy that ebb reads.")
	}
	if checked.Gaps() > 0 {
		notes = append(notes, "Some of the configuration is unread or would be rejected, "+
			"so these may not be the policies that run; see ebb check.")
	}
	return notes
}

// configured is the policy that the configuration gives the calls to a service.
type configured struct {
	*audit.Policy
	rivals int // other policies for the same service, which differ
}

func (c *configured) why() string {
	why := "from " + report.Printable(c.String())
	if c.rivals > 0 {
		why += fmt.Sprintf(", which retries most of the %d for this service", c.rivals+1)
	}
	if c.Fit != audit.Close {
		why += fmt.Sprintf("; ebb check calls the fit %s", c.Fit)
	}
	return why
}

// tunable is empty unless ebb tune knows the tool.
func (c *configured) tunable() string {
	p, _ := platform.Parse(c.Format)
	return p.Name
}

// applyConfig gives the calls to each service the policy that the configuration has for it, if it has one.
func (s *system) applyConfig() {
	if len(s.Config) == 0 {
		return
	}
	used := map[*audit.Policy]bool{}
	found := map[*tracedService]*configured{}
	hosts := map[string][]string{} // the labels of each destination, which is compared with every service
	for _, p := range s.Config {
		for _, destination := range p.Destinations {
			hosts[destination] = hostLabels(destination)
		}
	}
	for _, t := range s.services {
		var operations []string
		for _, requests := range groupBy(t.requests, func(r *request) traces.Name { return r.span.Operation }) {
			operations = append(operations, s.set.Text(requests[0].span.Operation))
		}
		name := hostLabels(t.name)
		isThisService := func(destination string) bool {
			if service, method, isMethod := strings.Cut(destination, "/"); isMethod {
				return hasMethod(operations, service, method)
			}
			return isSameHost(hosts[destination], name)
		}
		policies := filter(s.Config, func(p *audit.Policy) bool {
			return p.Fit != audit.Unfitted && slices.ContainsFunc(p.Destinations, isThisService)
		})
		if len(policies) == 0 {
			continue
		}
		// Spans do not say which route a call took, and the one that retries most is the one to survive.
		byAttempts := func(a, b *audit.Policy) int { return cmp.Compare(mostAttempts(a), mostAttempts(b)) }
		found[t] = &configured{
			slices.MaxFunc(policies, byAttempts),
			len(groupBy(policies, func(p *audit.Policy) ebb.Policy { return p.Policy })) - 1,
		}
		for _, p := range policies {
			used[p] = true
		}
	}
	s.eachLink(func(l *link) { l.configured = found[l.to] })
	for _, c := range s.clients {
		if !c.isBackground {
			c.configured = found[c.node().of]
		}
	}
	var unused []string
	for _, p := range s.Config {
		if !used[p] {
			unused = append(unused, p.String())
		}
	}
	if len(unused) > 0 {
		s.note("Not used, since they name no traced service or cannot be simulated: "+
			"%d of the %d policies in the configuration (%s).", len(unused), len(s.Config), some(unused))
	}
}

func mostAttempts(p *audit.Policy) int {
	if p.Policy.Attempts == ebb.Unlimited {
		return math.MaxInt
	}
	return p.Policy.Attempts
}

// hasMethod reports whether one of the operations is a gRPC method. Either part of that may be *.
func hasMethod(operations []string, service, method string) bool {
	prefix := service + "/" + strings.TrimSuffix(method, "*")
	return slices.ContainsFunc(operations, func(operation string) bool {
		_, rest, found := strings.Cut(operation, prefix)
		return found && (rest == "" || method == "*") || service == "*" && isRPC(operation)
	})
}

// isSameHost compares the labels of two hosts: their services, and their namespaces if both have one.
func isSameHost(a, b []string) bool {
	return a[0] == b[0] && (len(a) == 1 || len(b) == 1 || a[1] == b[1])
}

// isRPC recognises package.Service/Method.
func isRPC(operation string) bool {
	service, method, _ := strings.Cut(strings.TrimPrefix(operation, "/"), "/")
	isMethod := method != "" && !strings.Contains(method, "/")
	return strings.Contains(service, ".") && isMethod && !strings.ContainsAny(operation, " :")
}

// hostLabels reads a host, or a cluster as Istio names it, as a service and then its namespace.
func hostLabels(host string) []string {
	host, _, _ = strings.Cut(host[strings.LastIndexByte(host, '|')+1:], ":")
	return strings.Split(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(host)), ".")
}
