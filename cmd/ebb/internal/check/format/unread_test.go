package format_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/unread"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// In these files, the lines that end with two spaces must be reported, and no others.
var unreadFiles = map[string]string{
	"kong.yml":           "services:\n- name: retry-service\n  retries: 5  \n  healthchecks: {active: {retries: 3}}",
	"gloo.yaml":          "apiVersion: gateway.solo.io/v1\nkind: VirtualService\nspec:\n  virtualHost:\n    domains: [a]\n    routes:\n    - options:\n        retries:  \n          numRetries: 3",
	"mesh.yaml":          "apiVersion: kuma.io/v1alpha1\nkind: MeshRetry\nspec:\n  http:\n    numRetries: 10  ",
	"partly.yaml":        "kind: VirtualService\nmetadata: {}\nspec:\n  http:\n  - retries: {attempts: 0}\n    headers: {request: {set: {x-envoy-max-retries: '9'}}}  ",
	"pod.yaml":           "env:\n- name: AWS_MAX_ATTEMPTS  \n  value: '9'\n- {name: RETRY_TOPIC, value: orders}\nargs:\n- --max-retries=4  \n- --retries  \n- '5'",
	"patch.json":         "[{\"op\": \"replace\",\n\"path\": \"/spec/http/0/retries/attempts\",  \n\"value\": 8}]",
	"embedded.yaml":      "kind: Secret\napiVersion: v1\nstringData:\n  app.ini: |\n    [http]\n    max_retries = 4  ",
	"release.yaml":       "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nspec:\n  install: {remediation: {retries: 3}}\n  values:\n    retries: 3  ",
	"chart/vs.yaml":      "{{- if .Values.on }}\nretries:  \n  attempts: {{ .Values.n }}  \n{{- end }}",
	"broken.yaml":        "a: [\nmax_retries: 3  ",
	"appsettings.json":   "{\n\"Http\": {\"MaxRetryAttempts\": 5}  \n}",
	"router.hcl":         "Destination {\n  NumRetries = 4  \n}\nhealth_check {\n  retries = 2\n}\nretry_policy {  \n}\n# retries = 3",
	"Caddyfile":          "reverse_proxy a b {\n\tlb_retries 3  \n\tlb_try_duration 5s  \n}",
	"config.toml":        "[client.retry]  \nlimit = 3\n[tools]\nretry = \"2.0.1\"",
	"beans.xml":          "<retries>3</retries>  \n<property name=\"maxAttempts\" value=\"4\"/>  \n<route retries=\"2\"/>  ",
	".env":               "AWS_RETRY_MODE=adaptive  \nDB=mongodb://db/x?retryWrites=true  \nMAX_LOGIN_ATTEMPTS=5\nRETRY_AFTER=5",
	"fetch.sh":           "curl --retry 5 \"$URL\"  \necho retrying (1 of 3)",
	"client.py":          "retry = Retry(total=5)  \nattempts = 1\nretries += 1\nif attempts > 3: pass",
	"Client.java":        "@Retryable  \n@Retry(name = \"a\")\nbuilder.maxAttempts(5);  \n// maxAttempts(9)",
	"client.go":          "const maxRetries int = 3  \nretries := 0",
	"Dockerfile":         "RUN curl --retry 3 a\nHEALTHCHECK --interval=5s \\\n  --retries=3 CMD true\nENV MAX_RETRIES 4  ",
	"compose.yaml":       "services:\n  retry-worker:\n    healthcheck: {retries: 3}\n    deploy: {restart_policy: {max_attempts: 3}}",
	"application.yml":    "logging.level.org.springframework.retry: 1\nmanagement: {endpoint: {retries: {enabled: true}}}\nribbon.MaxAutoRetries: 2  ",
	"workflow.yaml":      "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nspec: {retryStrategy: {limit: 3}}",
	"playbook.yml":       "- tasks:\n  - {command: a, retries: 3, until: done}",
	"ci/build.yml":       "test: {script: [make], retry: 2}",
	"schema.json":        `{"type": "object", "properties": {"retries": {"default": 3}}}`,
	"en.json":            `{"retry": "Try again", "retryLabel": "retry"}`,
	"package.json":       `{"dependencies": {"p-retry": "4.0.0"}}`,
	"scenario.yaml":      "{duration: 1m, clients: {a: {calls: [{policy: attempts=3}]}}, services: {}}",
	".gitlab-ci.yml":     "default: {retry: 2}",
	".github/a/ci.yml":   "with: {max_attempts: 3}",
	"package-lock.json":  `{"node_modules/retry": {"version": "1"}}`,
	"client_test.go":     "maxRetries = 3",
	"app.yaml":           "dependencies:\n  payments:\n    retries: forever  \n    retryHandler: {count: 3}  ",
	"alerts.yaml":        "expr: retries_total>5 and rate(rq_retry{a=\"1\"}[5m]) > 1",
	"script.yaml":        "apiVersion: v1\nkind: ConfigMap\ndata:\n  script: make\n  MAX_RETRIES: '5'  ",
	"start":              "usage: start\n  curl --retry 3 a  ",
	"order-lock.yaml":    "retries: 9  ",
	"values.yaml":        "script: run.sh\nclient:\n  retries: 9  ",
	"feign.properties":   "feign.client.config.default.retryer=feign.Retryer.Default  ",
	"anchors.yaml":       "x-healthcheck-defaults: {retries: 3}",
	"linkerd.yml":        "routers:\n- service: {responseClassifier: {kind: io.l5d.http.retryableRead5XX}}  \n- service: {responseClassifier: {kind: io.l5d.http.nonRetryable5XX}}",
	"linkerd-grpc.yml":   "responseClassifier:\n  kind: io.l5d.h2.grpc.default  \nother: {kind: io.l5d.h2.grpc.neverRetryable}",
	"chart/linkerd.yaml": "{{- if .Values.on }}\nkind: io.l5d.h2.retryableAll5XX  \n{{- end }}",
	"driver.xml":         "<bean class=\"com.example.http.DefaultRetryHandler\"/>  \n<bean class=\"com.example.http.Client\"/>",
	"Client.cs":          "http.AddStandardResilienceHandler();  \npublic int RetryCount { get; set; } = 10;  \npublic int Retries { get; set; }",
	"sidecar.yaml":       "initContainers:\n- restartPolicy: Always\n  args: [--retries=3]  ",
	"chart/sidecar.yaml": "{{- if .Values.on }}\ninitContainers:\n- restartPolicy: Always\n  args: [--retries=3]  \n{{- end }}",
	"chart/pod.yaml":     "{{- if .Values.on }}\ninitContainers:\n- name: a\ncontainers:\n- args: [--retries=3]  \n{{- end }}",
	"serve.sh":           "export AWS_MAX_ATTEMPTS=9  \nRETRIES=3  \nexec app \"$RETRIES\"",
	"once.sh":            "MAX_RETRIES=3 ./app  ",
	"change.patch":       "-  retries: 3\n+  retries: 9  ",
	"startups.yaml":      "startup-api:\n  retries: 3  ",
	"main.tf":            "provider \"aws\" {\n  max_retries = 9\n}\nresource \"a\" \"b\" {\n  max_retries = 9  \n}",
	"gradle/wrapper/gradle-wrapper.properties": "retries=0",
	".lychee.toml":            "max_retries = 2",
	".yarn/releases/yarn.cjs": "maxRetries = 5",
	"playwright.config.ts":    "retries: 2,",
	"README.md":               "retries: 3",
	"image.png":               "\x00retries = 3",
}

