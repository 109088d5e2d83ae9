package ebbotel

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/ebbretry/ebb"
)

const (
	attemptKey  = attribute.Key("ebb.attempt")
	durationKey = attribute.Key("ebb.duration")
	errorKey    = attribute.Key("ebb.error")
)

// addSpanEvent leaves the span's status alone: whether the ending is an error is for its owner to say.
func addSpanEvent(ctx context.Context, e ebb.Event) {
	span := trace.SpanFromContext(ctx)
	atOnce := e.Attempt == 1 && (e.Class == ebb.ClassSuccess || e.Reason == ebb.ReasonSuccess)
	if atOnce || !span.IsRecording() {
		return
	}
	var event string
	attrs := []attribute.KeyValue{nameKey.String(validText(e.Name)), attemptKey.Int(e.Attempt)}
	duration := durationKey.Float64(e.Duration.Seconds())
	switch e.Kind {
	case ebb.EventAttempt:
		event, attrs = "ebb.attempt", append(attrs, duration, classKey.String(e.Class.String()))
		if e.Err != nil {
			attrs = append(attrs, errorKey.String(validText(fmt.Sprintf("%.500s", e.Err.Error()))))
		}
	case ebb.EventWait:
		event, attrs = "ebb.wait", append(attrs, duration)
	case ebb.EventHedge:
		event, attrs = "ebb.hedge", append(attrs, duration)
	case ebb.EventEnd:
		event, attrs = "ebb.end", append(attrs, duration, reasonKey.String(e.Reason.String()))
	case ebb.EventGuard:
		event, attrs = "ebb.guard", append(attrs, guardKey.String(e.Reason.String()), stateKey.String(e.Position))
	case ebb.EventRefusal:
		event, attrs = "ebb.refusal", append(attrs[:1], duration)
	default:
		return
	}
	span.AddEvent(event, trace.WithAttributes(attrs...))
}
