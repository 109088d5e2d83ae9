package infer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/units"
)

// writer writes the scenario by hand, since its comments and their places matter as much as its values.
type writer struct {
	*system
	strings.Builder
}

// Comments line up at commentColumn where they can.
const commentColumn = 44

// line writes one line of YAML, with why, formatted with the values, as its comment.
func (w *writer) line(indent int, text, why string, values ...any) {
	text = strings.Repeat("  ", indent) + text
	if why != "" {
		text = fmt.Sprintf("%-*s  # %s", commentColumn-2, text, fmt.Sprintf(why, values...))
	}
	w.WriteString(text + "\n")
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

func (s *system) write(duration time.Duration, notes []string) []byte {
	w := &writer{system: s}
	heading := report.Terminal{Width: 110}.Wrap("Made by ebb import. " + strings.Join(notes, " "))
	for line := range strings.Lines(heading) {
		w.WriteString("# " + line)
	}
	w.line(0, "name: "+quoted("Traces of "+s.clients[0].node().of.name), "")
	w.line(0, "duration: &run "+units.FormatDuration(duration), "assumed")
	w.line(0, "\nclients:", "")
	for _, c := range s.clients {
		w.client(c)
	}
	w.line(0, "\nservices:", "")
	for i, n := range s.nodes {
		if i > 0 {
			w.line(0, "", "")
		}
		w.service(n)
	}
	w.faults()
	return []byte(w.String())
}

func (w *writer) client(c *client) {
	if c.isBackground {
		w.line(1, quoted(c.name)+":", "work that no traced caller waits for")
	} else {
		w.line(1, quoted(c.name)+":", "")
	}
	rate := "rate: " + units.FormatNumber(rounded(float64(len(c.requests))*w.perSecond)) + "/s"
	requests := counted(len(c.requests), "request")
	switch {
	case w.Rate > 0:
		w.line(2, rate, "from --rate, shared out by %s", requests)
	case w.window == 0:
		w.line(2, rate, "assumed: too few traces to measure it")
	case w.recorded < 1:
		w.line(2, rate, "measured from %s in %s, taken as %s of all",
			requests, windowText(w.window), shareText(w.recorded))
	default:
		w.line(2, rate, "measured from %s in %s", requests, windowText(w.window))
	}
	if !c.isBackground {
		w.line(2, "# deadline: 10s", "not in the traces; without one, callers wait for ever")
	}
	w.line(2, "calls:", "")
	w.line(3, "- service: "+quoted(c.node().name), "")
	switch {
	case c.configured != nil:
		w.configured(4, c.configured, "")
	case c.isBackground:
		w.line(4, "policy: none", "assumed: any retries are in the rate")
		w.line(4, "pinned: true", "since there is no caller to give a policy")
	default:
		w.line(4, "policy: none", "assumed: the caller is not traced")
	}
}

func (w *writer) service(n *node) {
	t, name := n.of, quoted(n.name)+":"
	switch {
	case n.original != nil:
		w.line(1, name, "calls back into %s, whose workers they really share", t.name)
	case n.isPart:
		w.line(1, name, "an operation of %s, whose workers it really shares", t.name)
	case t.seen == 0:
		w.line(1, name, "seen only in its callers' spans, so its work includes the network")
	default:
		w.line(1, name, "")
	}
	if t.instances > 0 {
		w.line(2, fmt.Sprint("replicas: ", t.replicas), "measured: %s in the spans", counted(t.instances, "instance"))
	} else {
		w.line(2, "replicas: 1", "assumed: the spans name no instance")
	}
	if t.roundRobin {
		w.line(2, "balance: round-robin", "measured: requests seldom went to one replica twice running")
	}
	if t.workers.size > 0 && n.original == nil {
		why := "measured: %d of %s queued for them"
		if slices.ContainsFunc(t.requests, func(r *request) bool { return r.leadHidden }) {
			why += "; rough, since waits for a pool hid others"
		}
		w.line(2, fmt.Sprint("workers: ", t.workers.size), why, t.workers.waited, counted(len(t.requests), "request"))
	} else {
		workers, busiest := w.assumedWorkers(n)
		w.line(2, fmt.Sprint("workers: ", workers), "assumed: no limit shows, with up to %d seen at once", busiest)
		w.line(2, "assumed: true", "remove this once workers is right")
	}
	work := n.work()
	w.line(2, "work: "+distribution(work), "measured from %s", counted(len(work), "span"))
	if len(n.steps) > 0 {
		w.line(2, "calls:", "")
	}
	for _, step := range n.steps {
		indent := 3
		if step[0].atOnce && (len(step) > 1 || step[0].times > 1) {
			w.line(3, "- parallel:", "measured: their spans overlap")
			indent = 5
		}
		for _, c := range step {
			w.call(indent, c)
		}
	}
}

func (w *writer) call(indent int, c call) {
	l := c.link
	w.line(indent, "- service: "+quoted(c.to.name), "")
	indent++
	if rounded(c.share) < 1 {
		w.line(indent, "share: "+shareText(c.share), "measured from %s", counted(c.of, "request"))
	}
	if c.times > 1 {
		w.line(indent, fmt.Sprint("times: ", c.times),
			"measured from %s in %s", counted(c.calls, "call"), counted(c.made, "request"))
	}
	if c.optional() {
		w.line(indent, "optional: true",
			"measured: the caller outlived %d of %s", c.survived, counted(c.failed, "failed call"))
	}
	if l.pool.size > 0 {
		why := "measured: %d of %s waited for a place"
		if l.poolHides {
			why += "; it may be the service's workers instead"
		}
		w.line(indent, fmt.Sprint("pool: ", l.pool.size), why, l.pool.waited, counted(len(l.attempts), "attempt"))
	}
	if l.latency >= time.Microsecond {
		w.line(indent, "latency: "+timeText(l.latency), "measured from %s", counted(len(l.attempts), "span"))
	}
	if l.timeout > 0 && (l.configured == nil || l.configured.Policy.Policy.Timeout == 0) {
		w.line(indent, "timeout: "+units.FormatDuration(l.timeout),
			"measured: %s ended after that long", counted(l.timeouts, "attempt"))
	}
	switch policy, why := l.policy(); {
	case l.configured == nil:
		w.line(indent, "policy: "+policy, "%s", why)
	case l.retried > 0:
		w.configured(indent, l.configured, "; the traces show "+policy)
	default:
		w.configured(indent, l.configured, "")
	}
}

func (w *writer) configured(indent int, c *configured, aside string) {
	w.line(indent, "policy: "+c.Policy.Policy.String(), "%s%s", c.why(), aside)
	if platform := c.tunable(); platform != "" {
		w.line(indent, "tunable: "+platform, "so that ebb tune advises only what it can do")
	}
}

func (w *writer) faults() {
	heading := "\n# The failures in the traces, all through the run. ebb drill tries its own faults in their place.\n" +
		"faults:\n"
	for _, n := range w.nodes {
		add := func(kind string, hit, of int) {
			if hit > 0 {
				w.WriteString(heading)
				heading = ""
				fault := fmt.Sprintf("- {service: %s, kind: %s, share: %s, at: 0s, for: *run}",
					quoted(n.name), kind, shareText(float64(hit)/float64(of)))
				w.line(1, fault, "measured: %d of %s", hit, counted(of, "request"))
			}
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

func counted(n int, noun string) string {
	switch stem, endsInY := strings.CutSuffix(noun, "y"); {
	case n == 1:
		return "1 " + noun
	case endsInY:
		return fmt.Sprintf("%d %sies", n, stem)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some lists the first few of many names.
func some(names []string) string {
	const shown = 8
	if len(names) > shown {
		names = append(names[:shown:shown], fmt.Sprintf("and %d more", len(names)-shown))
	}
	return strings.Join(names, ", ")
}
