package ebbotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/ebbretry/ebb"
)

const outcomeKey = attribute.Key("ebb.outcome")

var gateGauges = []struct {
	name, unit, description string
	read                    func(ebb.GateState) float64
}{
	{"ebb.gate.limit", "{request}", "Concurrency that the gate allows, or 0 for any.", func(s ebb.GateState) float64 { return float64(s.Limit) }},
	{"ebb.gate.running", "{request}", "Requests that hold a place.", func(s ebb.GateState) float64 { return float64(s.Running) }},
	{"ebb.gate.waiting", "{request}", "Requests in the gate's queue.", func(s ebb.GateState) float64 { return float64(s.Waiting) }},
	{"ebb.gate.shedding", "{state}", "1 while the gate sheds load, else 0.", func(s ebb.GateState) float64 { return oneIf(s.Position == "shedding") }},
	{"ebb.gate.latency", "s", "Time that the handler takes when it is not overloaded.", func(s ebb.GateState) float64 { return s.Latency.Seconds() }},
}

func (o *observer) observeGate(ctx context.Context, e ebb.Event) {
	if e.Kind != ebb.EventGate {
		return
	}
	// The first event only makes the gate known.
	if name := o.gates.label(e.Name, e.Gate); e.Duration > 0 {
		o.gateChanges.Add(ctx, 1, metric.WithAttributes(nameKey.String(name), stateKey.String(e.Position)))
	}
}

// registerGates reads even the count of requests at collection, so that a request pays nothing for it.
func registerGates(meter metric.Meter, known *names[ebb.Gate]) error {
	requests, errs := meter.Int64ObservableCounter("ebb.gate.requests", metric.WithUnit("{request}"), metric.WithDescription("Requests that the gate admitted or refused."))
	instruments, observables := make([]metric.Float64ObservableGauge, len(gateGauges)), []metric.Observable{requests}
	for i, g := range gateGauges {
		made, err := meter.Float64ObservableGauge(g.name, metric.WithUnit(g.unit), metric.WithDescription(g.description))
		instruments[i], observables, errs = made, append(observables, made), errors.Join(errs, err)
	}
	if errs != nil {
		return errs
	}
	_, err := meter.RegisterCallback(func(_ context.Context, to metric.Observer) error {
		for name, ref := range known.snapshot() {
			if gate := ref.Value(); gate != nil {
				state, label := gate.State(), nameKey.String(name)
				for i, g := range gateGauges {
					to.ObserveFloat64(instruments[i], g.read(state), metric.WithAttributes(label))
				}
				to.ObserveInt64(requests, int64(state.Admitted), metric.WithAttributes(label, outcomeKey.String("admitted")))
				to.ObserveInt64(requests, int64(state.Refused), metric.WithAttributes(label, outcomeKey.String("refused")))
			}
		}
		return nil
	}, observables...)
	return err
}
