package format_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
)

// These cases are about reading. The counts of attempts are checked against nginx itself, in dev/check.

func nginxWith(directives string) string {
	return "http {\n  upstream api { server 10.0.0.1; server 10.0.0.2 backup; server 10.0.0.3; server 10.0.0.4 down; }\n" +
		"  server { location / { proxy_pass http://api/v1; " + directives + " } }\n}\n"
}

var nginxUsual = []string{"3: curve=none attempts=3 budget=off"}

var nginxCases = []readerCase{
	{name: "nginx defaults", text: nginxWith(""), policies: nginxUsual, findings: []string{"3 no-limit"}, mentions: "max_fails"},
	{
		name: "nginx times", text: nginxWith("proxy_read_timeout 1m30s; proxy_next_upstream_timeout 100;"),
		policies: []string{"3: curve=none attempts=3 within=1m40s timeout=1m30s budget=off"}, findings: []string{"3 no-limit", "3 cannot-fit"},
	},
	{name: "nginx unknown condition", text: nginxWith("proxy_next_upstream error http_501;"), policies: nginxUsual, findings: []string{"3 no-limit", "3 rejected"}},
	{name: "nginx another module's setting", text: nginxWith("grpc_next_upstream_tries 9;"), policies: nginxUsual, findings: []string{"3 no-limit", "3 unread"}},
	{name: "nginx missing include", text: nginxWith("include proxy_params; include more.conf;"), policies: nginxUsual, findings: []string{"3 no-limit", "3 unread"}},
	{
		name: "nginx quotes, comments and Lua", policies: nginxUsual, findings: []string{"3 no-limit"},
		text: nginxWith(`set $a "}; #"; set $b ${a}x; access_by_lua_block { local t = {} } # proxy_next_upstream off;` + "\n"),
	},
	{name: "nginx unknown addresses", text: "location / { proxy_pass http://api; proxy_next_upstream_tries 5; }", policies: []string{fiveWithNoWait}, findings: []string{"1 no-limit"}},
	{name: "nginx template", text: "server {\n  location / { proxy_pass http://${HOST}/?a=b; }\n}", policies: []string{"-: attempts=1 budget=off"}},
	{name: "nginx one address", text: "location / { proxy_pass http://127.0.0.1:80; proxy_next_upstream_tries 5; }", policies: []string{once}},
	{
		name: "nginx name in an upstream", policies: []string{fiveWithNoWait}, findings: []string{"2 no-limit", "2 non-idempotent"},
		text: "upstream a { server api:80; }\nlocation / { proxy_pass http://a; proxy_next_upstream timeout non_idempotent; proxy_next_upstream_tries 5; }",
	},
	{
		name: "nginx weeks and bare seconds", text: nginxWith("proxy_read_timeout 1m30; proxy_next_upstream_timeout 1w; proxy_next_upstream timeout updating;"),
		policies: []string{"3: curve=none attempts=3 within=168h timeout=1m30s budget=off"}, findings: []string{"3 no-limit"},
	},
	{name: "nginx another module's condition", text: "location / { fastcgi_pass unix:/a; fastcgi_next_upstream error http_502; }", policies: []string{once}, findings: []string{"1 rejected"}},
	{
		name: "nginx dump", policies: []string{"2: curve=none attempts=2 budget=off"}, findings: []string{"4 no-limit"},
		text: "# configuration file /etc/nginx/nginx.conf:\nhttp { proxy_next_upstream_tries 2; include /opt/*.conf; include none/*; }\n# configuration file /opt/a.conf:\nserver { location / { proxy_pass http://a; } }",
	},
	{name: "nginx setting with no route", text: "proxy_next_upstream error timeout;", findings: []string{"1 unread"}},
}

func TestAnUnknownNumberOfAddressesMayRetryMore(t *testing.T) {
	for settings, want := range map[string]audit.Fit{"": audit.Gentler, "proxy_next_upstream timeout;": audit.Gentler, "proxy_next_upstream off;": audit.Close, "proxy_next_upstream_tries 2;": audit.Close} {
		for _, target := range []string{"api:80", "named", "$backend"} {
			r, err := scan.Paths([]string{"-"}, strings.NewReader("upstream named { server api; } location / { proxy_read_timeout 1s; proxy_pass http://"+target+"; "+settings+" }"))
			if err != nil || r.Policies[0].Fit != want {
				t.Errorf("%s with %q: got %+v, %v; want %s", target, settings, r.Policies[0], err, want)
			}
		}
	}
}

func TestWhichNginxIncludesAreMissing(t *testing.T) {
	const pass = "location / { proxy_pass http://127.0.0.1; "
	writeFiles(t, map[string]string{
		"any/nginx.conf": "http { include /etc/nginx/sites-enabled/*; }", "any/Dockerfile": "FROM nginx",
		"two/nginx.conf": "http { include conf.d/*.conf; }", "two/nginx-test.conf": "http { include mime.types; }",
		"flat/nginx.conf": "http { include /etc/nginx/conf.d/*.conf; }", "flat/static.conf": "server {\nlisten 80;\n}",
		"parts/conf.d/a.conf": pass + "include /etc/nginx/snippets/b.conf; }", "parts/snippets/b.conf": "proxy_next_upstream off;",
	})
	for folder, want := range map[string]int{"any": 1, "two": 1, "flat": 0, "parts": 0} {
		if r, err := scan.Paths([]string{folder}, nil); err != nil || r.Gaps() != want {
			t.Errorf("%s: got %+v, %v; want %d unread", folder, r.Findings, err, want)
		}
	}
}

