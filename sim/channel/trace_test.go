package channel

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestTraceAgreesWithResult(t *testing.T) {
	eachKind(t, func(t *testing.T, c Config) {
		plain := play(t, c, 0)
		c.Trace = MaxTraceSlots
		r := play(t, c, 0)
		trace := r.Trace
		r.Trace = nil
		if fmt.Sprint(r) != fmt.Sprint(plain) {
			t.Errorf("tracing changed %+v to %+v", plain, r)
		}
		if want := min(int(math.Ceil(r.Slots)), MaxTraceSlots); trace.Slots != want || len(trace.Outcomes) != want {
			t.Fatalf("the trace has %d slots and %d outcomes, want %d", trace.Slots, len(trace.Outcomes), want)
		}
		var good, bad, until float64
		for _, p := range trace.Periods {
			if p.From < until || p.To <= p.From {
				t.Fatalf("period %+v follows one that ends at %v", p, until)
			}
			until = p.To
			if p.Collided {
				bad += min(p.To, r.Slots) - p.From
			} else {
				good += min(p.To, r.Slots) - p.From
			}
		}
		near(t, "throughput", c, trace.Efficiency*good/r.Slots, r.Throughput, 1e-9)
		near(t, "collisions", c, bad/r.Slots, r.Collisions, 1e-9)
		counts := map[Kind]int64{}
		for _, e := range trace.Events {
			counts[e.Kind]++
		}
		if c.Protocol.TakesPolicy() &&
			(counts[Send] != r.Attempts || counts[Delivered] != r.Delivered || counts[Dropped] != r.Dropped) {
			t.Errorf("the trace has %v, and the result %+v", counts, r)
		}
		if c.Protocol == Slotted || c.Protocol == Backoff {
			if !strings.HasSuffix(trace.Outcomes, r.Strip) || int64(strings.Count(trace.Outcomes, "#")) != r.Delivered {
				t.Errorf("outcomes %q do not match the strip %q and %d frames", trace.Outcomes, r.Strip, r.Delivered)
			}
		}
	})
}

func TestTraceTellsEachStationsStory(t *testing.T) {
	follows := map[Kind][]Kind{
		"": {Frame}, Delivered: {Frame}, Dropped: {Frame},
		Frame: {Send, Wait, Dropped}, Wait: {Send, Wait, Dropped}, Send: {Wait, Delivered, Dropped},
	}
	eachKind(t, func(t *testing.T, c Config) {
		if !c.Protocol.TakesPolicy() {
			return
		}
		c.Trace = 1000
		last, collisions := make([]Event, c.Stations), make([]int, c.Stations)
		for _, e := range play(t, c, 0).Trace.Events {
			before := last[e.Station]
			switch e.Kind {
			case Frame:
				collisions[e.Station] = 0
			case Send:
				if e.Collided {
					collisions[e.Station]++
				}
			}
			if !slices.Contains(follows[before.Kind], e.Kind) || e.Kind == Send && before.Next != e.At ||
				before.Kind == Send && (e.At != before.Until || before.Collided == (e.Kind == Delivered)) ||
				e.Kind != Send && e.Collisions != collisions[e.Station] {
				t.Fatalf("%+v follows %+v, after %d collisions", e, before, collisions[e.Station])
			}
			last[e.Station] = e
		}
	})
}

func TestTraceHasThePolicysWindows(t *testing.T) {
	for _, row := range []struct {
		protocol Protocol
		policy   string
		want     []int64 // by collisions
	}{
		{Backoff, "ethernet", []int64{0, 2, 4, 8}}, {Ethernet, "ethernet", []int64{0, 2, 4, 8}},
		{WiFi, "wifi", []int64{16, 32, 64, 128}},
	} {
		c := Config{
			Protocol: row.protocol, Traffic: Saturated, Stations: 30, Slots: 5000, Trace: 5000,
			Policy: policy(t, row.policy), Link: Link{Bitrate: 54, Payload: 100},
		}
		got := make([]int64, len(row.want))
		for _, e := range play(t, c, 0).Trace.Events {
			if (e.Kind == Frame || e.Kind == Wait) && e.Collisions < len(got) {
				got[e.Collisions] = e.Window
			}
		}
		if !slices.Equal(got, row.want) {
			t.Errorf("%s has windows %v, want %v", row.protocol, got, row.want)
		}
	}
}

func TestTraceIsTheStartOfALongerRun(t *testing.T) {
	eachKind(t, func(t *testing.T, c Config) {
		c.Trace = c.Slots
		short := play(t, c, 0).Trace
		c.Slots *= 2
		if long := play(t, c, 0).Trace; long.Outcomes != short.Outcomes {
			t.Errorf("a longer run began\n%s, not\n%s", long.Outcomes, short.Outcomes)
		}
	})
}

func TestCrowdedTraceEndsEarly(t *testing.T) {
	c := Config{
		Protocol: Backoff, Traffic: Saturated, Stations: 500, Slots: 1000, Trace: 1000,
		Policy: policy(t, "ethernet curve=none"),
	}
	trace := play(t, c, 0).Trace
	if trace.Slots >= 1000 || len(trace.Events) > maxTraceEvents+3*c.Stations ||
		trace.Outcomes != strings.Repeat("x", trace.Slots) {
		t.Errorf("%d slots, %d events, outcomes %q", trace.Slots, len(trace.Events), trace.Outcomes)
	}
}
