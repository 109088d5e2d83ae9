package infer

import (
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/known"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// block is the keys of one client, service, route or call. They are gathered before they are written, so that a better
// source can replace one.
type block []setting

type setting struct {
	key, value, why string
	factLine        int // in the file of known facts, if it came from there
}

// set adds or replaces a key, with why, formatted with the values, as its comment.
func (b *block) set(key string, value any, why string, values ...any) {
	b.put(setting{key: key, value: fmt.Sprint(value), why: fmt.Sprintf(why, values...)})
}

func (b *block) put(s setting) {
	if i := slices.IndexFunc(*b, func(old setting) bool { return old.key == s.key }); i >= 0 {
		(*b)[i] = s
	} else {
		*b = append(*b, s)
	}
}

// writeBlock writes the keys, with the facts in place of those that they name.
func (w *writer) writeBlock(indent int, b block, facts []known.Fact) {
	for _, f := range facts {
		b.put(setting{f.Key, f.Value, fmt.Sprintf("from %s:%d", report.Printable(w.Known.Name), f.Line), f.Line})
	}
	for _, s := range b {
		w.line(indent, s.key+": "+s.value, s.why)
		if s.factLine > 0 {
			w.factLines[w.lines] = s.factLine
		}
	}
}
