package check

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

var nginxTool = &tool{
	format: "nginx", name: "nginx", spells: sameSpelling, unknownKeys: ruleRejected, plainCounts: true,
	durationForm: "a time in whole numbers, such as 1500ms or 1m30s",
	duration:     nginxDuration,
}

// nginxTime has the units in the order that nginx requires. A number with no unit is seconds.
var nginxTime = lazy.Regexp(`^(?:(\d+)w *)?(?:(\d+)d *)?(?:(\d+)h *)?(?:(\d+)m *)?(?:(\d+)s *)?(?:(\d+)ms *)?(\d+)?$`)

func nginxDuration(text string) (time.Duration, bool) {
	counts := nginxTime().FindStringSubmatch(text)
	if counts == nil || text == "" {
		return 0, false
	}
	total := 0.0
	for i, unit := range []time.Duration{7 * 24 * time.Hour, 24 * time.Hour, time.Hour, time.Minute, time.Second, time.Millisecond, time.Second} {
		count, _ := strconv.ParseFloat("0"+counts[i+1], 64)
		total += count * float64(unit)
	}
	return time.Duration(min(total, float64(longest))), true
}

var (
	cgiConditions = []string{"error", "timeout", "denied", "invalid_header", "http_500", "http_503", "http_403", "http_404", "http_429", "updating"}
	// nginxModules has what each module can retry. They have the same directives, under their own names.
	nginxModules = map[string][]string{
		"proxy":   {"error", "timeout", "denied", "invalid_header", "http_500", "http_502", "http_503", "http_504", "http_403", "http_404", "http_429", "updating"},
		"grpc":    {"error", "timeout", "denied", "invalid_header", "http_500", "http_502", "http_503", "http_504", "http_403", "http_404", "http_429"},
		"fastcgi": cgiConditions, "uwsgi": cgiConditions, "scgi": cgiConditions,
		"memcached": {"error", "timeout", "denied", "invalid_response", "not_found"},
	}
)

// nginxUpstreams has each upstream's directives, by its name.
type nginxUpstreams map[string][]nginxUpstream

type nginxUpstream struct {
	value
	directives []value
}

func readNginx(doc value) bool {
	if doc.syntax != nginxSyntax {
		return false
	}
	files := stateOf[nginxFiles](doc.checker)
	file := &nginxFile{value: doc.of(nginxTool), main: doc.get("http").set() || doc.get("stream").set()}
	if *files = append(*files, file); len(*files) == 1 {
		doc.later = append(doc.later, func() { judgeNginx(*files) })
	}
	return holdsNginx(doc)
}

// holdsNginx tells nginx's files from others that have braces and includes.
func holdsNginx(block value) bool {
	return slices.ContainsFunc(block.fields(), func(d value) bool {
		return strings.HasSuffix(d.key, "_pass") || d.is(yamldoc.Map) && (slices.Contains([]string{"http", "stream", "upstream", "location"}, d.key) || holdsNginx(d))
	})
}

func judgeNginx(files []*nginxFile) {
	folders := nginxFolders{}
	for _, f := range files[0].files {
		folders.add(filepath.ToSlash(f.name), nil)
	}
	for _, f := range files {
		folders.add(f.path(), f)
	}
	// Main files go first, so that a part's own includes are taken from the main file's folder.
	for _, main := range []bool{true, false} {
		for _, f := range files {
			if f.main == main && !f.included {
				(&includer{root: f, folders: folders}).markIncluded(f.value)
			}
		}
	}
	var passes []func()
	for _, f := range files {
		if !f.included && holdsNginx(f.value) {
			in := &includer{root: f, folders: folders, room: yamldoc.MaxValues}
			passes = append(passes, nginxScope{}.enter(in, f.value)...)
		}
	}
	for _, judge := range passes {
		judge()
	}
}

// An nginxScope is a block, with what it inherits.
type nginxScope struct {
	settings map[string][]value // by directive, the innermost last
	host     string
	location string
	stream   bool
}

// enter walks a block, and returns a function to judge each directive that passes requests on.
func (s nginxScope) enter(in *includer, block value) (passes []func()) {
	directives := in.directives(block)
	if block.key == "upstream" {
		upstreams := index[nginxUpstreams](block.checker)
		upstreams[block.text()] = append(upstreams[block.text()], nginxUpstream{block, directives})
		return nil
	}
	outer := s.settings
	s.settings = map[string][]value{}
	maps.Copy(s.settings, outer)
	s.stream = s.stream || block.key == "stream"
	if block.key == "location" {
		s.location = block.text()
	}
	for _, d := range directives {
		if strings.Contains(d.key, "_next_upstream") || strings.HasSuffix(d.key, "_read_timeout") {
			if len(s.settings[d.key]) > len(outer[d.key]) && !strings.HasSuffix(d.key, "_next_upstream") {
				d.reject("`"+d.key+"` is set twice in this block", "Remove one of the two.")
			}
			s.settings[d.key] = append(slices.Clip(s.settings[d.key]), d)
			if before := s.settings[d.key]; len(before) > len(outer[d.key])+1 && strings.HasSuffix(d.key, "_next_upstream") {
				// Conditions add up within a block.
				before[len(before)-1].node = word(before[len(before)-2].text()+" "+d.text(), d.line)
				d.claimAll()
			}
		} else if d.key == "server_name" && len(d.items()) > 0 {
			s.host = d.items()[0].text()
		}
	}
	for _, d := range directives {
		if module, ok := strings.CutSuffix(d.key, "_pass"); ok && nginxModules[module] != nil {
			passes = append(passes, func() { s.judge(module, d) })
		} else if d.is(yamldoc.Map) {
			passes = append(passes, s.enter(in, d)...)
		}
	}
	return passes
}

func (s nginxScope) get(name string) (innermost value) {
	for _, innermost = range s.settings[name] {
		innermost.claimAll()
		innermost.input.known = true
	}
	return innermost
}
