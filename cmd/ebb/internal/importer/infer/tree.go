package infer

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
)

const (
	deepest = 500 // spans, from the root
	// An orphan looks for its home among the nearestSpans that began before it.
	nearestSpans = 200
	// Some tracers round their times to clockGrain.
	clockGrain = time.Millisecond
)

// flaws counts what the traces did not make plain.
type flaws struct {
	duplicates int // spans that were there twice
	repeatedID int // other spans whose id was taken
	orphans    int // spans whose parent is missing
	unreached  int // spans that are their own ancestors, or too deep
	skewed     int // requests that lie outside their caller's span, and would fit in it
	outlived   int // requests that their caller did not wait for
	tooDeep    int // calls back into a service, past mostRounds
}

// tree is the spans of one trace, by start.
type tree struct {
	*system
	spans    []traces.Span
	children [][]int
	reached  int
}

// assemble makes requests of all the spans.
func (s *system) assemble() {
	spans := s.set.Spans
	slices.SortFunc(spans, func(a, b traces.Span) int {
		switch {
		case a.Trace != b.Trace:
			return cmp.Compare(a.Trace, b.Trace)
		case a.Start != b.Start:
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(a.ID, b.ID), cmp.Compare(b.Kind, a.Kind))
	})
	var byTrace [][]traces.Span
	for len(spans) > 0 {
		n := 1
		for n < len(spans) && spans[n].Trace == spans[0].Trace {
			n++
		}
		byTrace, spans = append(byTrace, spans[:n]), spans[n:]
	}
	// In order of time, the requests lie in memory as they are later read.
	slices.SortStableFunc(byTrace, func(a, b []traces.Span) int { return cmp.Compare(a[0].Start, b[0].Start) })
	s.traceCount, s.requests = len(byTrace), make([]*request, 0, len(s.set.Spans))
	for _, all := range byTrace {
		distinct := slices.Compact(all)
		s.duplicates += len(all) - len(distinct)
		shareWeight(distinct)
		(&tree{system: s, spans: distinct, children: make([][]int, len(distinct))}).assemble()
	}
}

// shareWeight gives a trace's weight to those of its spans that state none.
func shareWeight(spans []traces.Span) {
	var weight float32
	for _, span := range spans {
		weight = cmp.Or(weight, span.Weight)
	}
	for i := range spans {
		spans[i].Weight = cmp.Or(spans[i].Weight, weight, 1)
	}
}

func (t *tree) assemble() {
	roots, orphans := t.findParents()
	first := len(t.requests)
	for _, i := range roots {
		t.entries = append(t.entries, t.handle(i, 0))
	}
	// The longest is the nearest to the root, whatever the clocks say.
	slices.SortStableFunc(orphans, func(a, b int) int {
		return cmp.Compare(t.spans[b].Duration(), t.spans[a].Duration())
	})
	broken := brokenTrace{isRootless: len(roots) == 0}
	for _, i := range orphans {
		broken.orphans = append(broken.orphans, len(t.requests)-first)
		t.handle(i, 0)
	}
	broken.requests = t.requests[first:]
	if len(orphans) > 0 {
		t.broken = append(t.broken, broken)
	}
	t.unreached += len(t.spans) - t.reached
}

// findParents fills in children, and returns the spans that have no parent. It allows for ids that repeat: in Zipkin a
// client and its server may share one.
func (t *tree) findParents() (roots, orphans []int) {
	type key struct {
		id       uint64
		service  traces.Name // 0 for any
		isServer bool
	}
	index := make(map[key]int, 2*len(t.spans))
	for i, span := range slices.Backward(t.spans) {
		own := key{span.ID, span.Service, span.Kind == traces.Server}
		if _, taken := index[own]; taken {
			t.repeatedID++
		}
		index[own], index[key{span.ID, 0, own.isServer}] = i, i
	}
	for i, span := range t.spans {
		candidates := [...]key{
			{span.ID, 0, false}, // the client span that shares a server span's id
			{span.Parent, span.Service, true},
			{span.Parent, span.Service, false},
			{span.Parent, 0, true},
			{span.Parent, 0, false},
		}
		parent := -1
		for k, candidate := range candidates {
			found, ok := index[candidate]
			if !ok || found == i {
				continue
			}
			if k > 0 || span.Kind == traces.Server && t.spans[found].Kind == traces.Client {
				parent = found
				break
			}
		}
		if parent < 0 && span.Parent != 0 && span.Parent != span.ID {
			t.orphans++
			parent = t.enclosing(i)
			if parent < 0 {
				orphans = append(orphans, i)
				continue
			}
		}
		if parent < 0 {
			roots = append(roots, i)
		} else {
			t.children[parent] = append(t.children[parent], i)
		}
	}
	return roots, orphans
}

// enclosing is the request of its own service during which an orphan ran, or -1.
func (t *tree) enclosing(orphan int) int {
	span := &t.spans[orphan]
	for i := orphan - 1; i >= max(0, orphan-nearestSpans) && span.Kind != traces.Server; i-- {
		other := &t.spans[i]
		sameProcess := other.Service == span.Service && other.Instance == span.Instance
		beginsRequest := other.Kind == traces.Server || other.Kind == traces.Consumer || other.Parent == 0
		if sameProcess && beginsRequest && other.End >= span.End {
			return i
		}
	}
	return -1
}

func (t *tree) newRequest(span *traces.Span) *request {
	r := &request{
		sent: span.Start, received: span.End,
		start: span.Start, end: span.End,
		span: span, client: span,
		service: span.Service, operation: span.Operation, failed: span.Failed,
	}
	t.requests = append(t.requests, r)
	return r
}

