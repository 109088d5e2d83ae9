package nginx

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// A pass is a directive that passes requests on: proxy_pass, or its like in another module.
type pass struct {
	at     reader.Value
	module string // such as proxy or grpc, which starts the name of each of its settings
	scope  scope
}

// setting returns the module's setting with a name such as "read_timeout".
func (p pass) setting(name string) reader.Value { return p.scope.get(p.module + "_" + name) }

// publish works out what the pass does when a server fails.
func (p pass) publish() {
	on, tries := p.setting("next_upstream"), p.setting("next_upstream_tries")
	d := &reader.Draft{
		At:           p.at,
		Name:         cmp.Or(strings.TrimSpace(p.scope.serverName+" "+p.scope.location), p.at.Key),
		Destinations: []string{p.target()},
		TotalTimeout: reader.Default(reader.Off),
		TotalTimeoutFix: fmt.Sprintf(
			"Raise `%[1]s_next_upstream_timeout`, or lower `%[1]s_next_upstream_tries` or `%[1]s_read_timeout`.",
			p.module),
	}
	d.Timeout.Override(p.setting("read_timeout").Duration(0))
	d.TotalTimeout.Override(p.setting("next_upstream_timeout").Duration(0))
	mostTries, _ := tries.Count(0)
	d.Limit.DefaultRetries = !on.IsSet() && !tries.IsSet()

	servers, exact := p.countServers(d)
	switch {
	case exact:
		d.Attempts = reader.Stated(min(servers, zeroAsUnlimited(mostTries)))
	case mostTries > 0:
		d.Attempts = reader.Stated(mostTries)
	case d.Limit.DefaultRetries:
		d.Attempts = reader.Assumed(servers)
	default: // retries that the file asks for show that there is more than one address
		d.Attempts = reader.Assumed(max(2, servers))
	}
	if p.scope.inStream {
		useStreamConditions(d, on)
	} else {
		useConditions(d, on, p.module, false,
			"Remove non_idempotent, or keep it to locations where a repeat does no harm.")
	}

	triesKey := p.module + "_next_upstream_tries"
	switch {
	case d.Attempts.Origin == audit.Assumed:
		d.Differs(audit.Gentler)
		d.Notef("nginx tries each address once, and the files do not say how many there are. `%s` would bound them.",
			triesKey)
	case mostTries > servers && exact:
		d.Notef("nginx tries each server once, and has %d here, so `%s` is never reached.", servers, triesKey)
	case mostTries > servers && d.Retries():
		d.Notef("nginx tries each address once, so it makes fewer attempts if there are fewer than %d.", mostTries)
	}
	d.SuggestFewerAttempts(triesKey, func(attempts int) string { return fmt.Sprintf("%s %d;\n", triesKey, attempts) })
	d.Publish()
}

func zeroAsUnlimited(tries int) int { return cmp.Or(tries, ebb.Unlimited) }

// target returns the upstream or the address that the pass names, with no scheme or path.
func (p pass) target() string {
	target := p.at.Text()
	if _, rest, hasScheme := strings.Cut(target, "://"); hasScheme {
		target = rest
	}
	target, _, _ = strings.Cut(target, "/")
	target, _, _ = strings.Cut(target, "$request_uri")
	return target
}

// countServers counts those that a request can go to. It is not exact if the addresses are only known at run time.
func (p pass) countServers(d *reader.Draft) (count int, exact bool) {
	target := p.target()
	found := reader.Nearest(p.at.Path, reader.SharedMap[upstreams](p.at.Run)[target])
	if len(found) == 0 {
		return 1, isOneAddress(target)
	}
	count, exact = 1, true
	for _, u := range found {
		servers, isFixed := u.countServers(d)
		count = max(count, servers)
		exact = exact && isFixed
	}
	return count, exact
}

// countServers counts an upstream's servers that are not down, and notes on the draft if nginx may rest some.
func (u upstream) countServers(d *reader.Draft) (count int, exact bool) {
	exact = true
	for _, directive := range u.directives {
		words := strings.Fields(directive.Text())
		balancesInLua := directive.Key == luaKey || strings.HasPrefix(directive.Key, "balancer_by_lua")
		if balancesInLua || slices.Contains(words, "resolve") {
			exact = false
		}
		if directive.Key != "server" || slices.Contains(words, "down") {
			continue
		}
		count++
		if len(words) == 0 || !isOneAddress(words[0]) {
			exact = false
		}
		if count > 1 && !slices.Contains(words, "max_fails=0") {
			d.Notef("`max_fails` is not modelled: nginx rests a server that has failed.")
		}
	}
	return count, exact
}

// isOneAddress is false for a name, of which nginx makes a server for each address.
func isOneAddress(server string) bool {
	if _, err := netip.ParseAddrPort(server); err == nil {
		return true
	}
	_, err := netip.ParseAddr(strings.Trim(server, "[]"))
	return err == nil || strings.HasPrefix(server, "unix:")
}
