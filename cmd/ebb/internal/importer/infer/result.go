package infer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/service"
)

// A scenario runs for usualDuration, or for less if that would plan more than usualRequests.
const usualDuration, usualRequests = 5 * time.Minute, 3e6

// result writes the scenario, reads it back to be sure that it can be played, and notes what is assumed in it.
func (s *system) result() (*Result, error) {
	r := &Result{Notes: append(s.summary(), s.notes...), window: s.window}
	duration := usualDuration
	if fits := usualRequests / s.rateOf(s.requests); fits < duration.Seconds() {
		duration = max(time.Second, time.Duration(fits)*time.Second)
	}
	w := s.newWriter()
	file, err := w.write(duration, r.Notes)
	if err != nil {
		return nil, err
	}
	scenario, err := service.Parse(file)
	if err != nil {
		return nil, w.explain(err)
	}
	r.File, r.Scenario = file, scenario
	for _, c := range s.clients {
		r.Traced = append(r.Traced, c.traced())
	}
	r.Notes = append(r.Notes, guesses(scenario)...)
	return r, nil
}

// guesses lists what the scenario marks as assumed, and the clients that it gives no deadline, by the names that the
// file of known facts takes.
func guesses(s *service.Scenario) (notes []string) {
	var services, calls, clients []string
	for _, c := range s.Clients {
		if c.Deadline == 0 && !c.Background {
			clients = append(clients, c.Name)
		}
	}
	for _, each := range s.Services {
		if each.Assumed {
			services = append(services, each.Name)
		}
	}
	for _, c := range s.Calls() {
		if name := c.Caller + "." + c.Service; c.Assumed && !slices.Contains(calls, name) {
			calls = append(calls, name)
		}
	}
	if len(services) > 0 {
		notes = append(notes, fmt.Sprintf("The capacity of %d of %s is assumed: %s. Give their workers with --known.",
			len(services), report.Plural(len(s.Services), "service"), some(services)))
	}
	if len(calls) > 0 {
		notes = append(notes, fmt.Sprintf("The policy or the timeout of %s is assumed: %s. "+
			"Give them with --known, or read them with --config.", report.Plural(len(calls), "call"), some(calls)))
	}
	if len(clients) > 0 {
		notes = append(notes, fmt.Sprintf("The deadline of %s is assumed to be none: %s. "+
			"Give how long users wait with --known.", report.Plural(len(clients), "client"), some(clients)))
	}
	return notes
}

// summary says what was read, and what could not be.
func (s *system) summary() []string {
	set := s.set
	read := s.traceCount + set.Trimmed
	notes := []string{fmt.Sprintf("Read %s in %s.", report.Plural(set.Read, "span"), report.Plural(read, "trace"))}
	if set.Kept < 1 {
		notes[0] = fmt.Sprintf("Read %d spans. The most that are held is %d, "+
			"so %s of the traces were kept, at random, and the rates allow for that.",
			set.Read, traces.MostSpans, shareText(set.Kept))
	}
	list := func(heading string, items ...string) {
		items = filter(items, func(item string) bool { return item != "" })
		if len(items) > 0 {
			notes = append(notes, heading+": "+strings.Join(items, "; ")+".")
		}
	}
	item := func(n int, noun, rest string) string {
		if n == 0 {
			return ""
		}
		return report.Plural(n, noun) + " " + rest
	}
	list("Left out",
		item(set.Untimed, "span", "with no start or duration"), item(s.duplicates, "span", "read before"),
		item(s.unreached, "span", "in a loop of parents, or too deep"),
		item(s.tooDeep, "call", "too many times back into a route"),
		item(set.Skipped, "file", "with no trace"),
		item(set.Trimmed, "trace", "from the first and last seconds, when only some services' spans arrived"))
	list("Made do with",
		item(s.orphans, "span", "whose parent is missing"), item(len(s.rootless), "trace", "with no root"),
		item(s.repeatedID, "span", "with another's id"), item(set.UnknownKinds, "span", "of an unknown kind"),
		item(s.skewed, "request", "on a skewed clock"), item(s.outlived, "request", "that outlived the caller"),
		item(len(set.Truncated), "file", "whose last batch is cut short"))
	switch {
	case s.window == 0 && s.Rate == 0:
		notes = append(notes, "The rate is assumed, since the traces are too few to measure it; give it with --rate.")
	case s.window > 0 && !s.complete():
		notes = append(notes, fmt.Sprintf("The traces are %s of the requests, and a sample cannot show queues: "+
			"no limit was looked for, and any wait counts as work.", shareText(s.recorded)))
	case s.Rate == 0 && s.Sampled == 0 && s.recorded == set.Kept:
		notes = append(notes,
			"The rates take these to be all the traces; if they are a sample, give --sampled or --rate.")
	}
	if s.isPaced {
		notes = append(notes, "The requests came at an even pace. The scenario's come at random, and so queue more.")
	}
	return notes
}
