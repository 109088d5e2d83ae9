package format_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
)

// A readerCase is a file, and all that must be found in it.
type readerCase struct {
	name, text string
	policies   []string // "attempts: policy text", with - for unknown attempts
	findings   []string // "line rule"
	mentions   string   // in a note, a reason or a fix
}

func (tt readerCase) check(t *testing.T) {
	t.Helper()
	r, err := scan.Paths([]string{"-"}, strings.NewReader(tt.text))
	if err != nil {
		t.Fatal(err)
	}
	var findings, words []string
	for _, p := range r.Policies {
		words = append(words, p.Notes...)
	}
	for _, f := range r.Findings {
		findings, words = append(findings, fmt.Sprint(f.Line, " ", f.Rule)), append(words, f.Reason, f.Fix)
		if f.Rule == audit.RuleNoLimit && f.Fix == "" {
			t.Errorf("line %d has no fix: set the draft's Limit.Fix, or call SuggestFewerAttempts", f.Line)
		}
	}
	if got := policyLines(r); !slices.Equal(got, tt.policies) {
		t.Errorf("policies are\n%q, want\n%q", got, tt.policies)
	}
	all := strings.Join(words, "\n")
	slices.Sort(findings)
	if !slices.Equal(findings, slices.Sorted(slices.Values(tt.findings))) {
		t.Errorf("findings are %q, want %q\n%s", findings, tt.findings, all)
	}
	if !strings.Contains(all, tt.mentions) {
		t.Errorf("nothing mentions %q in\n%s", tt.mentions, all)
	}
}

func policyLines(r *audit.Result) (lines []string) {
	for _, p := range r.Policies {
		attempts := "-"
		if p.Attempts != nil {
			attempts = fmt.Sprint(*p.Attempts)
		}
		lines = append(lines, attempts+": "+p.Policy.String())
	}
	return lines
}

// allCases has the table of every format. Its cases also seed the tests of odd values.
func allCases() []readerCase {
	return slices.Concat(
		grpcCases, envoyCases, istioCases, gatewayCases, envoyGatewayCases, contourCases, linkerdCases, traefikCases,
		nginxCases, ingressCases, haproxyCases, resilience4jCases, springCases, containerCases, keyCases,
	)
}

// Keywords are sought in folded text, where one with a capital, a dash or an underscore would never be found.
func TestKeywordsAreFolded(t *testing.T) {
	for _, f := range format.All() {
		for _, word := range f.Keywords {
			if folded := reader.Fold(word); word != folded {
				t.Errorf("%s: write the keyword %q as %q", f.Title, word, folded)
			}
		}
	}
}

func TestReaders(t *testing.T) {
	for _, tt := range allCases() {
		t.Run(tt.name, func(t *testing.T) {
			tt.check(t)
			tt.text = "\ufeff" + strings.ReplaceAll(tt.text, "\n", "\r\n")
			tt.check(t)
		})
	}
}

const (
	once           = "1: attempts=1 budget=off"
	offRoute       = "{kind: VirtualService, metadata: {name: a}, spec: {http: [{retries: {attempts: 0}}]}}"
	fiveWithNoWait = "5: curve=none attempts=5 budget=off"
	meshDefault    = "3: base=25ms cap=250ms attempts=3 budget=off"
)

var containerCases = []readerCase{
	{name: "kubectl list", text: "apiVersion: v1\nkind: List\nitems:\n- {kind: Pod, apiVersion: v1}\n- " + offRoute, policies: []string{once}},
	{name: "helm output", text: "---\n# Source: a\n---\n# Source: b\n---\n" + offRoute + "\n---\n" + offRoute, policies: []string{once, once}},
	{
		name:     "a repeated key matters only in a known document",
		text:     "{kind: Pod, apiVersion: v1, a: 1, a: 2}\n---\nkind: VirtualService\nmetadata: {}\nspec: {}\nspec: {http: [{retries: {attempts: 0}}]}",
		policies: []string{once}, findings: []string{"6 duplicate-key"},
	},
	{
		name:     "file in a ConfigMap",
		text:     "apiVersion: v1\nkind: ConfigMap\ndata:\n  application.yml: |\n    resilience4j.retry.instances.a:\n      maxAttempts: 1\n      retries: 2\n",
		policies: []string{once}, findings: []string{"7 ignored"},
	},
	{
		name:     "a kind that is not read",
		text:     offRoute + "\n---\n{apiVersion: networking.istio.io/v1alpha3, kind: EnvoyFilter, spec: [{route: {retry_policy: {}}}]}",
		policies: []string{once}, findings: []string{"3 unread"},
	},
	{
		name:     "nginx in a ConfigMap",
		text:     "apiVersion: v1\nkind: ConfigMap\ndata:\n  nginx.conf: |\n    http { include up.conf;\n      server { location / { proxy_pass http://a; } } }\n  up.conf: |\n    upstream a { server 10.0.0.1; server 10.0.0.2; }\n",
		policies: []string{"2: curve=none attempts=2 budget=off"}, findings: []string{"6 no-limit"},
	},
	{
		name: "another project's kind", text: offRoute + "\n---\n{apiVersion: gateway.solo.io/v1, kind: VirtualService, spec: {http: [{}]}}",
		policies: []string{once},
	},
}

