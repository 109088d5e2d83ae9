// Package proxy is ebb proxy, which gives the gate and a policy to a program in any language.
//
// It makes no decision of its own. A request passes through an [ebbhttp.Gate], an [httputil.ReverseProxy] and an
// [ebbhttp.Transport], in that order. The rest is what those need in order to see the request as it is: its body
// (body.go), the time for which the upstream works on it (exchange.go), and gRPC's errors (grpc.go).
//
// An http upstream gets gRPC over HTTP/2, and the rest over HTTP/1.1. The path of the upstream's URL is a prefix, and
// its user and password sign requests that have no Authorization. X-Forwarded-For is always appended to, whatever
// --trust says. With no --shared-name, the guards of a loopback upstream are shared only on its machine. With no
// policy, a request that is safe to repeat is still sent again if a reused connection dies. With the gate on, the
// upstream's own Ebb-Unprocessed is removed, since a server may have copied it from another's answer.
package proxy

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// These are the library's signals.
const (
	unprocessedHeader = "Ebb-Unprocessed"
	shouldRetryHeader = "X-Should-Retry"
)

// flushAfter is how long a part of an answer of known length may wait for the rest, which saves a write for most.
const flushAfter = 10 * time.Millisecond

// config is what stays the same for as long as the proxy runs.
type config struct {
	to                  target
	keepHost            bool
	trusted             peers
	maxBody, maxBodies  int64
	linger, idle, drain time.Duration
	headerTimeout       time.Duration
	shared              ebb.Store
	// mayHavePolicy is set if there is a policy, or a reload could bring one.
	mayHavePolicy bool
}

// proxy is the handler of every request.
type proxy struct {
	config
	logger   *slog.Logger
	logEvent ebb.Observer
	upstream *upstream
	reverse  httputil.ReverseProxy
	bodies   bodyMemory
	counts   counts
	inForce  atomic.Pointer[inForce]
	draining atomic.Bool
}

// inForce is the settings that a request starts under, and the gate that was made of them.
type inForce struct {
	settings
	gate   *ebbhttp.Gate // nil if it is off
	gated  http.Handler
	strain *strain
}

func newProxy(c config, s settings, logger *slog.Logger) *proxy {
	p := &proxy{config: c, logger: logger, logEvent: ebb.LogTo(logger)}
	p.bodies.total = c.maxBodies
	var observer ebb.Observer
	if c.mayHavePolicy { // An Observer costs every request some time.
		observer = p.observe
	}
	p.upstream = newUpstream(c.to, observer, c.shared)
	p.reverse = httputil.ReverseProxy{
		Rewrite:        p.rewrite,
		Transport:      p.upstream,
		ModifyResponse: acceptAnswer,
		ErrorHandler:   answerFailure,
		BufferPool:     new(buffers),
		ErrorLog:       log.New(io.Discard, "", 0), // It quotes what it cannot parse.
	}
	p.apply(s)
	return p
}

// apply puts valid settings in force. The policy's guards keep what they have learnt, and so does the gate unless its
// own settings change.
func (p *proxy) apply(s settings) {
	for _, transport := range p.upstream.transports() {
		_ = transport.SetPolicy(s.policy) // The policy is valid.
	}
	next := &inForce{settings: s}
	if last := p.inForce.Load(); last != nil && last.gateSetting == s.gateSetting {
		next.gate, next.gated, next.strain = last.gate, last.gated, last.strain
	} else if !s.gateSetting.off {
		next.strain = newStrain(s.gateSetting.GateSettings)
		observer := func(ctx context.Context, e ebb.Event) {
			next.strain.observe(e)
			p.logEvent(ctx, e)
		}
		next.gate = &ebbhttp.Gate{Settings: s.gateSetting.GateSettings, Observer: observer, Priority: priorityOf}
		next.gated = next.gate.Wrap(http.HandlerFunc(p.forwardAdmitted))
	}
	p.inForce.Store(next)
}