// handle makes a request of the span with which a service takes over.
func (t *tree) handle(i, depth int) *request {
	span := &t.spans[i]
	r := t.newRequest(span)
	// A proxy or load generator may record nothing but its call. But some tracers give a
	// database's client span the database's name as its service, and that is no call.
	namesAnother := span.Peer != span.Service && (span.Peer != 0 || span.Address != 0)
	if isCall(span) && (len(t.children[i]) > 0 || namesAnother) {
		t.collect(r, i, depth, outsideCall)
	} else {
		t.reached++
		t.collectChildren(r, i, depth, outsideCall)
	}
	slices.SortStableFunc(r.calls, inOrderSent)
	return r
}

func inOrderSent(a, b *request) int {
	return cmp.Or(cmp.Compare(a.sent, b.sent), cmp.Compare(a.received, b.received))
}

func isCall(span *traces.Span) bool {
	return span.Kind == traces.Client || span.Kind == traces.Producer
}

// place is where a span lies in its request. Libraries record a call within a call, and it must count once.
type place uint8

const (
	outsideCall place = iota
	insideCall
	insideAnsweredCall
)

func (t *tree) collectChildren(r *request, i, depth int, at place) {
	for _, child := range t.children[i] {
		t.collectChild(r, &t.spans[i], child, depth+1, at)
	}
}

// collectChild takes a span below the request that is not the answer to a client span.
func (t *tree) collectChild(r *request, parent *traces.Span, i, depth int, at place) {
	span := &t.spans[i]
	sameService := span.Service == r.service
	within := span.Start >= r.start-clockGrain && span.End <= r.end+clockGrain
	continuesReceipt := sameService && r.span.Kind == traces.Consumer && span.Parent == r.span.ID
	switch {
	case depth > deepest:
	case span.Kind == traces.Consumer && !continuesReceipt,
		!sameService && (span.Follows || parent.Kind == traces.Producer):
		t.detach(t.handle(i, depth))
	case sameService && (within || span.Kind != traces.Server):
		if r.span.Kind == traces.Consumer { // whose own span may cover only the receipt
			r.end, r.received = max(r.end, span.End), max(r.end, span.End)
		}
		t.collect(r, i, depth, at)
	case sameService || !within && span.Duration() > r.end-r.start:
		t.outlived++
		t.detach(t.handle(i, depth))
	default:
		call := t.handle(i, depth)
		if !within {
			t.skewed++
			call.moveWithin(r)
		}
		t.attach(r, call)
	}
}

// moveWithin puts a call that has no client span on its caller's clock, as nearly as can be told.
func (r *request) moveWithin(caller *request) {
	r.sent = min(max(r.start, caller.start), caller.end-(r.end-r.start))
	r.received = r.sent + r.end - r.start
}

// collect finds the calls at and below a span of the request's own service.
func (t *tree) collect(r *request, i, depth int, at place) {
	t.reached++
	span := &t.spans[i]
	var answers, others []int
	for _, child := range t.children[i] {
		if t.answers(child, i) {
			answers = append(answers, child)
		} else {
			others = append(others, child)
		}
	}
	below := at
	if len(answers) > 0 {
		below = insideAnsweredCall
		t.attachAnswers(r, span, answers, depth)
	} else if isCall(span) {
		below = max(at, insideCall)
	}
	before := len(t.requests)
	for _, child := range others {
		t.collectChild(r, span, child, depth+1, below)
	}
	wraps := span.Kind == traces.Client && len(t.requests) > before
	saysWhom := span.Peer != 0 || span.Address != 0
	unanswered := isCall(span) && len(answers) == 0 && !wraps && at != insideAnsweredCall
	if unanswered && (saysWhom || at == outsideCall && span.Kind == traces.Client) {
		call := t.newRequest(span)
		call.unseen = true
		t.attach(r, call)
	}
}

// answers reports whether the child is the other side of a call. Without kinds, it must be an only child.
func (t *tree) answers(child, parent int) bool {
	c, p := &t.spans[child], &t.spans[parent]
	if p.Kind == traces.Client {
		return c.Kind == traces.Server || c.Service != p.Service && c.Kind != traces.Consumer
	}
	mayServe := c.Kind == traces.Unspecified || c.Kind == traces.Server
	onlyChild := len(t.children[parent]) == 1
	return p.Kind == traces.Unspecified && mayServe && onlyChild && !c.Follows && c.Service != p.Service
}

// attachAnswers takes several answers to one client span as the attempts of a proxy between the two.
func (t *tree) attachAnswers(r *request, client *traces.Span, answers []int, depth int) {
	first, last := &t.spans[answers[0]], &t.spans[answers[len(answers)-1]]
	var skew time.Duration
	slack := client.Duration() - (last.End - first.Start)
	if slack >= 0 && (first.Start < client.Start-clockGrain || last.End > client.End+clockGrain) {
		t.skewed++
		skew = first.Start - client.Start - slack/2
	}
	for k, i := range answers {
		call := t.handle(i, depth+1)
		call.sent, call.received = call.start-skew, call.end-skew
		if k == 0 {
			call.sent = client.Start
		}
		if k == len(answers)-1 {
			call.client, call.received = client, client.End
			call.failed = client.Failed || call.failed && !client.Answered
			call.sent = min(call.sent, call.received)
		}
		t.attach(r, call)
	}
}

// attach makes it one of the caller's calls, unless the caller did not wait for it.
func (t *tree) attach(caller, call *request) {
	if late := call.received - caller.end; late > max(2*clockGrain, call.elapsed()/10) && !caller.span.Failed {
		t.outlived++
		t.detach(call)
		return
	}
	call.caller, caller.calls = caller, append(caller.calls, call)
}

// detach makes it load that nobody waits for.
func (s *system) detach(r *request) { s.background = append(s.background, r) }
