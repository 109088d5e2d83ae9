package ebbotel

import (
	"context"

	"go.opentelemetry.io/otel/metric"

	"github.com/ebbretry/ebb"
)

var gateGauges = []gauge[ebb.GateState]{
	{
		name: "ebb.gate.limit", unit: "{request}",
		description: "Concurrency that the gate allows, or 0 for any.",
		read:        func(s ebb.GateState) float64 { return float64(s.Limit) },
	},
	{
		name: "ebb.gate.running", unit: "{request}",
		description: "Requests that hold a place.",
		read:        func(s ebb.GateState) float64 { return float64(s.Running) },
	},
	{
		name: "ebb.gate.waiting", unit: "{request}",
		description: "Requests in the gate's queue.",
		read:        func(s ebb.GateState) float64 { return float64(s.Waiting) },
	},
	{
		name: "ebb.gate.shedding", unit: "{state}",
		description: "1 while the gate sheds load, else 0.",
		read:        func(s ebb.GateState) float64 { return oneIf(s.Position == "shedding") },
	},
	{
		name: "ebb.gate.latency", unit: "s",
		description: "Time that the handler takes when it is not overloaded.",
		read:        func(s ebb.GateState) float64 { return s.Latency.Seconds() },
	},
}

// observeGate counts a gate's changes of position. Refusals are not counted here, but read from the gate's state.
func (o *observer) observeGate(ctx context.Context, e ebb.Event) {
	if e.Kind != ebb.EventGate {
		return
	}
	name := o.gates.label(e.Name, e.Gate)
	// A gate's first event has no Duration. It only makes the gate known, so that its gauges are read.
	if e.Duration > 0 {
		o.gateChanges.Add(ctx, 1, metric.WithAttributes(nameKey.String(name), stateKey.String(e.Position)))
	}
}

// registerGateGauges has each collection read every Gate that has a name in gates. It reads the count of requests
// in the same way, so that a request pays nothing for being counted.
func registerGateGauges(meter metric.Meter, gates *names[ebb.Gate]) error {
	set, err := newGaugeSet(meter, gateGauges)
	if err != nil {
		return err
	}
	requests, err := meter.Int64ObservableCounter("ebb.gate.requests",
		metric.WithUnit("{request}"), metric.WithDescription("Requests that the gate admitted or refused."))
	if err != nil {
		return err
	}
	collect := func(_ context.Context, to metric.Observer) error {
		for name, gate := range gates.live() {
			state := gate.State()
			set.observe(to, name, state)
			admitted := metric.WithAttributes(nameKey.String(name), outcomeKey.String("admitted"))
			refused := metric.WithAttributes(nameKey.String(name), outcomeKey.String("refused"))
			to.ObserveInt64(requests, int64(state.Admitted), admitted)
			to.ObserveInt64(requests, int64(state.Refused), refused)
		}
		return nil
	}
	_, err = meter.RegisterCallback(collect, append(set.observables(), requests)...)
	return err
}
