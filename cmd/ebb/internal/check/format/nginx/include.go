package nginx

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// A file is a main file, or a part that one includes.
type file struct {
	root       reader.Value
	isMain     bool // it has an http or stream block
	isIncluded bool
}

// dumpPath returns the file's path on the server if it comes from the output of nginx -T, and otherwise "".
func (f *file) dumpPath() string { return f.root.Text() }

// path returns where the file is, with slashes. A ConfigMap or a dump is taken for a folder.
func (f *file) path() string {
	return path.Join(filepath.ToSlash(f.root.Path), f.root.ConfigMapKey, f.dumpPath())
}

// A fileIndex has every file that an include could name, by folder and name. One that is not nginx's is nil.
type fileIndex map[string]map[string]*file

func newFileIndex(run *reader.Run, all files) fileIndex {
	index := fileIndex{}
	for _, f := range run.Files {
		index.add(filepath.ToSlash(f.Path), nil)
	}
	for _, f := range all {
		index.add(f.path(), f)
	}
	return index
}

func (index fileIndex) add(name string, f *file) {
	folder := path.Dir(name)
	if index[folder] == nil {
		index[folder] = map[string]*file{}
	}
	index[folder][path.Base(name)] = f
}

// stockInclude matches the files that come with nginx or with certbot, which set no retries.
var stockInclude = lazy.Regexp(`(mime\.types|_params|fastcgi\.conf|options-ssl-nginx\.conf)$|modules(-enabled)?/`)

// An includer puts included files in place, for one file that is not itself included.
// It looks only among the files that the user gave.
type includer struct {
	top   *file
	index fileIndex
	open  []*file // those being included, to stop a circle
	room  int     // for more directives, since includes can multiply them
}

func newIncluder(top *file, index fileIndex) *includer {
	return &includer{top: top, index: index, room: yamldoc.MaxValues}
}

// directives returns those of a block, with each include replaced by what it includes.
func (in *includer) directives(block reader.Value) []reader.Value {
	var all []reader.Value
	for _, directive := range block.Fields() {
		in.room--
		if in.room == 0 {
			directive.Unread("The includes expand to more than a million directives. The rest were not read.",
				"Check a part at a time.")
		}
		if in.room <= 0 {
			break
		}
		if directive.Key == "include" {
			all = append(all, in.expand(directive)...)
		} else {
			all = append(all, directive)
		}
	}
	return all
}

// expand returns the directives that an include brings in, and reports it if its files are missing.
func (in *includer) expand(include reader.Value) []reader.Value {
	include.MarkAllRead()
	parts, exists := in.find(include.Text())
	if !exists && !stockInclude().MatchString(include.Text()) {
		include.Unread("What this includes is not among the files, and may set retries.",
			"Give ebb those files too, or the output of `nginx -T`.")
	}
	var all []reader.Value
	for _, part := range parts {
		if !slices.Contains(in.open, part) {
			in.open = append(in.open, part)
			all = append(all, in.directives(part.root)...)
			in.open = in.open[:len(in.open)-1]
		}
	}
	return all
}

// markIncluded marks the files that a block includes, at any depth.
func (in *includer) markIncluded(block reader.Value) {
	for _, directive := range block.Fields() {
		if directive.IsMap() {
			in.markIncluded(directive)
			continue
		}
		if directive.Key != "include" {
			continue
		}
		parts, _ := in.find(directive.Text())
		for _, part := range parts {
			if !part.isIncluded {
				part.isIncluded = true
				in.markIncluded(part.root)
			}
		}
	}
}

// find returns the parts that an include's pattern names, and whether any file at all matches it.
// The server's folders are not the repository's, so it tries ever shorter ends of the pattern.
func (in *includer) find(pattern string) (parts []*file, exists bool) {
	inDump := in.top.dumpPath() != ""
	if inDump && path.IsAbs(pattern) {
		dump := strings.TrimSuffix(in.top.path(), in.top.dumpPath())
		parts, _ = in.glob(path.Join(dump, pattern), false)
		return parts, true
	}
	steps := strings.Split(strings.TrimPrefix(pattern, "/"), "/")
	for dropped := range steps {
		end := path.Join(steps[dropped:]...)
		onlyName := dropped == len(steps)-1
		for folder := path.Dir(in.top.path()); ; folder = path.Dir(folder) {
			if found, ok := in.glob(path.Join(folder, end), onlyName && dropped > 0); ok {
				return found, true
			}
			// A part's includes start from the main file's folder, which is somewhere above the part.
			if onlyName || in.top.isMain || folder == path.Dir(folder) {
				break
			}
		}
	}
	return nil, inDump // a dump has every file, so there the pattern matched none on the server either
}

// glob returns the parts that match a pattern, and whether any file does. A pattern that has lost its folder also
// matches the top file's other neighbours, such as a Dockerfile or a second main file, which do not count.
func (in *includer) glob(pattern string, lostFolder bool) (parts []*file, exists bool) {
	folderPattern, namePattern := path.Split(pattern)
	for _, folder := range matchingKeys(in.index, path.Clean(folderPattern)) {
		for _, name := range matchingKeys(in.index[folder], namePattern) {
			switch f := in.index[folder][name]; {
			case f == in.top:
			case f == nil:
				exists = exists || !lostFolder || namePattern != "*"
			case f.isMain:
				exists = exists || !lostFolder || namePattern == name
			default:
				parts = append(parts, f)
				exists = true
			}
		}
	}
	return parts, exists
}

// matchingKeys returns the keys that a pattern matches, in order.
func matchingKeys[M ~map[string]V, V any](m M, pattern string) []string {
	if _, exact := m[pattern]; exact {
		return []string{pattern}
	}
	if !strings.ContainsAny(pattern, "*?[") {
		return nil
	}
	var keys []string
	for key := range m {
		if ok, _ := path.Match(pattern, key); ok {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