// object returns a Kubernetes object on one line, and a separator of documents on the next.
func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, %s}\n---\n", apiVersion, kind, rest)
}

func writeFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFolder(t *testing.T) {
	const route = "{match: {}, route: {cluster: api, timeout: 0s, retry_policy: {retry_on: connect-failure}}}"
	cluster := func(limit int) string {
		return fmt.Sprintf("{name: api, circuit_breakers: {thresholds: [{max_retries: %d}]}}", limit)
	}
	writeFiles(t, map[string]string{
		"prod/routes.yaml": route, "prod/clusters.yaml": cluster(7), "test/routes.yaml": route, "test/clusters.YML": cluster(9),
		"spring/application.yml":      "resilience4j.retry: {configs.slow.maxAttempts: 1, instances.a.baseConfig: slow}",
		"spring/application-prod.yml": "resilience4j.retry.instances.b.baseConfig: slow",
		"README.md":                   "retryPolicy", "other.json": "{not json", ".git/a.yaml": offRoute,
		"broken.yaml": "kind: VirtualService\nspec: [", "chart/a.yaml": "kind: VirtualService\nspec: {{ .Values.spec }}",
	})
	r, err := scan.Paths([]string{".", "./prod/routes.yaml"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	const text = "2: base=25ms cap=250ms attempts=2 budget=off inflight="
	if got, want := policyLines(r), []string{text + "7", once, once, text + "9"}; !slices.Equal(got, want) {
		t.Errorf("policies are %q, want %q", got, want)
	}
	var findings []string
	for _, f := range r.Findings {
		findings = append(findings, fmt.Sprint(filepath.ToSlash(f.File), " ", f.Severity, " ", f.Rule))
	}
	if want := []string{"broken.yaml warning unread", "chart/a.yaml info unread"}; !slices.Equal(findings, want) {
		t.Errorf("findings are %q, want %q", findings, want)
	}
	if len(r.Files) != 6 || !slices.Equal(r.PassedOverFiles, []string{"README.md", "other.json"}) {
		t.Errorf("read %q and passed over %q", r.Files, r.PassedOverFiles)
	}
}

func TestSecretsStayOut(t *testing.T) {
	for _, text := range []string{
		"spring.datasource.password: hunter2\nresilience4j.retry.instances.a: {password: hunter2, maxAttempts: hunter2, waitDuration: '${KEY:hunter2}'}",
		"{apiVersion: v1, kind: Secret, stringData: {a.yaml: 'resilience4j.retry.instances.hunter2: {}'}}\n---\n" + offRoute,
		"{kind: HTTPRoute, metadata: {}, spec: {rules: [{retry: {}, matches: [{headers: [{name: key, value: hunter2}]}]}]}}",
		"{match: {headers: [{name: key, exact_match: hunter2}]}, route: {retry_policy: {retry_on: 5xx, token: hunter2}}}",
		"password: \"hunter2\nmethodConfig: []",
		"password: *hunter2",
		"password: hunter2",
		"url: postgres://me:hunter2@db/x?max_retries=3",
		"retry: {token: hunter2, times: 3}",
		"location / { proxy_set_header Key hunter2; proxy_pass http://me:hunter2@api/hunter2; }",
		"backend a\n  server s me:hunter2@api:80\n  retries hunter2",
	} {
		r, err := scan.Paths([]string{"-"}, strings.NewReader(text))
		output, _ := json.Marshal(r)
		if got := fmt.Sprint(string(output), err); strings.Contains(got, "hunter2") {
			t.Errorf("the secret is in %s", got)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for _, tt := range allCases() {
		f.Add(tt.text)
	}
	f.Fuzz(checkValid)
}

// checkValid requires that, whatever the file, each policy is one that ebb sim accepts.
func checkValid(t *testing.T, text string) {
	r, err := scan.Paths([]string{"-"}, strings.NewReader(text))
	if err != nil {
		return
	}
	for _, p := range r.Policies {
		if parsed, err := ebb.ParsePolicy(p.Policy.String()); err != nil || parsed != p.Policy {
			t.Fatalf("%v reads back as %v, %v, from\n%s", p.Policy, parsed, err, text)
		}
	}
	if _, err := json.Marshal(r); err != nil {
		t.Fatal(err)
	}
}

// BenchmarkCheck reads an Envoy file at two sizes. Like speeds in MB/s show that time grows in step with it.
func BenchmarkCheck(b *testing.B) {
	for _, count := range []int{1000, 10_000} {
		var routes, clusters []string
		for i := range count {
			routes = append(routes, fmt.Sprintf(`{"match": {"prefix": "/%d"}, "route": {"cluster": "c%[1]d", "retry_policy": {"retry_on": "5xx"}}}`, i))
			clusters = append(clusters, fmt.Sprintf(`{"name": "c%d", "lb_policy": "RANDOM"}`, i))
		}
		text := fmt.Sprintf(`{"virtual_hosts": [{"routes": [%s]}], "clusters": [%s]}`, strings.Join(routes, ",\n"), strings.Join(clusters, ",\n"))
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if r, err := scan.Paths([]string{"-"}, strings.NewReader(text)); err != nil || len(r.Policies) != count {
					b.Fatal(err)
				}
			}
		})
	}
}
