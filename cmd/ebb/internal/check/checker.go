package check

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/sim/yamldoc"
)

// A checker gathers what the readers find. A route and the limit on its
// retries may be in different files, so routes are judged in finish.
type checker struct {
	formats  []format
	result   Result
	files    []*inputFile
	seen     map[string]*inputFile // by identity
	folders  map[string]bool       // identities of those walked
	reported map[Finding]bool
	later    []func()
	states   map[reflect.Type]any

	claimed  map[*yamldoc.Node]bool // what a reader has looked at
	searched []value                // documents in which to look for the rest
}

// An inputFile is a file that was named, or is in a folder that was.
type inputFile struct {
	name    string
	below   string // its path below the folder that was named, which alone says what kind of file it is
	known   bool   // it holds something in one of the formats
	context bool   // it holds something that other files' routes may need, such as a Service
	flagged bool   // it has a finding
	named   bool
}

func newChecker() *checker {
	return &checker{
		formats: allFormats(),
		result: Result{
			Policies: []*Policy{}, Limits: []*Limit{}, Findings: []Finding{}, Accepted: []Finding{},
			Files: []string{}, PassedOverFiles: []string{},
		},
		seen: map[string]*inputFile{}, folders: map[string]bool{}, reported: map[Finding]bool{},
		states: map[reflect.Type]any{}, claimed: map[*yamldoc.Node]bool{},
	}
}

// stateOf returns the checker's one value of type T, in which a format keeps what it needs from other files.
func stateOf[T any](c *checker) *T {
	state, ok := c.states[reflect.TypeFor[T]()].(*T)
	if !ok {
		state = new(T)
		c.states[reflect.TypeFor[T]()] = state
	}
	return state
}

// index is stateOf for a map.
func index[M ~map[K]V, K comparable, V any](c *checker) M {
	m := stateOf[M](c)
	if *m == nil {
		*m = M{}
	}
	return *m
}

func (s source) add(f Finding) {
	s.input.flagged = true
	if !s.reported[f] {
		s.reported[f] = true
		s.result.Findings = append(s.result.Findings, f)
	}
}

func (c *checker) finish() *Result {
	for _, judge := range c.later {
		judge()
	}
	for _, doc := range c.searched {
		doc.searchDocument()
	}
	r := &c.result
	for _, f := range c.files {
		if f.known {
			r.Files = append(r.Files, f.name)
		} else if !f.flagged {
			r.PassedOverFiles = append(r.PassedOverFiles, f.name)
		}
	}
	r.PassedOver = len(r.PassedOverFiles)
	// What was not read may set retries for any route.
	if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Rule == ruleUnread }) {
		r.SetElsewhere, r.Unlisted = r.SetElsewhere+r.Unlisted, 0
	}
	slices.Sort(r.Files)
	slices.Sort(r.PassedOverFiles)
	slices.SortStableFunc(r.Policies, func(a, b *Policy) int { return a.compare(b.Place) })
	slices.SortStableFunc(r.Limits, func(a, b *Limit) int { return a.compare(b.Place) })
	r.sortFindings()
	return r
}

func (r *Result) sortFindings() {
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.compare(b.Place) })
}

func (p Place) compare(other Place) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Line, other.Line))
}

// nearest picks, among declarations of one name, those whose path shares most
// with file: prod/routes.yaml goes with prod/clusters.yaml, not with test/.
func nearest[T interface{ place() Place }](file string, candidates []T) (best []T) {
	if len(candidates) < 2 {
		return candidates
	}
	parts, most := strings.Split(file, string(filepath.Separator)), -1
	for _, candidate := range candidates {
		other, shared := strings.Split(candidate.place().File, string(filepath.Separator)), 0
		for shared < min(len(parts), len(other)) && parts[shared] == other[shared] {
			shared++
		}
		if shared > most {
			best, most = nil, shared
		}
		if shared == most {
			best = append(best, candidate)
		}
	}
	return best
}
