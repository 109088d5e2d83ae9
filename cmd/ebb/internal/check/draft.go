package check

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/units"
)

// A setting is a value and who chose it. One with no origin does not apply.
type setting[T any] struct {
	value  T
	origin Origin
}

func byDefault[T any](value T) setting[T] { return setting[T]{value, Default} }
func assumed[T any](value T) setting[T]   { return setting[T]{value, Assumed} }

// state takes the file's value, if it has one.
func (s *setting[T]) state(value T, ok bool) {
	if ok {
		*s = setting[T]{value, Stated}
	}
}

// A draft is a policy in its tool's terms. Each reader fills one in, and publish does the rest.
type draft struct {
	at   value
	name string
	// destinations become the Policy's.
	destinations []string

	attempts   setting[int]           // with the first; or ebb.Unlimited
	base, cap  setting[time.Duration] // a cap of 0 is none
	factor     setting[float64]
	fullJitter bool
	spread     setting[float64]       // otherwise waits vary by ± this share
	timeout    setting[time.Duration] // of one attempt; 0 is none
	total      setting[time.Duration] // of the call; 0 is none
	hedge      setting[time.Duration] // after which a slow attempt gets another beside it
	retryOn    setting[[]string]
	// jitterFirst is set if the cap applies after the spread, so that no wait passes it.
	jitterFirst bool
	// timeoutIsFinal is set if an attempt that times out is not retried.
	timeoutIsFinal bool
	// hedgesOnTimeout is set if that attempt is not cancelled, which makes its timeout a hedge.
	hedgesOnTimeout bool

	inflight    setting[int]
	activeShare float64 // of the requests, up to which inflight grows
	budget      float64 // earned by a success
	reserve     int
	breaker     ebb.Policy // only its Breaker fields
	limit       limiting

	findings []Finding
	fit      Fit
	notes    []string
	// fitFix is the remedy for attempts that do not fit in the total timeout.
	fitFix string
}

func (d *draft) note(format string, args ...any) {
	if note := fmt.Sprintf(d.at.spell(format), args...); !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}

// report adds a finding about the policy as a whole.
func (d *draft) report(rule string, severity Severity, reason, fix string) {
	d.findings = append(d.findings, d.at.finding(rule, severity, reason, fix))
}

// sendsTo takes the destinations from a list of objects with names.
func (d *draft) sendsTo(targets []value) {
	for _, target := range targets {
		d.destinations = append(d.destinations, target.get("name").text())
	}
}

func (d *draft) retries() bool { return d.attempts.value > 1 }

// differs records one way in which the ebb policy is not the real one.
func (d *draft) differs(fit Fit) { d.fit = d.fit.and(fit) }

func (d *draft) publish() {
	if d.retries() && d.hedge.value > 0 {
		d.fit = Unfitted
		d.note("ebb's `hedge` sends one more attempt, and stops when the service is overloaded. This policy does not, so a simulation would flatter it.")
	}
	if d.retries() && d.timeoutIsFinal {
		d.differs(Harsher)
	}
	p := &Policy{
		Place: d.at.place(), Name: d.name, Format: d.at.tool.format, Destinations: d.destinations,
		Policy: d.policy(), Settings: d.settings(), Fit: cmp.Or(d.fit, Close),
	}
	if d.attempts.origin != Assumed && d.attempts.value != ebb.Unlimited {
		p.Attempts = new(int)
		*p.Attempts = d.attempts.value
	}
	if d.retries() && d.factor.origin != "" && d.factor.value < 1 {
		d.note("A multiplier below 1 shrinks the waits. Here they stay at the first.")
	}
	p.Notes = append([]string{}, d.notes...)
	d.checkFit()
	// With the policy in it, a baseline does not go on accepting a finding after the policy has changed.
	about := d.name + ": " + p.Policy.String()
	if d.retries() {
		p.limit, p.noLimit = d.limit, d.at.finding(ruleNoLimit, Warning, strings.TrimSpace(noLimitReason+" "+d.limit.doubt), d.limit.fix)
		if p.noLimit.About = about; d.limit.implicit {
			p.noLimit.Severity = Info
		}
		if !d.limit.holds {
			d.at.add(p.noLimit)
		}
	}
	for _, f := range d.findings {
		f.About = about
		d.at.add(f)
	}
	d.at.result.Policies = append(d.at.result.Policies, p)
}

