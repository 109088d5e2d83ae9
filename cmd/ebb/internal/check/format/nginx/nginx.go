// Package nginx reads nginx's configuration, and that of ingress-nginx, which generates it.
//
// Each directive that passes requests on, such as proxy_pass, is one policy. nginx retries by trying the next server of
// an upstream, each at most once and with no wait, so the attempts depend on the number of servers as well as on the
// next_upstream directives. Those are inherited from the blocks around, and any part may be in an included file. So the
// files are first collected, then joined by their includes, and only then walked. Nothing limits retries across calls.
package nginx

import (
	"maps"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// Format reads nginx's own files, and the output of nginx -T.
var Format = reader.Format{
	Title:    "nginx",
	Keywords: []string{"proxypass", "nextupstream"},
	Read:     read,
	Syntax:   syntax,
}

var tool = &reader.Tool{
	Format:             "nginx",
	Name:               "nginx",
	RejectsUnknownKeys: true,
	PlainCounts:        true,
	ParseDuration:      parseDuration,
	DurationForm:       "a time in whole numbers, such as 1500ms or 1m30s",
}

// files has every file in nginx's syntax.
type files []*file

func read(doc reader.Value) bool {
	if doc.Syntax != syntax {
		return false
	}
	all := reader.Shared[files](doc.Run)
	if len(*all) == 0 {
		doc.Run.AfterAllFiles(func() { publishAll(doc.Run, *all) })
	}
	*all = append(*all, &file{root: doc.For(tool), isMain: doc.Get("http").IsSet() || doc.Get("stream").IsSet()})
	return hasNginxDirective(doc)
}

// hasNginxDirective tells nginx's files from others that have braces and includes.
func hasNginxDirective(block reader.Value) bool {
	return slices.ContainsFunc(block.Fields(), func(directive reader.Value) bool {
		if strings.HasSuffix(directive.Key, "_pass") {
			return true
		}
		isNginxBlock := slices.Contains([]string{"http", "stream", "upstream", "location"}, directive.Key)
		return directive.IsMap() && (isNginxBlock || hasNginxDirective(directive))
	})
}

// publishAll walks each file that no other includes, and then publishes the passes, whose upstreams are known by then.
func publishAll(run *reader.Run, all files) {
	index := newFileIndex(run, all)
	// Main files go first, so that a part's own includes are taken from the main file's folder.
	for _, isMain := range []bool{true, false} {
		for _, f := range all {
			if f.isMain == isMain && !f.isIncluded {
				newIncluder(f, index).markIncluded(f.root)
			}
		}
	}
	var passes []pass
	for _, f := range all {
		if !f.isIncluded && hasNginxDirective(f.root) {
			passes = append(passes, scope{}.walk(newIncluder(f, index), f.root)...)
		}
	}
	for _, p := range passes {
		p.publish()
	}
}

// upstreams has the upstream blocks by name.
type upstreams map[string][]upstream

type upstream struct {
	reader.Value
	directives []reader.Value // with its includes in place
}

// A scope is what a block's directives inherit, and what they add to it.
type scope struct {
	settings   map[string][]reader.Value // by name, the innermost last
	serverName string
	location   string
	inStream   bool
}

// walk returns the passes in a block that is inside this scope, and records the upstreams.
func (s scope) walk(in *includer, block reader.Value) []pass {
	directives := in.directives(block)
	if block.Key == "upstream" {
		all := reader.SharedMap[upstreams](block.Run)
		all[block.Text()] = append(all[block.Text()], upstream{block, directives})
		return nil
	}
	inner := s.enter(block, directives)
	var passes []pass
	for _, directive := range directives {
		if module, ok := strings.CutSuffix(directive.Key, "_pass"); ok && conditionsOf[module] != nil {
			passes = append(passes, pass{at: directive, module: module, scope: inner})
		} else if directive.IsMap() {
			passes = append(passes, inner.walk(in, directive)...)
		}
	}
	return passes
}

// enter returns the scope inside a block. A setting applies to the whole block, wherever in it the setting stands.
func (s scope) enter(block reader.Value, directives []reader.Value) scope {
	inner := s
	inner.settings = map[string][]reader.Value{}
	maps.Copy(inner.settings, s.settings)
	inner.inStream = s.inStream || block.Key == "stream"
	if block.Key == "location" {
		inner.location = block.Text()
	}
	for _, directive := range directives {
		name := directive.Key
		switch {
		case strings.Contains(name, "_next_upstream") || strings.HasSuffix(name, "_read_timeout"):
			earlier := inner.settings[name]
			if len(earlier) > len(s.settings[name]) {
				directive = repeat(earlier[len(earlier)-1], directive)
			}
			inner.settings[name] = append(slices.Clip(earlier), directive)
		case name == "server_name" && len(directive.Items()) > 0:
			inner.serverName = directive.Items()[0].Text()
		}
	}
	return inner
}

// repeat returns what a setting becomes when its block has it again. Conditions add up, and any other is an error.
func repeat(earlier, directive reader.Value) reader.Value {
	if !strings.HasSuffix(directive.Key, "_next_upstream") {
		directive.Rejected("`"+directive.Key+"` is set twice in this block", "Remove one of the two.")
		return directive
	}
	directive.MarkAllRead()
	directive.Node = reader.TextNode(earlier.Text()+" "+directive.Text(), directive.Line)
	return directive
}

// get returns the innermost setting of a name. It and those that it overrides count as read.
func (s scope) get(name string) reader.Value {
	var innermost reader.Value
	for _, setting := range s.settings[name] {
		setting.MarkAllRead()
		setting.File.Recognised = true
		innermost = setting
	}
	return innermost
}
