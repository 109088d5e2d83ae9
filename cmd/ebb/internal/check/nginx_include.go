package check

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// An nginxFile is a main file, or a part that one includes.
type nginxFile struct {
	value
	included bool
	main     bool // it has an http or stream block
}

type nginxFiles []*nginxFile

// path is where the file is. Those of a ConfigMap or a dump are as if in a folder.
func (f *nginxFile) path() string { return path.Join(filepath.ToSlash(f.file), f.inside, f.text()) }

// stockIncludes come with nginx or with certbot, and set no retries.
var stockIncludes = lazy.Regexp(`(mime\.types|_params|fastcgi\.conf|options-ssl-nginx\.conf)$|modules(-enabled)?/`)

// An includer puts included files in place. It looks only among the files that were given.
type includer struct {
	root    *nginxFile
	folders nginxFolders
	open    []*nginxFile
	room    int // for more directives, since includes can multiply them
}

// nginxFolders has every file that an include could name, by folder and name. One with nothing that ebb reads is nil.
type nginxFolders map[string]map[string]*nginxFile

func (folders nginxFolders) add(name string, f *nginxFile) {
	folder := path.Dir(name)
	if folders[folder] == nil {
		folders[folder] = map[string]*nginxFile{}
	}
	folders[folder][path.Base(name)] = f
}

// directives returns those of a block, with each include replaced.
func (in *includer) directives(block value) (all []value) {
	for _, d := range block.fields() {
		if in.room--; in.room == 0 {
			d.report(ruleUnread, Warning, "The includes expand to more than a million directives. The rest were not read.", "Check a part at a time.")
		}
		if in.room <= 0 {
			break
		}
		if d.key != "include" {
			all = append(all, d)
			continue
		}
		d.claimAll()
		found, exists := in.find(d.text())
		if !exists && !stockIncludes().MatchString(d.text()) {
			d.report(ruleUnread, Warning, "What this includes is not among the files, and may set retries.", "Give ebb those files too, or the output of `nginx -T`.")
		}
		for _, f := range found {
			if !slices.Contains(in.open, f) {
				in.open = append(in.open, f)
				all = append(all, in.directives(f.value)...)
				in.open = in.open[:len(in.open)-1]
			}
		}
	}
	return all
}

// find matches an include with the files. The server's folders are not the
// repository's, so it tries ever shorter ends of the path.
func (in *includer) find(pattern string) (found []*nginxFile, exists bool) {
	if inDump := in.root.text() != ""; inDump && path.IsAbs(pattern) {
		found, _ = in.glob(path.Join(strings.TrimSuffix(in.root.path(), in.root.text()), pattern), false)
		return found, true
	}
	parts := strings.Split(strings.TrimPrefix(pattern, "/"), "/")
	for i := range parts {
		nameAlone := i == len(parts)-1
		for folder := path.Dir(in.root.path()); ; folder = path.Dir(folder) {
			if found, exists = in.glob(path.Join(folder, path.Join(parts[i:]...)), nameAlone && i > 0); exists {
				return found, true
			}
			// A part's includes start from the main file's folder, which is somewhere above it.
			if nameAlone || in.root.main || folder == path.Dir(folder) {
				break
			}
		}
	}
	return nil, in.root.text() != "" // a dump has every file
}

// glob returns the parts that match a pattern, and whether any file does. If the pattern has lost its
// folder, it also matches the root file's other neighbours, such as a Dockerfile, which do not count.
func (in *includer) glob(pattern string, lostFolder bool) (found []*nginxFile, exists bool) {
	folders, names := path.Split(pattern)
	for _, folder := range matching(in.folders, path.Clean(folders)) {
		for _, name := range matching(in.folders[folder], names) {
			switch f := in.folders[folder][name]; {
			case f == in.root:
			case f == nil:
				exists = exists || !lostFolder || names != "*"
			case f.main:
				exists = exists || !lostFolder || names == name
			default:
				found, exists = append(found, f), true
			}
		}
	}
	return found, exists
}

// matching returns the keys that a pattern matches, in order.
func matching[M ~map[string]V, V any](m M, pattern string) (keys []string) {
	if _, exact := m[pattern]; exact {
		return []string{pattern}
	}
	if !strings.ContainsAny(pattern, "*?[") {
		return nil
	}
	for key := range m {
		if ok, _ := path.Match(pattern, key); ok {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// markIncluded marks the files that a block includes, at any depth.
func (in *includer) markIncluded(block value) {
	for _, d := range block.fields() {
		if d.is(yamldoc.Map) {
			in.markIncluded(d)
		} else if d.key == "include" {
			found, _ := in.find(d.text())
			for _, f := range found {
				if !f.included {
					f.included = true
					in.markIncluded(f.value)
				}
			}
		}
	}
}