func TestNginxIncludes(t *testing.T) {
	writeFiles(t, map[string]string{
		"nginx/nginx.conf":            "http {\n  proxy_next_upstream_tries 2;\n  include /etc/nginx/conf.d/*.conf;\n}",
		"nginx/conf.d/a.conf":         "server { location /a { include snippets/headers.conf; proxy_pass http://api; }\n location /b { include snippets/more; proxy_pass http://api; } }",
		"nginx/conf.d/up.conf":        "upstream api { server a; server b; server c; server d; }",
		"nginx/snippets/more":         "proxy_next_upstream_tries 3;\ninclude snippets/more;",
		"nginx/snippets/headers.conf": "proxy_set_header A b;",
	})
	r, err := scan.Paths([]string{"nginx"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := policyLines(r), []string{"2: curve=none attempts=2 budget=off", nginxUsual[0]}; !slices.Equal(got, want) || r.Gaps() > 0 {
		t.Errorf("policies are %q, want %q, with %+v", got, want, r.Findings)
	}
}

func ingress(annotations string) string {
	return object("networking.k8s.io/v1", "Ingress", "metadata: {annotations: {"+annotations+"}}, spec: {ingressClassName: nginx}")
}

const (
	ingressNginxPrefix = "nginx.ingress.kubernetes.io/"
	overGRPC           = ingressNginxPrefix + "backend-protocol: GRPC, "
	withoutEnd         = "-: curve=none attempts=unlimited budget=off"
	nextUpstream       = ingressNginxPrefix + "proxy-next-upstream"
)

var ingressCases = []readerCase{
	{name: "ingress-nginx defaults", text: ingress(""), policies: []string{"3: curve=none attempts=3 budget=off"}, findings: []string{"1 no-limit"}},
	{
		name: "ingress-nginx repeats POSTs", text: ingress(nextUpstream + ": error non_idempotent, " + nextUpstream + "-tries: '5'"),
		policies: []string{fiveWithNoWait}, findings: []string{"1 no-limit", "1 non-idempotent"},
	},
	{
		name: "ingress-nginx gRPC ignores the annotations", text: ingress(overGRPC + nextUpstream + ": 'off', " + nextUpstream + "-tries: '1'"),
		policies: []string{withoutEnd}, findings: []string{"1 no-limit", "1 ignored", "1 ignored"}, mentions: "grpc_next_upstream_tries 2;",
	},
	{
		name: "ingress-nginx FastCGI", text: ingress(ingressNginxPrefix + "backend-protocol: fcgi"),
		policies: []string{withoutEnd}, findings: []string{"1 no-limit"}, mentions: "fastcgi_next_upstream_tries 2;",
	},
	{
		name: "ingress-nginx gRPC leaves other snippets unread", text: ingress(overGRPC+ingressNginxPrefix+"server-snippet: 'proxy_next_upstream_tries 5;'") + "kind: Other",
		policies: []string{withoutEnd}, findings: []string{"1 no-limit", "1 unread"},
	},
	{
		name: "ingress-nginx protocol left open", text: ingress(ingressNginxPrefix + "backend-protocol: '${P}', " + nextUpstream + ": 'off'"),
		policies: []string{once}, findings: []string{"1 unread"},
	},
	{name: "ingress-nginx HTTPS", text: ingress(ingressNginxPrefix + "backend-protocol: HTTPS, " + nextUpstream + ": 'off'"), policies: []string{once}},
	{
		name: "ingress-nginx gRPC under the controller's snippet", policies: []string{once, once},
		text: ingress(overGRPC) + ingress(overGRPC) + object("v1", "ConfigMap", "data: {http-snippet: 'grpc_next_upstream_tries 1;'}"),
	},
	{
		name: "ingress-nginx gRPC takes the inner snippet",
		text: ingress(overGRPC+ingressNginxPrefix+"configuration-snippet: 'grpc_next_upstream_tries 5;'") +
			object("v1", "ConfigMap", "data: {http-snippet: 'grpc_next_upstream_tries 1; proxy_next_upstream_tries 9;'}") + "kind: Other",
		policies: []string{fiveWithNoWait}, findings: []string{"1 no-limit", "3 unread"},
	},
	{
		name: "ingress-nginx gRPC snippet that does not parse", text: ingress(overGRPC + ingressNginxPrefix + "server-snippet: 'grpc_next_upstream_tries 5'"),
		policies: []string{withoutEnd}, findings: []string{"1 no-limit", "1 unread"},
	},
	{name: "ingress-nginx off", text: ingress(nextUpstream + ": 'off'"), policies: []string{once}},
	{name: "ingress-nginx zero is unlimited", text: ingress(nextUpstream + "-tries: '0'"), policies: []string{"-: curve=none attempts=unlimited budget=off"}, findings: []string{"1 no-limit"}},
	{name: "ingress-nginx bare number", text: ingress(nextUpstream + "-tries: 5"), policies: []string{fiveWithNoWait}, findings: []string{"1 no-limit", "1 rejected"}},
	{
		name: "ingress-nginx ConfigMap", text: ingress("") + object("v1", "ConfigMap", "data: {proxy-next-upstream-tries: '5', retry-non-idempotent: 'true'}"),
		policies: []string{fiveWithNoWait, fiveWithNoWait}, findings: []string{"1 no-limit", "1 non-idempotent", "3 no-limit", "3 non-idempotent"},
	},
	{
		name: "ingress-nginx snippet", text: ingress(nextUpstream + ": 'off', " + ingressNginxPrefix + "configuration-snippet: 'proxy_next_upstream_tries 9;'"),
		policies: []string{once}, findings: []string{"1 unread"},
	},
}
