package check

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/suggest"
)

// This file works out what one proxy_pass, or its like, does when a server fails.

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
	case most > 0:
		d.attempts.state(most, true)
	case d.limit.implicit:
		d.attempts = assumed(servers)
	default: // retries that the file asks for show that there is more than one address
		d.attempts = assumed(max(2, servers))
	}
	if s.stream {
		d.timeout, d.timeoutIsFinal, d.retryOn = setting[time.Duration]{}, true, byDefault([]string{"connection errors"})
		if on.text() == "off" {
			d.attempts.state(1, true)
		}
	} else {
		d.useNextUpstream(on, module, false, "Remove non_idempotent, or keep it to locations where a repeat does no harm.")
	}
	switch {
	case d.attempts.origin == Assumed:
		d.differs(Gentler)
		d.note("nginx tries each address once, and the files do not say how many there are. `%s_next_upstream_tries` would bound them.", module)
	case most > servers && exact:
		d.note("nginx tries each server once, and has %d here, so `%s` is never reached.", servers, tries.key)
	case most > servers && d.retries():
		d.note("nginx tries each address once, so it makes fewer attempts if there are fewer than %d.", most)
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
	d.destinations = []string{target}
	upstreams := nearest(pass.file, index[nginxUpstreams](pass.checker)[target])
	if len(upstreams) == 0 {
		return 1, isOneAddress(target)
	}
	exact = true
	for _, upstream := range upstreams {
		servers := 0
		for _, server := range upstream.directives {
			words := strings.Fields(server.text())
			exact = exact && server.key != "lua" && !strings.HasPrefix(server.key, "balancer_by_lua") && !slices.Contains(words, "resolve")
			if server.key == "server" && !slices.Contains(words, "down") {
				servers++
				exact = exact && len(words) > 0 && isOneAddress(words[0])
				if servers > 1 && !slices.Contains(words, "max_fails=0") {
					d.note("`max_fails` is not modelled: nginx rests a server that has failed.")
				}
			}
		}
		count = max(count, servers, 1)
	}
	return count, exact
}

// isOneAddress is false for a name, of which nginx makes a server for each address.
func isOneAddress(server string) bool {
	_, notPair := netip.ParseAddrPort(server)
	_, notAddress := netip.ParseAddr(strings.Trim(server, "[]"))
	return notPair == nil || notAddress == nil || strings.HasPrefix(server, "unix:")
}

// useNextUpstream reads what nginx retries. Call it after attempts is set.
func (d *draft) useNextUpstream(on value, module string, writes bool, writesFix string) {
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
		case word == "off" || slices.Contains(nginxModules[module], word):
			conditions = append(conditions, word)
		case on.unrendered():
			conditions = append(conditions, unknownCondition)
		default:
			on.report(ruleRejected, Error, suggest.Quote(word)+" is not a condition, so nginx rejects the whole configuration.", "Use off, or some of: "+strings.Join(nginxModules[module], ", ")+".")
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
