package audit

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ebbretry/ebb/internal/units"
)

// gatewayBudgetsByService has each XBackendTrafficPolicy's budget, by the namespace/name of its Service.
type gatewayBudgetsByService map[string][]*gatewayBudget

type gatewayBudget struct {
	backend
	perSecond float64 // retries that are always allowed
}

// readTrafficPolicy reads the experimental retry budget of a Service.
func readTrafficPolicy(policy value) {
	constraint := policy.get("spec").get("retryConstraint")
	if !constraint.set() {
		return
	}
	constraint.allow("budget", "minRetryRate")
	b := &gatewayBudget{backend: backend{at: constraint, name: "XBackendTrafficPolicy " + objectName(policy), percent: 20}}
	if percent, ok := constraint.get("budget").get("percent").percent(); ok {
		b.percent = percent
	}
	count, interval := byDefault(10), byDefault(time.Second)
	count.state(constraint.get("minRetryRate").get("count").count(1))
	interval.state(constraint.get("minRetryRate").get("interval").duration(1))
	b.perSecond = float64(count.value) / interval.value.Seconds()
	b.list(fmt.Sprintf("retries: %s%% of recent requests, or a minimum rate", units.FormatNumber(b.percent)))
	budgets := index[gatewayBudgetsByService](policy.checker)
	for _, target := range policy.get("spec").get("targetRefs").list() {
		if cmp.Or(target.get("kind").text(), "Service") == "Service" {
			key := policy.namespace() + "/" + target.get("name").text()
			budgets[key] = append(budgets[key], b)
		}
	}
}

// gatewayBudgets gives a rule the budget of its backends, if each has one that can bind.
func gatewayBudgets(d *draft, rule value, namespace string) {
	var budget *gatewayBudget
	holds := true
	for _, ref := range rule.get("backendRefs").items() {
		found := nearest(rule.file, index[gatewayBudgetsByService](rule.checker)[cmp.Or(ref.get("namespace").text(), namespace)+"/"+ref.get("name").text()])
		holds = holds && len(found) > 0
		for _, budget = range found {
			if budget.percent >= shareOfRetries(d.attempts.value) || budget.perSecond >= looseLimit {
				holds, d.limit.doubt = false, fmt.Sprintf("The budget at %s is too high to change anything.", budget.place())
			}
		}
	}
	// ebb cannot simulate that budget, so it can vouch only for fewer attempts.
	d.fewerAttempts("attempts", func(n int) string { return fmt.Sprintf("attempts: %d\n", n-1) })
	d.limit.fix = "Unless your gateway has a limit of its own, add an XBackendTrafficPolicy with `retryConstraint` for the Service."
	if d.limit.holds = holds && budget != nil; !d.limit.holds {
		return
	}
	d.differs(Harsher)
	d.note("The budget at %s, %s%% of requests, is not modelled: ebb's budgets are earned by successes.", budget.place(), units.FormatNumber(budget.percent))
}
