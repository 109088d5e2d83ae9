// Package servers draws HTTP servers and their traffic at random, and plays them on a fake clock.
//
// Each request's work is drawn beforehand, so a server gets the very same requests with a gate and without.
//
// Each server has health checks, streams, slow routes, cache hits and ids in its paths, and 1 to 200 routes on a pool
// of 2 to 400 workers that serves 20 to 300 requests a second. Callers wait 1 to 10 s or for ever, and half of the
// handlers ignore their context. The kinds with no overload include slow work after health checks, long polls, uploads,
// bursts, a hung dependency, and work that slows until a third of it times out.
package servers

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/dev/internal/sweep"
)

// Server is a set of routes, and the requests that they get. Times are in seconds.
type Server struct {
	Routes   []*Route
	Pools    []*Pool
	Requests []Request // in order of arrival
	// The trouble begins at Onset, and requests arrive until End.
	Onset, End float64
	// Attempts is more than 1 for textbook clients, which retry any failure.
	Attempts int
	notes    []string
}

// Pool is a bottleneck, such as a database's connections.
type Pool struct {
	Workers int
	// AnyOrder gives a free worker to any waiter, as database/sql does, and not to the oldest.
	AnyOrder bool
	// No work ends from PausedAt until ResumedAt.
	PausedAt, ResumedAt float64
	// Capacity is in requests a second, after the onset. Overloaded is set if more than that arrive.
	Capacity   float64
	Overloaded bool
}

// Route is one kind of request.
type Route struct {
	Path string // with %d for an id, or %s for a word
	Pool *Pool  // nil if there is always room
	// Work is the mean of those that miss the cache, and Hits is the share that do not.
	Work, Hits float64
	// Spread is the sigma of lognormal work. If it is negative, the work is exponential.
	Spread float64
	// Timeout is 0 for callers who wait for ever.
	Timeout float64
	// HeedsContext makes the handler return once its caller has left. Stream makes it flush before its work.
	HeedsContext, Stream bool
	// Calls is a route of the same server that the handler calls after its own work, or nil.
	Calls *Route
	// Troubled is set if the route neither has room nor avoids the bottleneck.
	Troubled bool

	rate float64 // a second, when calm
}

// Request is one call.
type Request struct {
	Route    *Route
	At, Work float64
	Hit      bool
	// CancelledAfter is when its caller changes their mind, or 0 if they never do.
	CancelledAfter float64
	// Inner is the request that its handler makes, if its route calls another.
	Inner *Request
}

const (
	calmFor    = 30.0
	troubleFor = 90.0
	hitWork    = 0.001
)

func (s *Server) note(format string, values ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, values...))
}

func (s *Server) String() string { return strings.Join(s.notes, "; ") }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// builder draws one server.
type builder struct {
	sweep.Draw
	*Server
	timeout float64
	heeds   bool
}

// newBuilder starts with what every server has: a health check, a quick route, another dependency,
// a slow route and a stream. None of them ever lacks room.
func newBuilder(d sweep.Draw) *builder {
	b := &builder{Draw: d, Server: &Server{Onset: calmFor, End: calmFor + troubleFor, Attempts: 1}}
	b.heeds = d.IntN(2) == 0
	if d.IntN(4) > 0 {
		b.timeout = d.Spread(1, 10)
	}
	b.route("/healthz", nil, hitWork, 1).Hits = 0
	b.route("/quick/%d", nil, d.Spread(0.001, 0.01), d.Spread(2, 100))
	b.route("/other/%d/detail", nil, d.Spread(0.01, 0.2), d.Spread(1, 50))
	slow := b.route("/reports/%d", nil, d.Spread(0.5, 10), d.Spread(0.2, 10))
	slow.Timeout *= 5 * slow.Work
	stream := b.route("/events", nil, 30, d.Spread(0.1, 5))
	stream.Stream, stream.Timeout = true, 0
	return b
}

