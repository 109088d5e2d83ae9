package infer

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/known"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/sim/service"
)

func knownFile(t *testing.T, text string) known.File {
	t.Helper()
	file, err := known.Read("known.yaml", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// readAndWrite traces a front that calls two routes of api, and then a peer with a dot in its name.
func readAndWrite(t *testing.T) *traces.Set {
	t.Helper()
	return record(t, 1, 30, 5, plain(func(s *scope) {
		for _, route := range []string{"GET /a", "POST /b"} {
			s.child(traces.Client, "call").run(func(c *scope) {
				c.serve("api", route, func(s *scope) { s.Writes = route == "POST /b"; works(ms, 0.1)(s) })
			})
		}
		s.query("pay.test", works(ms, 0.1))
	}))
}

func importConfigured(t *testing.T, config, facts string) imported {
	t.Helper()
	checked, err := scan.Paths([]string{"-"}, strings.NewReader(config))
	if err != nil {
		t.Fatal(err)
	}
	return importOf(t, readAndWrite(t), Options{Config: checked.Policies, Known: knownFile(t, facts)})
}

func retriesOn(c service.Call) string {
	if c.RetryOn == nil {
		return "default"
	}
	return strings.Join(c.RetryOn.Words(), " ")
}

const haproxy = "backend api\n mode http\n timeout server 5s\n server a a:80\n"

func TestTheConfigurationSaysWhatEachRouteRetries(t *testing.T) {
	istio := func(on string) string {
		return "{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: a}, spec: {hosts: [api], http: " +
			"[{route: [{destination: {host: api}}], retries: {attempts: 2, perTryTimeout: 1s, retryOn: '" + on + "'}}]}}"
	}
	nginx := func(on string) string {
		return "http {\nupstream api {\nserver a;\nserver b;\n}\nserver {\nlocation / {\nproxy_pass http://api;\nproxy_next_upstream " + on + ";\n}\n}\n}\n"
	}
	for config, want := range map[string]string{
		haproxy: "refused; refused",
		haproxy + " retry-on all-retryable-errors\n":                                 "refused timeout error; refused timeout error",
		haproxy + " retry-on 503 429\n http-request disable-l7-retry if METH_POST\n": "error limited; ",
		istio("5xx"):                          "refused timeout error; refused timeout error",
		istio("connect-failure,unavailable"):  "refused; refused",
		nginx("error timeout http_502"):       "refused timeout error; refused",
		nginx("error timeout non_idempotent"): "refused timeout; refused timeout",
		"resilience4j:\n  retry:\n    instances:\n      api: {maxAttempts: 3}\n": "refused timeout error limited; refused timeout error limited",
	} {
		calls := importConfigured(t, config, "").service("front").Calls
		if got := retriesOn(calls[0]) + "; " + retriesOn(calls[1]); got != want || calls[0].Assumed || !calls[2].Assumed {
			t.Errorf("got %q, want %q, from\n%s", got, want, config)
		}
	}
}

func TestKnownFactsWin(t *testing.T) {
	i := importConfigured(t, haproxy, `
clients:
  front GET /: {deadline: 2s, policy: attempts=2}
  "*": {deadline: 5s, instances: 7}
services:
  api: {workers: 3, gate: on}
  front: {replicas: 2}
calls:
  front.api[POST /b]: attempts=5
  front.api: {timeout: 300ms}
  "*.pay.test": {optional: true, cache: {hit: 50%, ttl: 1m}}`)
	if c := i.Scenario.Clients[0]; c.Deadline != 2*time.Second || c.Instances != 7 || c.Calls[0].Policy.Attempts != 2 || c.Calls[0].Assumed {
		t.Errorf("the client is %+v", c)
	}
	api, front := i.service("api"), i.service("front")
	if api.Workers != 3 || api.Assumed || api.Busiest != 0 || api.Gate == nil || front.Replicas != 2 || !front.Assumed || front.Busiest == 0 {
		t.Errorf("the services are %+v and %+v", api, front)
	}
	read, write, pay := front.Calls[0], front.Calls[1], front.Calls[2]
	if read.Policy.Attempts != 4 || read.Policy.Timeout != 0 || read.Timeout != 300*ms || retriesOn(read) != "refused" {
		t.Errorf("the read is %+v", read)
	}
	if write.Policy.Attempts != 5 || retriesOn(write) != "default" || write.Assumed || !pay.Optional || pay.Cache == nil || !pay.Assumed {
		t.Errorf("the others are %+v and %+v", write, pay)
	}
}

func TestTheNotesNameEachClientWithNoDeadline(t *testing.T) {
	for facts, want := range map[string]bool{"": true, `clients: {"*": {deadline: 5s}}`: false} {
		notes := importOf(t, readAndWrite(t), Options{Known: knownFile(t, facts)}).Notes
		if strings.Contains(strings.Join(notes, " "), "of 1 client is assumed to be none: front GET /.") != want {
			t.Errorf("%s: the notes are %q", facts, notes)
		}
	}
}

func TestWritesMayRetryOnLess(t *testing.T) {
	const call = "calls: {front.api: {policy: attempts=3, retry_on: [error], retry_on_writes: [refused]}}\n"
	for facts, want := range map[string]string{call: "refused", call + `services: {"api[POST /b]": {write: false}}`: "error"} {
		calls := importOf(t, readAndWrite(t), Options{Known: knownFile(t, facts)}).service("front").Calls
		if retriesOn(calls[0]) != "error" || retriesOn(calls[1]) != want {
			t.Errorf("got %+v from %s", calls, facts)
		}
	}
}

func TestAMistakeInTheFactsNamesItsLine(t *testing.T) {
	manyKeys := "services:\n  api:"
	for i := range 101 {
		manyKeys += "\n    k" + strconv.Itoa(i) + ": 1"
	}
	for facts, want := range map[string]string{
		"services:\n  fornt: {workers: 1}":            `line 2: unknown service or route "fornt"; did you mean "front"?`,
		"services:\n  api[GET /c]: {work: 1ms}":       `line 2: unknown service or route "api[GET /c]"; did you mean`,
		"calls:\n  front.aip: none":                   `line 2: unknown call "front.aip"; did you mean "front.api"?`,
		"calls:\n  api.front: none":                   `line 2: unknown call "api.front"`,
		"clients:\n  front GET: {deadline: 1s}":       `did you mean "front GET /"?`,
		"services:\n  api:\n    wrokers: 1":           `line 3: services.api`,
		"services:\n  api:\n    workers: many":        `line 3: services.api.workers`,
		"calls:\n\n  front.api: atempts=3":            `line 3: services.front.calls[0].policy`,
		"calls:\n  front.api: {policy: \"a\\nb: c\"}": `line 2: services.front.calls[0].policy`,
		"service: {}":                            `line 1: unknown key "service"; did you mean "services"?`,
		"services:\n  api: 4":                    `line 2: "api" needs keys`,
		"services:\n  api: {calls: []}":          `line 2: calls comes from the traces`,
		"calls: [a]":                             `line 1: calls must be a mapping`,
		"services:\n  api:\n    workers:\u00a04": `line 3: the line has a no-break space`,
		manyKeys:                                 `line 2: "api" is over the limit of 100 keys`,
		"- a":                                    `it must be one mapping`,
		strings.Repeat("#", 2<<20):               `over the limit`,
	} {
		file, err := known.Read("known.yaml", strings.NewReader(facts))
		if err == nil {
			_, err = Scenario(readAndWrite(t), Options{Known: file})
		}
		if err == nil || !strings.HasPrefix(err.Error(), "known.yaml: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %s", facts, err, want)
		}
	}
}
