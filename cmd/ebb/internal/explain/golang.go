package explain

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
)

// constants names the values of Policy's fields that have a name in Go.
var constants = map[string]map[any]string{
	"Curve": {
		ebb.Polynomial: "Polynomial", ebb.Linear: "Linear", ebb.Fibonacci: "Fibonacci",
		ebb.Constant: "Constant", ebb.NoWait: "NoWait",
	},
	"Cap": {ebb.NoCap: "NoCap"},
	"Jitter": {
		ebb.FullJitter: "FullJitter", ebb.EqualJitter: "EqualJitter",
		ebb.NoJitter: "NoJitter", ebb.Decorrelated: "Decorrelated",
	},
	"Attempts":      {ebb.Unlimited: "Unlimited"},
	"Timeout":       {ebb.AdaptiveTimeout: "AdaptiveTimeout"},
	"Rate":          {ebb.AdaptiveRate: "AdaptiveRate"},
	"Budget":        {ebb.NoBudget: "NoBudget"},
	"BudgetReserve": {ebb.NoReserve: "NoReserve"},
	"BudgetKind":    {ebb.PlainBudget: "PlainBudget"},
}

// goLiteral writes the policy as Go source.
func goLiteral(p ebb.Policy) string {
	var fields []string
	policy := reflect.ValueOf(p)
	for i := range policy.NumField() {
		if field, name := policy.Field(i), policy.Type().Field(i).Name; !field.IsZero() {
			fields = append(fields, name+": "+goValue(name, field.Interface()))
		}
	}
	return "ebb.Policy{" + strings.Join(fields, ", ") + "}"
}

func goValue(field string, value any) string {
	if name, ok := constants[field][value]; ok {
		return "ebb." + name
	}
	d, ok := value.(time.Duration)
	if !ok {
		return fmt.Sprint(value)
	}
	names := []string{"Hour", "Minute", "Second", "Millisecond", "Microsecond"}
	for i, unit := range []time.Duration{time.Hour, time.Minute, time.Second, time.Millisecond, time.Microsecond} {
		if d%unit == 0 {
			return fmt.Sprintf("%d * time.%s", int64(d/unit), names[i])
		}
	}
	return fmt.Sprintf("%d * time.Nanosecond", int64(d))
}