func (d *draft) policy() ebb.Policy {
	p := ebb.Policy{Attempts: d.attempts.value, Timeout: d.timeout.value, Budget: ebb.NoBudget}
	if !d.retries() {
		// The one attempt is the whole call.
		if total := d.total.value; total > 0 && (p.Timeout == 0 || total < p.Timeout) {
			p.Timeout = total
		}
		return p
	}
	p.Within, p.Inflight, p.InflightShare = d.total.value, d.inflight.value, d.activeShare
	if d.hedge.value > 0 {
		p.Hedge, p.HedgeBudget = d.hedge.value, 1
	}
	if d.budget > 0 {
		p.Budget, p.BudgetKind, p.BudgetReserve = d.budget, ebb.PlainBudget, cmp.Or(d.reserve, ebb.NoReserve)
	}
	b := d.breaker
	p.Breaker, p.BreakerWindow, p.BreakerVolume, p.BreakerOpen, p.BreakerProbes = b.Breaker, b.BreakerWindow, b.BreakerVolume, b.BreakerOpen, b.BreakerProbes
	if d.base.value == 0 {
		p.Curve = ebb.NoWait
		return p
	}
	// ebb's jitter only goes down, so ± a share starts from the top of its range.
	top := func(wait time.Duration) time.Duration {
		return time.Duration(math.Round(float64(wait) * (1 + d.spread.value)))
	}
	if !d.fullJitter {
		p.Jitter = cmp.Or(math.Round(2000*d.spread.value/(1+d.spread.value))/1000, ebb.NoJitter)
	}
	p.Cap = cmp.Or(top(d.cap.value), ebb.NoCap)
	if d.jitterFirst {
		p.Cap = cmp.Or(d.cap.value, ebb.NoCap)
	}
	p.Base = min(top(d.base.value), p.Cap)
	if d.factor.value <= 1 {
		p.Curve, p.Cap = ebb.Constant, 0
	} else if d.factor.value != 2 {
		p.Factor = d.factor.value
	}
	return p
}

func (d *draft) settings() []Setting {
	var all []Setting
	add := func(name, value string, origin Origin) {
		if origin != "" {
			all = append(all, Setting{name, value, origin})
		}
	}
	limit := func(name string, s setting[time.Duration]) {
		if s.value == 0 {
			add(name, "none", s.origin)
		} else {
			add(name, units.FormatDuration(s.value), s.origin)
		}
	}
	if d.attempts.value == ebb.Unlimited {
		add("attempts", "unlimited", d.attempts.origin)
	} else {
		add("attempts", strconv.Itoa(d.attempts.value), d.attempts.origin)
	}
	add("base", units.FormatDuration(d.base.value), d.base.origin)
	limit("cap", d.cap)
	add("factor", units.FormatNumber(d.factor.value), d.factor.origin)
	switch {
	case d.fullJitter:
		add("jitter", "full", d.factor.origin)
	case d.spread.value == 0:
		add("jitter", "none", d.spread.origin)
	default:
		add("jitter", "±"+units.FormatShare(math.Round(1000*d.spread.value)/1000), d.spread.origin)
	}
	limit("timeout", d.timeout)
	limit("within", d.total)
	limit("hedge", d.hedge)
	add("inflight", strconv.Itoa(d.inflight.value), d.inflight.origin)
	add("retry_on", cmp.Or(strings.Join(d.retryOn.value, ","), "nothing"), d.retryOn.origin)
	return all
}

// checkFit counts the attempts that start before the total timeout, when each
// runs to its own timeout and each wait is of average length.
func (d *draft) checkFit() {
	const mostCounted = 1000
	rules, err := core.Compile(d.policy())
	if err != nil || d.total.value == 0 || d.attempts.value == ebb.Unlimited {
		return
	}
	each, when := d.timeout.value, "even if each fails at once"
	switch {
	case d.hedge.value > 0:
		each, when = d.hedge.value, "if each waits "+units.FormatDuration(d.hedge.value)+" for the one before"
	case d.timeoutIsFinal:
		each = 0
	case each > 0:
		when = "if each runs to its timeout of " + units.FormatDuration(each)
	}
	var elapsed time.Duration
	for n := 1; n < min(d.attempts.value, mostCounted); n++ {
		elapsed += each
		if d.base.origin != Assumed {
			elapsed = core.Later(elapsed, rules.Shortest(n)/2+rules.Ceiling(n)/2)
		}
		if elapsed >= d.total.value {
			d.report(ruleCannotFit, Warning, fmt.Sprintf("With average waits, only %d of the %d attempts can start within the total timeout of %s, %s.",
				n, d.attempts.value, units.FormatDuration(d.total.value), when), d.fitFix)
			return
		}
	}
}

const noJitterReason = "The waits have no jitter, so calls that failed together retry together."

// some lists the first few of many names.
func some(names []string) string {
	const shown = 4
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