func (b *builder) route(path string, pool *Pool, work, rate float64) *Route {
	r := &Route{Path: path, Pool: pool, Work: work, Timeout: b.timeout, HeedsContext: b.heeds, rate: rate}
	r.Spread = sweep.OneOf(b.Draw, -1, -1, 0, 0.25, 0.5, 1)
	if b.IntN(4) == 0 {
		r.Hits = b.Between(0.1, 0.9)
	}
	b.Routes = append(b.Routes, r)
	return r
}

// pool adds 2 to 400 workers behind 1 to 200 routes, at a share of their capacity, and returns those routes.
func (b *builder) pool(load float64) (*Pool, []*Route) {
	p := &Pool{AnyOrder: b.IntN(5) == 0}
	var work float64
	for p.Capacity < 20 || p.Capacity > 300 || work > cmp.Or(b.timeout, 10)/10 {
		p.Workers, work = int(b.Spread(2, 401)), b.Spread(0.005, 1)
		p.Capacity = float64(p.Workers) / work
	}
	b.Pools = append(b.Pools, p)
	routes := make([]*Route, int(b.Spread(1, 201)))
	skew, variety := b.Between(0, 1.2), sweep.OneOf(b.Draw, 1, 3.0, 10)
	var misses, busy float64
	for i := range routes {
		path := fmt.Sprintf("/api/%c%c%c/%%d", 'a'+len(b.Pools), 'a'+i/26, 'a'+i%26)
		r := b.route(path, p, b.Spread(1, variety), math.Pow(float64(i+1), -skew))
		routes[i] = r
		misses += r.rate
		busy += r.rate * r.Work
	}
	for _, r := range routes {
		r.Work *= work * misses / busy
		r.rate *= load * p.Capacity / misses / (1 - r.Hits)
	}
	b.note("%d routes (the first with %.0f%% hits, spread %v) on %d workers of %.3fs, any order %v",
		len(routes), 100*routes[0].Hits, routes[0].Spread, p.Workers, work, p.AnyOrder)
	return p, routes
}

// offer adds Poisson arrivals at a multiple of the route's rate. slower gives the factor on the work at each time.
func (b *builder) offer(r *Route, from, to, factor float64, slower func(at float64) float64) {
	for at := from + b.ExpFloat64()/(factor*r.rate); at < to; at += b.ExpFloat64() / (factor * r.rate) {
		b.Requests = append(b.Requests, b.request(r, at, slower(at)))
	}
}

// request draws one request, whose work is slower than usual by that factor.
func (b *builder) request(r *Route, at, slower float64) Request {
	req := Request{Route: r, At: at, Work: hitWork, Hit: b.Float64() < r.Hits}
	switch {
	case req.Hit:
	case r.Spread < 0:
		req.Work = slower * r.Work * b.ExpFloat64()
	default:
		req.Work = slower * r.Work * math.Exp(r.Spread*b.NormFloat64()-r.Spread*r.Spread/2)
	}
	if r.Calls != nil {
		inner := b.request(r.Calls, at, 1)
		req.Inner = &inner
	}
	return req
}

func times(factor float64) func(float64) float64 { return func(float64) float64 { return factor } }

// change has the routes calm until the onset, and then busier and slower by those factors.
func (b *builder) change(routes []*Route, busier, slower float64) {
	for _, r := range routes {
		b.offer(r, 0, b.Onset, 1, times(1))
		b.offer(r, b.Onset, b.End, busier, times(slower))
	}
}

// finish gives calm traffic to each route that has none yet.
func (b *builder) finish() *Server {
	offered := map[*Route]bool{}
	for _, req := range b.Requests {
		offered[req.Route] = true
	}
	for _, r := range b.Routes {
		if !offered[r] {
			b.offer(r, 0, b.End, 1, times(1))
		}
	}
	slices.SortFunc(b.Requests, func(x, y Request) int { return cmp.Compare(x.At, y.At) })
	b.note("timeout %.1fs, heeds context %v", b.timeout, b.heeds)
	return b.Server
}
