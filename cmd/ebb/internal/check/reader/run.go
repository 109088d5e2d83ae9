package reader

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// A Run is what the readers share during one ebb check: the files, the result so far, and what they have read.
type Run struct {
	Result  *audit.Result
	Formats []Format
	// Files has every file that has been opened, in order.
	Files []*File
	// Searchable has the trees in which to look for unread settings, once all the readers have finished.
	Searchable []Value

	files    map[string]*File // by canonical path
	folders  map[string]bool  // by canonical path
	reported map[audit.Finding]bool
	read     map[*yamldoc.Node]bool
	deferred []func()
	shared   map[any]any // from a nil *T to the run's one *T
}

// A File is a file that the user named, or that is in a folder which they named.
type File struct {
	Path string
	// PathInFolder is the path below the folder that was named. The folders above say nothing of the kind of file.
	PathInFolder string
	Named        bool // the user gave its own path
	Recognised   bool // it holds something in one of the formats
	Supporting   bool // it holds something that other files' routes may need, such as a Service
	HasFindings  bool
}

// NewRun starts a run that reads the given formats.
func NewRun(formats []Format) *Run {
	return &Run{
		Result:   audit.NewResult(),
		Formats:  formats,
		files:    map[string]*File{},
		folders:  map[string]bool{},
		reported: map[audit.Finding]bool{},
		read:     map[*yamldoc.Node]bool{},
		shared:   map[any]any{},
	}
}

// Open returns the source for a file, and whether this is the first path that has led to it.
func (r *Run) Open(path string) (s Source, first bool) {
	key := canonical(path)
	first = r.files[key] == nil
	if first {
		r.files[key] = &File{Path: path, PathInFolder: filepath.Base(path)}
		r.Files = append(r.Files, r.files[key])
	}
	return Source{Run: r, File: r.files[key], Path: path}, first
}

// FileAt returns the file that a path leads to, or nil if it is not among the run's.
func (r *Run) FileAt(path string) *File { return r.files[canonical(path)] }

// AddFolder records that a folder's files are among the run's.
func (r *Run) AddFolder(path string) { r.folders[canonical(path)] = true }

// HasFolder reports whether a path leads to a folder that was added.
func (r *Run) HasFolder(path string) bool { return r.folders[canonical(path)] }

// canonical is the same for every path to one file, so that the file is read once.
func canonical(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// MentionsFormat reports whether folded text has a keyword of one of the formats.
func (r *Run) MentionsFormat(folded []byte) bool {
	return slices.ContainsFunc(r.Formats, func(f Format) bool { return ContainsAny(folded, f.Keywords...) })
}

// IsRead reports whether some reader has dealt with a node.
func (r *Run) IsRead(node *yamldoc.Node) bool { return r.read[node] }

// AfterAllFiles puts off work until every file has been offered to the readers, because a route and the limit on its
// retries may be in different files. The work must not call AfterAllFiles itself.
func (r *Run) AfterAllFiles(work func()) { r.deferred = append(r.deferred, work) }

// FinishReaders does the work that was put off, in order.
func (r *Run) FinishReaders() {
	for _, work := range r.deferred {
		work()
	}
}

// Shared returns the run's one value of type T, which starts as T's zero value. A format declares a type of its own
// for each thing that it must remember from one document to another.
func Shared[T any](r *Run) *T {
	var key *T
	state, ok := r.shared[key].(*T)
	if !ok {
		state = new(T)
		r.shared[key] = state
	}
	return state
}

// SharedMap is like Shared for a type of map, which starts empty.
func SharedMap[M ~map[K]V, K comparable, V any](r *Run) M {
	m := Shared[M](r)
	if *m == nil {
		*m = M{}
	}
	return *m
}

// Nearest picks, among declarations of one name, those whose paths share most with a file's: prod/routes.yaml goes
// with prod/clusters.yaml, not with test/clusters.yaml.
func Nearest[T interface{ Place() audit.Place }](path string, candidates []T) []T {
	if len(candidates) < 2 {
		return candidates
	}
	parts := strings.Split(path, string(filepath.Separator))
	var nearest []T
	mostInCommon := 0
	for _, candidate := range candidates {
		other := strings.Split(candidate.Place().File, string(filepath.Separator))
		inCommon := 0
		for inCommon < min(len(parts), len(other)) && parts[inCommon] == other[inCommon] {
			inCommon++
		}
		if inCommon > mostInCommon {
			nearest, mostInCommon = nil, inCommon
		}
		if inCommon == mostInCommon {
			nearest = append(nearest, candidate)
		}
	}
	return nearest
}