func TestUnread(t *testing.T) {
	files := map[string]string{}
	var want, got []string
	for name, text := range unreadFiles {
		// The folders above the one that is named say nothing of a file.
		files[".gitlab-runner/test/"+name] = text
		for i, line := range strings.Split(text, "\n") {
			if strings.HasSuffix(line, "  ") {
				want = append(want, audit.Place{File: name, Line: i + 1}.String())
			}
		}
	}
	writeFiles(t, files)
	r, err := scan.Paths([]string{".gitlab-runner/test"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range r.Findings {
		place := strings.TrimPrefix(strings.ReplaceAll(f.String(), `\`, "/"), ".gitlab-runner/test/")
		got = append(got, place)
		if f.Rule != audit.RuleUnread || f.Severity != audit.Warning || !slices.Contains(want, place) {
			t.Errorf("unwanted: %+v", f)
		}
	}
	for _, place := range want {
		if !slices.Contains(got, place) {
			t.Errorf("%s is not reported", place)
		}
		name, _, _ := strings.Cut(place, ":")
		if r, err := scan.Paths([]string{".gitlab-runner/test/" + name}, nil); err == nil && r.Gaps() == 0 {
			t.Errorf("%s passes when it is named", name)
		}
	}
}

func TestRetriesThatServeNoTrafficAreInfo(t *testing.T) {
	for name, text := range map[string]string{
		"pod.yaml":          "initContainers:\n- command:\n  - |\n    MAX_RETRIES=6",
		"env.yaml":          "initContainers: [{env: [{name: RETRIES, value: '6'}]}]",
		"chart.yaml":        "initContainers:\n{{- if .Values.on }}\n- command:\n  - |\n    MAX_RETRIES=6\n{{- end }}",
		"nested.yml":        "spring:\n  cloud.config:\n    retry: {maxAttempts: 20}",
		"a.properties":      "spring.cloud.config.retry.max-attempts=20",
		"flyway.yml":        "spring.flyway.connect-retries: 9",
		".env":              "DB_STARTUP_RETRIES=9",
		"compose.yaml":      "environment: [RetryMigrations=true]",
		"register":          "#!/usr/bin/env bash\nMAX_ATTEMPTS=60",
		"install/assets.sh": "curl --retry 3 a",
		"restarted.yaml":    "{{- if .Values.on }}\nrestartPolicy: Always\ninitContainers:\n- args: [--retries=3]",
		"wait-for-db.sh":    "RETRIES=9",
		"src/test/app.yml":  "retries: 9",
	} {
		writeFiles(t, map[string]string{name: text})
		r, err := scan.Paths([]string{"."}, nil)
		if err != nil || len(r.Findings) != 1 || r.Findings[0].Severity != audit.Info {
			t.Errorf("%s: got %+v, %v; want one info", name, r.Findings, err)
		}
	}
}

func TestAFileTooLargeToParseIsReportedOnlyIfItMayMatter(t *testing.T) {
	const entry = `{"name": "countries"},`
	data := "[" + strings.Repeat(entry, 1000) + strings.Repeat("1234567890123456789,", yamldoc.MaxBytes/20)
	for last, want := range map[string]int{`{}]`: 0, `{"maxRetries": 3}]`: 1} {
		writeFiles(t, map[string]string{"data.json": data + last})
		r, err := scan.Paths([]string{"."}, nil)
		if err != nil || len(r.Findings) != want || want > 0 && !strings.Contains(r.Findings[0].Fix, "split it") {
			t.Errorf("ending in %s: got %+v, %v; want %d findings", last, r.Findings, err, want)
		}
	}
}

func TestADataFileHasBoundedFindings(t *testing.T) {
	r, err := scan.Paths([]string{"-"}, strings.NewReader(strings.Repeat("max_retries = 3\n", 2*unread.MaxPerText)))
	if err != nil || r.Gaps() != unread.MaxPerText+1 {
		t.Errorf("got %d findings, %v", r.Gaps(), err)
	}
}

func TestPatchesAndLinksAreUnread(t *testing.T) {
	writeFiles(t, map[string]string{
		"base/rule.yaml": istioFile("", istioRule), "live/rule.yaml": "{kind: DestinationRule, metadata: {name: api}, $patch: delete}",
		"live/kustomization.yaml": "patches:\n- path: rule.yaml\n- {target: {kind: DestinationRule}, path: remove.json}\n- {target: {kind: Deployment}, path: size.json}",
	})
	for link, target := range map[string]string{"live/base": "../base", "live/self": "."} {
		if err := os.Symlink(target, link); err != nil {
			t.Skip(err)
		}
	}
	r, err := scan.Paths([]string{"live"}, nil)
	if err != nil || len(r.Findings) != 3 || r.Gaps() != 3 {
		t.Errorf("got %+v, %v; want the link and two patches", r.Findings, err)
	}
}

func TestWhatIsBroughtInFromElsewhereIsUnread(t *testing.T) {
	const envoyType = "'@type': type.googleapis.com/envoy.config."
	writeFiles(t, map[string]string{
		"k/base/route.yaml": offRoute, "k/live/route.yaml": offRoute, "k/live/kustomization.yaml": "resources: [route.yaml, ../base]",
		"e/envoy.yaml": "dynamic_resources: {lds_config: {ads: {}}}\nstatic_resources: {clusters: [{name: xds, lb_policy: RANDOM}]}",
		"e/lds.yaml":   "resources: [{" + envoyType + "listener.v3.Listener, filters: [{rds: {route_config_name: main}}]}]",
		"e/rds.yaml":   "resources: [{" + envoyType + "route.v3.RouteConfiguration, name: main, virtual_hosts: [{routes: []}]}]",
	})
	for paths, want := range map[string]int{"k": 0, "k/live": 1, "e": 0, "e/envoy.yaml": 1, "e/envoy.yaml e/lds.yaml": 1} {
		if r, err := scan.Paths(strings.Fields(paths), nil); err != nil || r.Gaps() != want {
			t.Errorf("%s: got %+v, %v; want %d unread", paths, r, err, want)
		}
	}
}
