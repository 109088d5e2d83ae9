package audit

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

var nginxTool = &tool{
	format: "nginx", name: "nginx", spells: sameSpelling, unknownKeys: ruleRejected, plainCounts: true,
	durationForm: "a time in whole numbers, such as 1500ms or 1m30s",
	duration: func(text string) (time.Duration, bool) {
		text = strings.ReplaceAll(text, " ", "")
		if _, err := strconv.Atoi(text); err == nil {
			text += "s"
		}
		d, ok := durationWithDays(text)
		return d, ok && !strings.ContainsAny(text, ".un")
	},
}

// durationWithDays is goDuration for tools that also count in days.
func durationWithDays(text string) (time.Duration, bool) {
	days, rest, found := strings.Cut(text, "d")
	if !found {
		return goDuration(text)
	}
	count, err := strconv.ParseUint(days, 10, 15)
	d, ok := goDuration("0s" + rest)
	return time.Duration(count)*24*time.Hour + min(d, longest), ok && err == nil
}

var (
	// Each of these modules has the same directives under its own name.
	nginxModules    = []string{"proxy", "grpc", "fastcgi", "uwsgi", "scgi", "memcached"}
	nginxConditions = []string{
		"error", "timeout", "denied", "invalid_header", "http_500", "http_502", "http_503", "http_504", "http_403", "http_404", "http_429",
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
	files := index[nginxFiles](doc.checker)
	if files[true] = append(files[true], &nginxFile{value: doc.of(nginxTool)}); len(files[true]) == 1 {
		doc.later = append(doc.later, func() { judgeNginx(files[true]) })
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
			if f.isMain() == main && !f.included {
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
		if module, ok := strings.CutSuffix(d.key, "_pass"); ok && slices.Contains(nginxModules, module) {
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

func (s nginxScope) judge(module string, pass value) {
	on, tries := s.get(module+"_next_upstream"), s.get(module+"_next_upstream_tries")
	d := &draft{
		at: pass, name: cmp.Or(strings.TrimSpace(s.host+" "+s.location), pass.key), total: byDefault(time.Duration(0)),
		fitFix: fmt.Sprintf("Raise `%[1]s_next_upstream_timeout`, or lower `%[1]s_next_upstream_tries` or `%[1]s_read_timeout`.", module),
	}
	d.timeout.state(s.get(module + "_read_timeout").duration(0))
	d.total.state(s.get(module + "_next_upstream_timeout").duration(0))
	most, _ := tries.count(0)
	d.limit.implicit = !on.set() && !tries.set()
	servers, exact := d.countServers(pass)
	switch {
	case exact:
		d.attempts.state(min(servers, orUnlimited(most)), true)
		if most > servers {
			d.note("nginx tries each server once, and has %d here, so `%s` is never reached.", servers, tries.key)
		}
	case most > 0:
		d.attempts.state(most, true)
		d.note("nginx tries each address once, so it makes fewer attempts if the name has fewer than %d.", most)
	default:
		// Retries that the file asks for show that there is more than one address.
		if d.attempts = assumed(max(1, servers)); !d.limit.implicit {
			d.attempts.value, d.fit = max(2, servers), Gentler
		}
		d.note("nginx tries each address once, and the files do not say how many there are. `%s_next_upstream_tries` would bound them.", module)
	}
	if s.stream {
		d.timeout, d.timeoutIsFinal, d.retryOn = setting[time.Duration]{}, true, byDefault([]string{"connection errors"})
		if on.text() == "off" {
			d.attempts.state(1, true)
		}
	} else {
		d.useNextUpstream(on, false, "Remove non_idempotent, or keep it to locations where a repeat does no harm.")
	}
	d.fewerAttempts(module+"_next_upstream_tries", func(n int) string { return fmt.Sprintf("%s_next_upstream_tries %d;\n", module, n) })
	d.publish()
}

func orUnlimited(count int) int { return cmp.Or(count, ebb.Unlimited) }

// countServers counts those that a request can go to. The count is not exact if the addresses are only known at run time.
func (d *draft) countServers(pass value) (count int, exact bool) {
	target := pass.text()
	if _, rest, found := strings.Cut(target, "://"); found {
		target = rest
	}
	target, _, _ = strings.Cut(target, "/")
	target, _, _ = strings.Cut(target, "$request_uri")
	upstreams := nearest(pass.file, index[nginxUpstreams](pass.checker)[target])
	if len(upstreams) == 0 {
		_, notPair := netip.ParseAddrPort(target)
		_, notAddress := netip.ParseAddr(strings.Trim(target, "[]"))
		return 1, notPair == nil || notAddress == nil || strings.HasPrefix(target, "unix:")
	}
	exact = true
	for _, upstream := range upstreams {
		servers := 0
		for _, server := range upstream.directives {
			words := strings.Fields(server.text())
			exact = exact && server.key != "lua" && !strings.HasPrefix(server.key, "balancer_by_lua") && !slices.Contains(words, "resolve")
			if server.key == "server" && !slices.Contains(words, "down") {
				servers++
				if servers > 1 && !slices.Contains(words, "max_fails=0") {
					d.note("`max_fails` is not modelled: nginx rests a server that has failed.")
				}
			}
		}
		count = max(count, servers, 1)
	}
	return count, exact
}

// useNextUpstream reads what nginx retries. Call it after attempts is set.
func (d *draft) useNextUpstream(on value, writes bool, writesFix string) {
	d.retryOn = byDefault([]string{"error", "timeout"})
	var conditions []string
	words := strings.Fields(strings.ToLower(on.text()))
	if on.set() && len(words) == 0 && on.syntax == nginxSyntax {
		on.mustBe("off, or a list of conditions")
	}
	for _, word := range words {
		switch {
		case word == "non_idempotent":
			writes = true
		case word == "off" || slices.Contains(nginxConditions, word),
			strings.HasPrefix(on.key, "memcached") && (word == "invalid_response" || word == "not_found"):
			conditions = append(conditions, word)
		case on.unrendered():
			conditions = append(conditions, unknownCondition)
		default:
			on.report(ruleRejected, Error, suggest.Quote(word)+" is not a condition, so nginx rejects the whole configuration.", "Use off, or some of: "+strings.Join(nginxConditions, ", ")+".")
		}
	}
	if slices.Contains(conditions, "off") {
		conditions = nil
	}
	if d.retryOn.state(conditions, len(words) > 0); len(d.retryOn.value) == 0 {
		d.attempts.state(1, true)
	}
	if !d.retries() {
		d.total = setting[time.Duration]{} // it bounds only the passing to another server
	}
	if d.retries() && d.timeout.origin == "" {
		// With it, no attempt would fail during a pause, and any number of retries would look safe.
		d.note("nginx's default read timeout, a minute, is left out, so that the safe load shows what the retries do.")
		d.differs(Harsher)
	}
	d.timeoutIsFinal = !slices.Contains(d.retryOn.value, "timeout")
	if writes {
		d.repeatsWrites(d.retryOn.value, writesFix)
	}
}
