package probe

import (
	"net/http"
	"slices"
)

// Post says what became of a POST that the server may have acted on.
type Post struct {
	// RepeatedOn lists the faults after which it was sent again.
	RepeatedOn []Fault
	// Keyed is set if every repeat had the first attempt's idempotency key, and NewKey if one had another.
	Keyed, NewKey bool

	unkeyed bool // some repeat lacked the first attempt's key
	unsure  bool // some run did not show whether it was repeated
}

// mayHaveActed lists the faults that leave it open whether the server did the work.
var mayHaveActed = []Fault{"500", "502", "503", "504", Reset, Timeout, Cut}

// notePost adds to the result's Post what a run showed, in which the first attempt of a POST failed.
func (p *prober) notePost(c call, fault Fault, t transcript) {
	if c.method != http.MethodPost || p.healthy.attempts[0].grpc || !slices.Contains(mayHaveActed, fault) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.result.Post == nil {
		p.result.Post = new(Post)
	}
	switch post, retried := p.result.Post, p.retried(c, t); {
	case retried == nil:
		post.unsure = true
	case *retried:
		first := t.attempts[0].key
		hasFirstKey := func(a attempt) bool { return a.key == first }
		sameKey := first != 0 && slices.ContainsFunc(t.attempts[1:], hasFirstKey)
		post.RepeatedOn = append(post.RepeatedOn, fault)
		post.unkeyed = post.unkeyed || !sameKey
		post.NewKey = post.NewKey || first != 0 && !sameKey
	}
}

// tryLaterPost fails the command's first POST, if that is not its first call.
func (p *prober) tryLaterPost() {
	if p.call.method == http.MethodPost || !p.makesPost() {
		return
	}
	c := firstCall(p.healthy, http.MethodPost)
	faults := slices.DeleteFunc(slices.Clone(mayHaveActed), func(f Fault) bool { return f == Timeout })
	for i, t := range p.failOnce(c, faults) {
		p.notePost(c, faults[i], t)
	}
	if t := p.run(p.hang(c, "503", p.longestDelay())); hungUp(t) {
		p.notePost(c, Timeout, t)
	}
}

func (p *prober) makesPost() bool {
	return slices.ContainsFunc(p.healthy.attempts, func(a attempt) bool { return a.method == http.MethodPost })
}

// judgePost completes the result's Post, or says why there is none.
func (p *prober) judgePost() {
	const name = "post"
	switch post := p.result.Post; {
	case p.healthy.attempts[0].grpc:
		p.unmeasured(name, "a gRPC call does not say whether it writes")
	case !p.makesPost():
		p.unmeasured(name, "the command makes no POST")
	case post.unsure && len(post.RepeatedOn) == 0:
		p.result.Post = nil
		p.unmeasured(name, "some faults could not be tried on it")
	default:
		post.Keyed = len(post.RepeatedOn) > 0 && !post.unkeyed
		slices.SortFunc(post.RepeatedOn, func(a, b Fault) int {
			return slices.Index(mayHaveActed, a) - slices.Index(mayHaveActed, b)
		})
	}
}
