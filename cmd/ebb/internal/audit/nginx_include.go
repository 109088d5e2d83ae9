package audit

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/sim/yamldoc"
)

// An nginxFile is a main file, or a part that one includes.
type nginxFile struct {
	value
	included bool
}

// nginxFiles has them all under the one key true.
type nginxFiles map[bool][]*nginxFile

// path is where the file is. Those of a ConfigMap are as if in a folder.
func (f *nginxFile) path() string { return path.Join(filepath.ToSlash(f.file), f.inside) }

// stockIncludes come with nginx or with certbot, and set no retries.
var stockIncludes = lazyPattern(`(mime\.types|_params|fastcgi\.conf|options-ssl-nginx\.conf)$|modules(-enabled)?/`)

// An includer puts included files in place. It looks only among the files that were given.
type includer struct {
	root  *nginxFile
	files []*nginxFile
	open  []*nginxFile
	room  int // for more directives, since includes can multiply them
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
// repository's, so it tries ever shorter ends of the path, from the root file's folder.
func (in *includer) find(pattern string) (found []*nginxFile, exists bool) {
	parts := strings.Split(strings.TrimPrefix(pattern, "/"), "/")
	for i := range parts {
		matches := func(name string) bool {
			rest, within := strings.CutPrefix(name, strings.TrimPrefix(path.Dir(in.root.path())+"/", "./"))
			ok, _ := path.Match(path.Join(parts[i:]...), rest)
			return within && ok && name != in.root.path()
		}
		for _, f := range in.files {
			if matches(f.path()) {
				found = append(found, f)
			}
		}
		// A file with nothing that ebb reads is not in in.files.
		if len(found) > 0 || slices.ContainsFunc(in.root.files, func(f *inputFile) bool { return matches(filepath.ToSlash(f.name)) }) {
			return found, true
		}
	}
	return nil, false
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