// priorityOf exempts gRPC's health service, as the library's gate for gRPC does.
func priorityOf(req *http.Request) ebb.Priority {
	if strings.HasPrefix(req.URL.Path, grpcHealthService) && isGRPC(req) {
		return ebb.PriorityExempt
	}
	return ebb.PriorityNormal
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, inbound *http.Request) {
	x := &exchange{ResponseWriter: w, proxy: p, isGRPC: isGRPC(inbound)}
	p.counts.inFlight.Add(1)
	defer p.counts.finish(x)

	x.caller = context.WithValue(inbound.Context(), exchangeKey{}, x)
	req := inbound.WithContext(x.caller)
	now := p.inForce.Load()
	if req.ContentLength != 0 {
		req.Trailer = nil // They are the body's to pass on.
		x.body = keepBody(w, inbound, &p.bodies, p.bodyLimit(now.policy), p.idle)
		defer x.body.close()
	}

	status := p.to.refusal(req)
	switch {
	case status != 0:
		answer(x, status)
	case x.bodyIsBroken():
		answer(x, http.StatusBadRequest)
	case now.gate != nil:
		x.upstream.strain = now.strain
		now.gated.ServeHTTP(x, req)
	default:
		p.forward(x, req, 0)
	}
}

// bodyLimit is the most of one body to keep. With no retries, it is only enough to read a usual one ahead.
func (p *proxy) bodyLimit(policy ebb.Policy) int64 {
	if policy.Attempts == 1 {
		return min(p.maxBody, 64<<10)
	}
	return p.maxBody
}

// forwardAdmitted forwards a request that holds a place in the gate.
func (p *proxy) forwardAdmitted(w http.ResponseWriter, req *http.Request) {
	if exchangeOf(req.Context()).isGRPC {
		p.forward(w, req, 0) // To cancel a call is a part of gRPC, and servers act on it.
	} else {
		p.forward(w, req, p.linger)
	}
}

// forward sends a request upstream, where it may go on for linger after its caller has left.
func (p *proxy) forward(w http.ResponseWriter, req *http.Request, linger time.Duration) {
	x := exchangeOf(req.Context())
	ctx, release := x.upstream.detach(x.caller, linger)
	defer release()
	if x.body != nil && !x.body.isWhole {
		ctx = withoutHedge(ctx, p.inForce.Load().policy)
	}
	reverse := p.reverse
	if !x.isGRPC { // A gRPC answer that is all headers must go in one frame.
		reverse.FlushInterval = flushAfter
	}
	reverse.ServeHTTP(w, req.WithContext(ctx))
}

// withoutHedge is for a body that is still arriving, which only one attempt at a time can read.
func withoutHedge(ctx context.Context, policy ebb.Policy) context.Context {
	if policy.Hedge == 0 && policy.HedgePercentile == 0 {
		return ctx
	}
	policy.Hedge, policy.HedgePercentile, policy.HedgeBudget = 0, 0, 0
	return ebbhttp.WithPolicy(ctx, policy)
}

func (p *proxy) rewrite(r *httputil.ProxyRequest) {
	out := r.Out
	*out.URL = p.to.locate(r.In.URL)
	if !p.keepHost {
		out.Host = ""
	}
	p.trusted.forward(r.In, out)
	if p.to.authorization != "" && out.Header.Get("Authorization") == "" {
		out.Header.Set("Authorization", p.to.authorization)
	}
	// Java's client and curl --http2 offer this upgrade. All their later requests would pass by the gate in a tunnel.
	if strings.Contains(strings.ToLower(out.Header.Get("Upgrade")), "h2c") {
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
	if body := exchangeOf(out.Context()).body; body != nil {
		body.attach(out)
	}
}

// observe is told what the policy does.
func (p *proxy) observe(ctx context.Context, e ebb.Event) {
	if x := exchangeOf(ctx); x != nil && e.Kind == ebb.EventWait {
		x.upstream.beginWait(e)
	}
	p.counts.observe(e)
	if e.Kind == ebb.EventStore && e.Err != nil {
		e.Err = storeError{e.Err}
	}
	// A call that ends with no answer is left to logFailure.
	if e.Kind != ebb.EventEnd || e.Err == nil || errors.As(e.Err, new(*ebbhttp.StatusError)) {
		p.logEvent(ctx, e)
	}
}

// buffers saves the 32 KiB that ReverseProxy would allocate for each answer.
type buffers struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (b *buffers) Get() []byte {
	if spare, ok := b.pool.Get().(*buffer); ok {
		return spare[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(spare []byte) { b.pool.Put((*buffer)(spare)) }
