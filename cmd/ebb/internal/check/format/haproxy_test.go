package format_test

// These cases are about reading. The counts of attempts are checked against HAProxy itself, in dev/check.
var haproxyCases = []readerCase{
	{name: "haproxy defaults", text: "backend a\n  server s a:80\nlisten stats\n  mode http", policies: []string{"4: curve=none attempts=4 budget=off"}, findings: []string{"1 no-limit"}},
	{
		name: "haproxy repeats POSTs", text: "defaults\n  mode http\n  timeout server 2000\nbackend a\n  retries 4\n  retry-on 503\n  server s a:80",
		policies: []string{"5: curve=none attempts=5 timeout=2s budget=off"}, findings: []string{"4 no-limit", "4 non-idempotent"},
	},
	{
		name: "haproxy retries that are not read", text: "resolvers dns\n  resolve_retries 3\nbackend a\n  retries 0\n  http-request set-retries 9\n  server s a:80",
		policies: []string{once}, findings: []string{"5 unread"},
	},
	{name: "haproxy placeholder", text: "backend a\n  retries \"$N\"\n  server s a:80", policies: []string{"4: curve=none attempts=4 budget=off"}, findings: []string{"1 no-limit", "2 unread"}},
}
