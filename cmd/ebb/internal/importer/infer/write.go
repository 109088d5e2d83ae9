package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/known"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// writer writes the scenario by hand, since its comments and their places matter as much as its values.
type writer struct {
	*system
	strings.Builder
	lines int // written so far

	knownClients, knownServices, knownCalls *section
	factLines                               map[int]int // from a line of the scenario to that of its known fact
}

// Comments line up at commentColumn where they can.
const commentColumn = 44

// line writes one line of YAML, with why as its comment. It stops once the scenario is too long to be read.
func (w *writer) line(indent int, text, why string) {
	if w.Len() > simlimit.FileSize {
		return
	}
	text = strings.Repeat("  ", indent) + text
	if why != "" {
		text = fmt.Sprintf("%-*s  # %s", commentColumn-2, text, why)
	}
	w.WriteString(text + "\n")
	w.lines += 1 + strings.Count(text, "\n")
}

var plainName = lazy.Regexp(`^[A-Za-z][\w./-]*( [\w./-]+)*$`)

// yamlWords are read as something other than text by some version of YAML.
var yamlWords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}

// quoted keeps a name text, in any version of YAML.
func quoted(name string) string {
	if plainName().MatchString(name) && !slices.Contains(yamlWords, strings.ToLower(name)) {
		return name
	}
	return strconv.Quote(name)
}

func (s *system) newWriter() *writer {
	return &writer{
		system:        s,
		knownClients:  newSection("client", s.Known.Clients),
		knownServices: newSection("service or route", s.Known.Services),
		knownCalls:    newSection("call", s.Known.Calls),
		factLines:     map[int]int{},
	}
}

// write returns the scenario's file. It fails if a known fact is about nothing in it.
func (w *writer) write(duration time.Duration, notes []string) ([]byte, error) {
	heading := report.Terminal{Width: 110}.Wrap("Made by ebb import. " + strings.Join(notes, " "))
	for line := range strings.Lines(heading) {
		w.line(0, "# "+strings.TrimSuffix(line, "\n"), "")
	}
	w.line(0, "name: "+quoted("Traces of "+w.clients[0].node().of.name), "")
	w.line(0, "duration: &run "+units.FormatDuration(duration), "assumed")
	w.line(0, "\nclients:", "")
	for _, c := range w.clients {
		w.client(c)
	}
	w.line(0, "\nservices:", "")
	for i, n := range filter(w.nodes, func(n *node) bool { return n == n.of.routes[0] }) {
		if i > 0 {
			w.line(0, "", "")
		}
		w.service(n.of)
	}
	w.faults()
	return []byte(w.String()), cmp.Or(
		w.knownClients.checkNames(&w.Known), w.knownServices.checkNames(&w.Known), w.knownCalls.checkNames(&w.Known))
}

func (w *writer) client(c *client) {
	w.line(1, quoted(c.name)+":", "")
	var b block
	rate, requests := units.FormatNumber(rounded(c.rate))+"/s", report.Plural(len(c.requests), "request")
	switch {
	case w.Rate > 0:
		b.set("rate", rate, "from --rate, shared out by %s", requests)
	case w.window == 0:
		b.set("rate", rate, "assumed: too few traces to measure it")
	case w.recorded < 1:
		share := float64(len(c.requests)) / c.window.Seconds() / c.rate
		b.set("rate", rate, "measured from %s in %s, taken as %s of all",
			requests, windowText(c.window), shareText(share))
	default:
		b.set("rate", rate, "measured from %s in %s", requests, windowText(c.window))
	}
	// If nothing else goes on, the background is what there is to judge.
	if c.isBackground && len(w.entries) > 0 {
		b.set("background", true, "no user waits for it, so it only adds load")
	}
	ofCall, own := splitFacts(w.knownClients.about(c.names()...), "policy", "timeout", "retry_on", known.RetryOnWrites)
	w.writeBlock(2, b, own)
	if !c.isBackground && !hasFact(own, "deadline") {
		w.line(2, "# deadline: 10s", "not in the traces; without one, callers wait for ever")
	}
	w.line(2, "calls:", "")
	w.clientCall(c, ofCall)
}

