package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/units"
)

const (
	// looseLimit is the retries at once, or each second, from which a limit changes nothing in the standard
	// scenario: from each of its ten clients, they alone fill the service. A simulation has the last word.
	looseLimit = 30
	// noRealLimit is a number of concurrent retries that one proxy will hardly reach.
	noRealLimit = 1000
)

// A limiting is what the files say about bounding one policy's retries across calls.
type limiting struct {
	holds bool
	doubt string // why a limit that is there, or may be, does not count
	// implicit is set if the retries are the tool's default, which the file does not ask for.
	implicit bool
	fix      string
	// options lists what could be set, the loosest first.
	options func(ebb.Policy) []option
}

// An option is a policy with a limit, and the lines that set it.
type option struct {
	policy     ebb.Policy
	lines      string
	lastResort bool // only for a safe load that the user requires
}

const noLimitReason = "Nothing limits retries across calls, so they multiply the load on a failing service just when it can least bear it."

// fewerAttempts is for a tool that has no limit to set. Lines writes a number of attempts, the first included.
func (d *draft) fewerAttempts(key string, lines func(attempts int) string) {
	d.limit.fix = d.at.tool.name + " has no retry budget. Lower `" + key + "`, or retry only what never reached a server, and accept this finding."
	d.limit.options = func(p ebb.Policy) (options []option) {
		if p.Attempts > 2 {
			p.Attempts = 2
			options = append(options, option{policy: p, lines: lines(2)})
		}
		once := noRetries
		once.Timeout = p.Timeout
		return append(options, option{policy: once, lines: lines(1), lastResort: len(options) > 0})
	}
}

// A backend is what one destination says about retries to it.
type backend struct {
	at       value
	name     string
	inflight setting[int] // no origin: no limit
	percent  float64      // of active requests that may be retries, if that is more than inflight
	others   []string     // keys that affect load and are not modelled
	doubt    string       // why there is no limit, where a reader might expect one
	lines    func(inflight int) string
}

func (b *backend) place() Place { return b.at.place() }

// useRetryBudget reads Envoy's budget, which takes the place of a fixed limit.
func (b *backend) useRetryBudget(budget, percent, maxRetries value) {
	b.at, b.percent, b.inflight = budget, 20, byDefault(3)
	if stated, ok := percent.percent(); ok {
		b.percent = stated
	}
	b.inflight.state(budget.get("minRetryConcurrency").count(0))
	if maxRetries.set() {
		maxRetries.report(ruleIgnored, Info, "`retryBudget` overrides `maxRetries`.", "Remove `maxRetries`.")
	}
}

func (b *backend) noteOthers(block value, names ...string) {
	for _, name := range names {
		if v := block.get(name); v.set() {
			b.others = append(b.others, v.key)
		}
	}
}

func (b *backend) summary() string {
	if b.percent > 0 {
		return fmt.Sprintf("retries at once: %s%% of active requests, and at least %d", units.FormatNumber(b.percent), b.inflight.value)
	}
	return fmt.Sprintf("retries at once: at most %d", b.inflight.value)
}

func (b *backend) list(summary string) {
	b.at.result.Limits = append(b.at.result.Limits, &Limit{b.place(), b.name, b.at.tool.format, summary})
}

// slackness orders backends by how little they limit a policy. It is 1 or more for a limit that changes nothing.
func (b *backend) slackness(attempts int) float64 {
	if b.inflight.origin == "" {
		return 1 << 40
	}
	return max(float64(b.inflight.value)/looseLimit, b.percent/shareOfRetries(attempts))
}

// shareOfRetries is the percentage of all requests that are retries when every attempt fails.
func shareOfRetries(attempts int) float64 { return 100 * float64(attempts-1) / float64(attempts) }

// useBackends applies the loosest limit among those that a route's requests may meet.
func (d *draft) useBackends(backends []*backend, fix string) {
	if d.limit.fix = fix; len(backends) == 0 || !d.retries() {
		return
	}
	d.limit.options = func(p ebb.Policy) []option { return inflightOptions(p, backends) }
	b := backends[0]
	for _, other := range backends {
		if other.slackness(d.attempts.value) > b.slackness(d.attempts.value) {
			b = other
		}
	}
	if len(b.others) > 0 {
		d.note("Not modelled, from %s: %s.", b.name, strings.Join(b.others, ", "))
	}
	d.limit.holds, d.limit.doubt = b.slackness(d.attempts.value) < 1, b.doubt
	if b.inflight.origin == "" {
		return
	}
	if !d.limit.holds {
		d.limit.doubt = fmt.Sprintf("The limit at %s (%s) is too high to change anything.", b.place(), b.summary())
	}
	if b.inflight.value >= noRealLimit || b.percent >= shareOfRetries(d.attempts.value) {
		return
	}
	d.inflight = b.inflight
	switch {
	case b.percent > 0:
		d.inflight.value = max(1, b.inflight.value)
		d.activeShare = b.percent / 100
		d.note("The retry budget at %s grows to %s%% of active requests.", b.place(), units.FormatNumber(b.percent))
	case b.inflight.value == 0:
		d.attempts.state(1, true)
		d.at.ignore(fmt.Sprintf("The limit at %s allows no retries, so this policy does nothing.", b.place()), "Raise that limit, or remove this policy.")
	case b.inflight.origin == Stated:
		d.note("The limit of %d retries at once is set at %s.", b.inflight.value, b.place())
	}
}

func inflightOptions(p ebb.Policy, backends []*backend) (options []option) {
	const mostBlocks = 10 // beyond these, the next run shows the rest
	p.InflightShare = 0
	for _, p.Inflight = range []int{20, 10, 5, 3, 2, 1} {
		var blocks []string
		for _, b := range backends {
			if tooLoose := b.inflight.origin == "" || b.inflight.value > p.Inflight || b.percent > 0; !tooLoose || len(blocks) == mostBlocks {
				continue
			}
			if lines := b.lines(p.Inflight); !slices.Contains(blocks, lines) {
				blocks = append(blocks, lines)
			}
		}
		if len(blocks) > 0 {
			options = append(options, option{policy: p, lines: joinBlocks(blocks)})
		}
	}
	return options
}

// joinBlocks keeps whole objects apart from what is around them.
func joinBlocks(blocks []string) string {
	if slices.ContainsFunc(blocks, func(block string) bool { return strings.HasPrefix(block, "apiVersion") }) {
		return strings.Join(blocks, "---\n")
	}
	return strings.Join(blocks, "")
}

// withoutLimit is the same policy with nothing to bound its retries.
func withoutLimit(p ebb.Policy) ebb.Policy {
	return ebb.Policy{
		Curve: p.Curve, Base: p.Base, Factor: p.Factor, Cap: p.Cap, Jitter: p.Jitter,
		Attempts: p.Attempts, Within: p.Within, Timeout: p.Timeout, Budget: ebb.NoBudget,
	}
}
