package infer

import (
	"fmt"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/sim/service"
)

// A scenario runs for usualDuration, or for less if that would plan more than usualRequests.
const usualDuration, usualRequests = 5 * time.Minute, 3e6

// result writes the scenario, reads it back to be sure that it can be played, and notes what is assumed in it.
func (s *system) result() (*Result, error) {
	r := &Result{Notes: append(s.summary(), s.notes...)}
	duration := usualDuration
	if fits := usualRequests / (float64(len(s.requests)) * s.perSecond); fits < duration.Seconds() {
		duration = max(time.Second, time.Duration(fits)*time.Second)
	}
	r.File = s.write(duration, r.Notes)
	scenario, err := service.Parse(r.File)
	if err != nil {
		return nil, fmt.Errorf("the traces make a scenario that cannot be played: %w; "+
			"import those of fewer entry points", err)
	}
	r.Scenario = scenario
	for _, c := range s.clients {
		r.Traced = append(r.Traced, c.traced())
	}
	var assumed []string
	for _, each := range r.Scenario.Services {
		if each.Assumed {
			assumed = append(assumed, each.Name)
		}
	}
	if len(assumed) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf(
			"The capacity of %d of %s is assumed: %s. Set their workers before you trust a verdict.",
			len(assumed), counted(len(s.nodes), "service"), some(assumed)))
	}
	unknown, timed := 0, 0
	s.eachLink(func(l *link) {
		if l.failures == 0 && l.configured == nil {
			unknown++
		}
		if l.timeout > 0 || l.configured != nil && l.configured.Policy.Policy.Timeout != 0 {
			timed++
		}
	})
	if unknown > 0 || timed < len(s.links) {
		r.Notes = append(r.Notes, fmt.Sprintf("Of %s between services, the retries of %d and the timeouts of %d "+
			"are not known, and are left out. Set them in the file, or read them with --config.",
			counted(len(s.links), "link"), unknown, len(s.links)-timed))
	}
	return r, nil
}

// summary says what was read, and what could not be.
func (s *system) summary() []string {
	set := s.set
	notes := []string{fmt.Sprintf("Read %s in %s.", counted(set.Read, "span"), counted(s.traceCount, "trace"))}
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
		return counted(n, noun) + " " + rest
	}
	list("Left out",
		item(set.Untimed, "span", "with no start or duration"), item(s.duplicates, "span", "read before"),
		item(s.unreached, "span", "in a loop of parents, or too deep"),
		item(s.tooDeep, "call", "too many times back into a service"),
		item(set.Skipped, "file", "with no trace"), item(len(set.Truncated), "last line", "cut short"))
	list("Made do with",
		item(s.orphans, "span", "whose parent is missing"), item(len(s.rootless), "trace", "with no root"),
		item(s.repeatedID, "span", "with another's id"), item(set.UnknownKinds, "span", "of an unknown kind"),
		item(s.skewed, "request", "on a skewed clock"), item(s.outlived, "request", "that outlived the caller"))
	switch {
	case s.window == 0 && s.Rate == 0:
		notes = append(notes, "The rate is assumed, since the traces are too few to measure it; give it with --rate.")
	case s.window > 0 && !s.complete():
		notes = append(notes, fmt.Sprintf("The traces are %s of the requests, and a sample cannot show queues: "+
			"no limit was looked for, and any wait counts as work.", shareText(s.recorded)))
	case s.Rate == 0 && s.Sampled == 0:
		notes = append(notes,
			"The rates take these to be all the traces; if they are a sample, give --sampled or --rate.")
	}
	if s.isPaced {
		notes = append(notes, "The requests came at an even pace. The scenario's come at random, and so queue more.")
	}
	return notes
}