func (w *writer) service(t *tracedService) {
	why := ""
	if t.seen == 0 {
		why = "seen only in its callers' spans, so its work includes the network"
	}
	w.line(1, quoted(t.name)+":", why)
	facts := w.knownServices.about(known.Any, t.name)
	ofRoutes, own := splitFacts(facts, routeKeys...)
	w.writeBlock(2, w.capacity(t, hasFact(own, "workers")), own)
	if len(t.routes) == 1 {
		w.route(2, t.routes[0], ofRoutes)
		return
	}
	w.line(2, "routes:", "")
	for _, n := range t.routes {
		w.line(3, quoted(n.route)+":", "")
		w.route(4, n, ofRoutes)
	}
}

// routeKeys, in a fact about a service, are about each of its routes.
var routeKeys = []string{"work", "write"}

func (w *writer) capacity(t *tracedService, workersAreKnown bool) (b block) {
	if t.instances > 0 {
		b.set("replicas", t.replicas, "measured: %s in the spans", report.Plural(t.instances, "instance"))
	} else {
		b.set("replicas", 1, "assumed: the spans name no instance")
	}
	if t.roundRobin {
		b.set("balance", "round-robin", "measured: requests seldom went to one replica twice running")
	}
	switch {
	case workersAreKnown:
	case t.workers.size > 0:
		why := "measured: %d of %s queued for them"
		if slices.ContainsFunc(t.requests, func(r *request) bool { return r.leadHidden }) {
			why += "; rough, since waits for a pool hid others"
		}
		b.set("workers", t.workers.size, why, t.workers.waited, report.Plural(len(t.requests), "request"))
	default:
		workers, busiest := w.assumedWorkers(t)
		b.set("workers", workers, "assumed: no limit shows")
		b.set("assumed", true, "until workers is known")
		if w.complete() { // a sample hides most of those that ran together
			b.set("busiest", max(1, busiest), "measured: the most seen at once on one replica")
		}
	}
	return b
}

// route writes a node's work and calls. The facts are those about all its service's routes.
func (w *writer) route(indent int, n *node, facts []known.Fact) {
	var b block
	work := n.work()
	b.set("work", distribution(work), "measured from %s", report.Plural(len(work), "span"))
	if isWriteByName := !n.isAlone() && (service.Route{Name: n.route}).IsWrite(); n.isWrite != isWriteByName {
		b.set("write", n.isWrite, "measured: by its method")
	}
	w.writeBlock(indent, b, slices.Concat(facts, w.knownServices.about(service.RouteName(n.of.name, n.route))))
	w.calls(indent, n)
}

// isWrite reports whether the route is unsafe to repeat, by the user's word or else by the traces.
func (w *writer) isWrite(n *node) bool {
	said, _ := splitFacts(w.knownServices.about(n.names()...), "write")
	if len(said) == 0 {
		return n.isWrite
	}
	return slices.Contains([]string{"true", "on", "yes"}, strings.ToLower(said[len(said)-1].Value))
}

func (w *writer) faults() {
	heading := "\n# The failures in the traces, all through the run. ebb drill tries its own faults in their place.\n" +
		"faults:"
	for _, n := range w.nodes {
		where := "service: " + quoted(n.of.name)
		if !n.isAlone() {
			where += ", route: " + quoted(n.route)
		}
		add := func(kind string, hit, of int) {
			if hit == 0 {
				return
			}
			if heading != "" {
				w.line(0, heading, "")
				heading = ""
			}
			share := shareText(float64(hit) / float64(of))
			w.line(1, fmt.Sprintf("- {%s, kind: %s, share: %s, at: 0s, for: *run}", where, kind, share),
				fmt.Sprintf("measured: %d of %s", hit, report.Plural(of, "request")))
		}
		errors, lost, of := n.faults()
		add("errors", errors, of-lost)
		add("lose", lost, of)
	}
}

func shareText(share float64) string { return units.FormatNumber(rounded(100*share)) + "%" }

func windowText(window time.Duration) string {
	if window > 10*time.Second {
		return units.FormatDuration(window.Round(time.Second))
	}
	return timeText(window)
}

// some lists the first few of many names.
func some(names []string) string {
	const shown = 8
	if len(names) > shown {
		names = append(names[:shown:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(names, ", ")
}
