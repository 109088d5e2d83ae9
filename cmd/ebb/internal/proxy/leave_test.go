package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ebbretry/ebb"
)

// held is an upstream that answers once it is released.
type held struct {
	url               string
	arrived, canceled chan bool
	release           chan struct{}
}

func newHeld(t *testing.T) *held {
	h := &held{arrived: make(chan bool, 100), canceled: make(chan bool, 100), release: make(chan struct{})}
	h.url = serve(t, func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		h.arrived <- true
		select {
		case <-h.release:
			fmt.Fprint(w, "done")
		case <-req.Context().Done():
			h.canceled <- true
		}
	})
	return h
}

func (p *running) gateState() ebb.GateState { return p.inForce.Load().gate.State() }

// begin sends a request, and returns the function by which its caller leaves.
func begin(client *http.Client, req *http.Request) (leave func()) {
	ctx, cancel := context.WithCancel(req.Context())
	left := make(chan struct{})
	go func() {
		defer close(left)
		if resp, err := client.Do(req.WithContext(ctx)); err == nil {
			resp.Body.Close()
		}
	}()
	return func() {
		cancel()
		<-left
	}
}

func TestARequestKeepsItsPlaceUntilTheUpstreamHasFinished(t *testing.T) {
	for major := 1; major <= 2; major++ {
		upstream := newHeld(t)
		p := start(t, upstream.url, "--gate", "max=1 wait=200ms")
		leave := begin(clientOf(t, major), request(t, "GET", p.url, nil))
		receive(t, upstream.arrived)
		leave()
		want(t, "the next request", get(t, p.url).status, http.StatusServiceUnavailable)
		want(t, "cancellations", len(upstream.canceled), 0)

		close(upstream.release)
		eventually(t, "the place is free", func() bool { return p.counts.inFlight.Load() == 0 })
		want(t, "callers who left", p.counts.byStatus[statusCallerLeft].Load(), 1)
		want(t, "the request after", get(t, p.url).body, "done")
	}
}

func TestWhenTheUpstreamHearsThatTheCallerHasLeft(t *testing.T) {
	for name, c := range map[string]struct{ contentType, flags string }{
		"at the bound":              {"text/plain", "--linger 50ms --gate max=9"},
		"at once while all is well": {"text/plain", "--linger 1h"},
		"at once with no gate":      {"text/plain", "--linger 1h --gate off"},
		"at once for gRPC":          {"application/grpc", "--linger 1h --gate max=9"},
	} {
		t.Run(name, func(t *testing.T) {
			upstream := newHeld(t)
			p := start(t, upstream.url, strings.Fields(c.flags)...)
			leave := begin(clientOf(t, 2), request(t, "POST", p.url, unsized("x"), "Content-Type", c.contentType))
			receive(t, upstream.arrived)
			leave()
			receive(t, upstream.canceled)
		})
	}
}

func TestRequestsGoOnOnceManyCallersInARowHaveLeft(t *testing.T) {
	upstream := newHeld(t)
	p := start(t, upstream.url, "--linger", "1h")
	leaveOne := func() {
		leave := begin(clientOf(t, 1), request(t, "GET", p.url, nil))
		receive(t, upstream.arrived)
		leave()
	}
	for range manyLeavers {
		leaveOne()
		receive(t, upstream.canceled)
	}
	leaveOne()
	strain := p.inForce.Load().strain
	eventually(t, "the proxy has heard", func() bool { return strain.leavers.Load() > manyLeavers })
	close(upstream.release)
	eventually(t, "it ends", func() bool { return p.counts.inFlight.Load() == 0 })
	want(t, "further cancellations", len(upstream.canceled), 0)

	get(t, p.url)
	want(t, "going on, after an answer", strain.noteLeaver(), false)
	strain.observe(ebb.Event{Kind: ebb.EventGate, Position: "limiting"})
	want(t, "going on, under a limit", strain.noteLeaver(), true)
}

func TestTheGateSeesACallerLeaveItsQueue(t *testing.T) {
	upstream := newHeld(t)
	p := start(t, upstream.url, "--gate", "max=1 wait=1h")
	defer begin(clientOf(t, 1), request(t, "POST", p.url, nil))()
	receive(t, upstream.arrived)
	for _, body := range []io.Reader{nil, strings.NewReader("sized"), unsized("chunked")} {
		leave := begin(clientOf(t, 1), request(t, "POST", p.url, body))
		eventually(t, "it waits", func() bool { return p.gateState().Waiting == 1 })
		leave()
		eventually(t, "it has gone", func() bool { return p.gateState().Waiting == 0 })
	}
	close(upstream.release)
	want(t, "further requests", len(upstream.arrived), 0)
}

func TestNothingIsRetriedForACallerWhoHasLeft(t *testing.T) {
	for _, leavesInTheWait := range []bool{false, true} {
		var attempts atomic.Int64
		fail := make(chan struct{})
		p := start(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			attempts.Add(1)
			<-fail
			w.WriteHeader(http.StatusServiceUnavailable)
		}), "--policy", "base=1h cap=1h jitter=none budget=off", "--linger", "2h", "--gate", "max=9")
		leave := begin(clientOf(t, 1), request(t, "GET", p.url, nil))
		eventually(t, "it arrives", func() bool { return attempts.Load() == 1 })
		if leavesInTheWait {
			close(fail)
			eventually(t, "it waits", func() bool { return strings.Contains(p.log.String(), "retrying") })
			leave()
		} else {
			leave()
			close(fail)
		}
		eventually(t, "it ends", func() bool { return p.counts.inFlight.Load() == 0 })
		want(t, "attempts", attempts.Load(), 1)
	}
}

func TestASlowSenderOfASmallBodyHoldsNoPlace(t *testing.T) {
	p := start(t, serve(t, failing(0, new(atomic.Int64))), "--gate", "max=1 queue=0")
	slow := dial(t, p.address, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 4\r\n\r\nab")
	eventually(t, "it is being read", func() bool { return p.bodies.used.Load() > 0 })
	want(t, "another request", get(t, p.url).status, http.StatusOK)
	eventually(t, "that one is over", func() bool { return p.counts.inFlight.Load() == 1 })
	fmt.Fprint(slow, "cd")
	want(t, "its own answer", slow.reply(t).body, "abcd")
}
