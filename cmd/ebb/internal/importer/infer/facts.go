package infer

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/known"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/service"
)

// section is one part of the file of known facts, and the names that have been looked up in it.
type section struct {
	kind    string
	entries []known.Entry
	byName  map[string][]known.Fact
	asked   map[string]bool
}

func newSection(kind string, entries []known.Entry) *section {
	s := &section{kind: kind, entries: entries, byName: map[string][]known.Fact{}, asked: map[string]bool{}}
	for _, e := range entries {
		s.byName[e.Name] = e.Facts
	}
	return s
}

// about returns the facts under a thing's names. Those run from the widest to the narrowest, so the last fact wins.
func (s *section) about(names ...string) (facts []known.Fact) {
	for _, name := range names {
		s.asked[name] = true
		facts = append(facts, s.byName[name]...)
	}
	return facts
}

// checkNames fails at the first entry that nothing has asked for.
func (s *section) checkNames(file *known.File) error {
	for _, e := range s.entries {
		if s.asked[e.Name] || e.Name == known.Any && s.kind != "call" {
			continue
		}
		if len(s.asked) == 0 {
			return file.ErrorAt(e.Line, fmt.Errorf("the traces have no %s", s.kind))
		}
		// In reverse, so that a real name is suggested before one with a wildcard, and a list starts with them.
		names := slices.Sorted(maps.Keys(s.asked))
		slices.Reverse(names)
		return file.ErrorAt(e.Line, suggest.Unknown(s.kind, e.Name, names))
	}
	return nil
}

// names are those by which the file may refer to a node, from the widest.
func (n *node) names() []string {
	return []string{known.Any, n.of.name, service.RouteName(n.of.name, n.route)}
}

// callNames are those of a call from a caller with the names given.
func callNames(caller []string, to *node) (names []string) {
	for _, callee := range to.names() {
		for _, from := range caller {
			names = append(names, from+"."+callee)
		}
	}
	return names
}

func hasFact(facts []known.Fact, key string) bool {
	return slices.ContainsFunc(facts, func(f known.Fact) bool { return f.Key == key })
}

// splitFacts parts the facts that have one of the keys from the rest.
func splitFacts(facts []known.Fact, keys ...string) (with, rest []known.Fact) {
	has := func(f known.Fact) bool { return slices.Contains(keys, f.Key) }
	return filter(facts, has), filter(facts, func(f known.Fact) bool { return !has(f) })
}

// forRoute makes retry_on of retry_on_writes if the route is a write, and otherwise leaves it out.
func forRoute(facts []known.Fact, isWrite bool) []known.Fact {
	onWrites, rest := splitFacts(facts, known.RetryOnWrites)
	if len(onWrites) == 0 || !isWrite {
		return rest
	}
	last := onWrites[len(onWrites)-1]
	last.Key = "retry_on"
	return append(rest, last)
}

// explain says why the scenario that was written cannot be read, and blames a known fact if one is on that line.
func (w *writer) explain(err error) error {
	var mistake *service.Error
	if errors.As(err, &mistake) && w.factLines[mistake.Line] > 0 {
		return w.Known.ErrorAt(w.factLines[mistake.Line], &service.Error{Path: mistake.Path, Err: mistake.Err})
	}
	if len(w.factLines) > 0 {
		return fmt.Errorf("with %s, the traces make a scenario that cannot be played: %w", w.Known.Name, err)
	}
	return fmt.Errorf("the traces make a scenario that cannot be played: %w; import those of fewer entry points", err)
}
