// Package route tells kinds of request apart, and keeps a little state for each kind.
//
// A route is a gRPC method, a name that the user chose, or an HTTP method and a path with its ids taken out.
// Paths come from strangers and hold private things. So a [Table] is bounded, a flood of new paths does not push a
// busy route out of it, and [Table.Name] shows a path's words only once they are known to be a pattern.
//
// Nothing here takes a lock, reads a clock or does I/O.
package route

import "strings"

// Route is the kind of one request. Making one allocates nothing. The zero Route is Named("").
//
// It refers to the request's own path, so it must not be logged. [Table.Name] gives text that may be.
type Route struct {
	key    Key
	method string // empty if text is a name
	text   string // a path, or a name
}

// Key is equal for requests of the same route. It is the same in every process, so that simulations repeat.
type Key uint64

const (
	// wildcard stands for whatever is taken out of a path.
	wildcard = "*"
	// These bound the text that is kept for a route. Routes seldom differ past them.
	mostSegments = 12
	longestName  = 200 // bytes
)

// Named is the route with a name that the program chose, such as a gRPC method or a router's pattern.
// The name is taken to be fit for a log.
func Named(name string) Route {
	return Route{key: Key(0).add(name), text: name}
}

// Of is the route of an HTTP request. The path has no query, as in [net/url.URL.Path].
func Of(method, path string) Route {
	r := Route{method: knownMethod(method), text: path}
	for segments := split(path); segments.next(); {
		r.key = r.key.child(segments.word)
	}
	r.key = r.key.add(r.method)
	return r
}

// Key identifies the route.
func (r Route) Key() Key { return r.key }

// pattern is the text that a table keeps for the route: its name, or its path without the ids.
func (r Route) pattern() string {
	if r.method == "" {
		return strings.Clone(strings.ToValidUTF8(r.text[:min(len(r.text), longestName)], ""))
	}
	var pattern strings.Builder
	for segments := split(r.text); segments.next(); {
		pattern.WriteString("/")
		pattern.WriteString(segments.word)
	}
	return pattern.String()
}

// knownMethod returns a constant, since a stranger can send any word as a method.
func knownMethod(method string) string {
	if method == "" {
		return "GET" // as in net/http
	}
	for _, known := range methods {
		if method == known {
			return known
		}
	}
	return "OTHER"
}

var methods = []string{"GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "QUERY", "CONNECT", "TRACE"}

// add mixes text into the key, with the step of the FNV-1a hash.
func (k Key) add(text string) Key {
	const prime = 1099511628211
	for i := range len(text) {
		k = (k ^ Key(text[i])) * prime
	}
	return k
}

// child is the key of a path that is one segment longer.
func (k Key) child(word string) Key { return k.add("/").add(word) }

// segments walks through a path, giving each segment as a word or as the wildcard. It skips empty ones.
type segments struct {
	word  string
	rest  string
	count int
	isRPC bool
}

func split(path string) segments { return segments{rest: path} }

func (s *segments) next() bool {
	for s.rest != "" && s.rest[0] == '/' {
		s.rest = s.rest[1:]
	}
	if s.rest == "" || s.count == mostSegments {
		return false
	}
	shape := shapeOf(s.rest)
	s.word, s.rest = s.rest[:shape.length], s.rest[shape.length:]
	s.count++
	// In /shop.v1.Orders/ListOpenOrdersV2, both segments are names, though they look like tokens.
	s.isRPC = s.count == 1 && shape.has(dot) && s.word[0] != '.' || s.count == 2 && s.isRPC
	if shape.isID() || shape.isToken() && !s.isRPC {
		s.word = wildcard
	}
	return true
}
