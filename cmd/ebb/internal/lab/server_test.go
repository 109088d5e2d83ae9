package lab

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim/examples"
)

// endless is a request that would take far longer than a test.
const endless = `{"study": "channel", "settings": [["slots", "10000000"], ["runs", "50"]]}`

func request(method, target, body string) *http.Request {
	r := httptest.NewRequest(method, "http://localhost:8322"+target, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	return r
}

func serve(b bounds, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	newHandler("lab.example", b).ServeHTTP(w, r)
	return w
}

// ask returns the last message of an answer.
func ask(t *testing.T, b bounds, name string, body any) (m message) {
	t.Helper()
	text, ok := body.(string)
	if !ok {
		data, _ := json.Marshal(body)
		text = string(data)
	}
	w := serve(b, request(http.MethodPost, "/api/"+name, text))
	lines := strings.Split(strings.TrimSpace(w.Body.String()), "\n")
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &m); err != nil {
		t.Fatalf("status %d: %s", w.Code, w.Body)
	}
	return m
}

func wantProblem(t *testing.T, m message, want string) {
	t.Helper()
	if m.Problem == nil || !strings.Contains(m.Problem.Message, want) {
		t.Errorf("the problem is %+v, want %q", m.Problem, want)
	}
}

func TestHosts(t *testing.T) {
	for host, want := range map[string]int{
		"localhost:8322": 200, "LOCALHOST": 200, "127.0.0.1:9": 200, "[::1]:8322": 200, "lab.example:8322": 200,
		"192.0.2.7:8322":     200,
		"other.example:8322": 403, "localhost.other.example": 403, "127.0.0.1.other.example": 403,
		"192.0.2.8:8322": 403, "": 403,
	} {
		r := request(http.MethodGet, "/", "")
		r = r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey,
			&net.TCPAddr{IP: net.ParseIP("192.0.2.7")}))
		r.Host = host
		if got := serve(usualBounds, r).Code; got != want {
			t.Errorf("Host %q: status %d, want %d", host, got, want)
		}
	}
}

func TestRequestsThatAreRefused(t *testing.T) {
	for _, c := range []struct {
		method, target, body, header, value string
		want                                int
	}{
		{"POST", "/api/catalog", "{}", "Origin", "http://localhost:8322", 200},
		{"GET", "/", "", "Sec-Fetch-Site", "cross-site", 200}, // a link that someone follows
		{"POST", "/api/catalog", "{}", "Origin", "http://other.example", 403},
		{"POST", "/api/catalog", "{}", "Origin", "http://localhost:3000", 403},
		{"POST", "/api/catalog", "{}", "Origin", "null", 403},
		{"POST", "/api/catalog", "{}", "Sec-Fetch-Site", "same-site", 403},
		{"POST", "/api/catalog", "{}", "Content-Type", "text/plain", 415},
		{"GET", "/api/run", "", "", "", 405},
		{"POST", "/api/run", "{", "", "", 400},
		{"POST", "/api/graph", `{"scenario": "` + strings.Repeat("#", maxRequestBytes) + `"}`, "", "", 413},
		{"GET", "/lab/server.go", "", "", "", 404},
		{"GET", "/lab/web/", "", "", "", 404},
	} {
		r := request(c.method, c.target, c.body)
		if c.header != "" {
			r.Header.Set(c.header, c.value)
		}
		w := serve(usualBounds, r)
		if w.Code != c.want {
			t.Errorf("%s %s with %s %q: status %d, want %d", c.method, c.target, c.header, c.value, w.Code, c.want)
		}
		policy := w.Header().Get("Content-Security-Policy")
		if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s %s: the content security policy is %q", c.method, c.target, policy)
		}
	}
}

// The browser tests would also notice, but they need Chromium.
func TestEverythingThatThePageLoadsIsServed(t *testing.T) {
	reference, found := regexp.MustCompile(`(?m)(?:^import .* from |src=|href=)"([./][^"]*)"`), 0
	err := fs.WalkDir(files, "web", func(name string, _ fs.DirEntry, err error) error {
		data, _ := files.ReadFile(name)
		for _, match := range reference.FindAllStringSubmatch(string(data), -1) {
			target := match[1]
			if path.Ext(name) == ".html" {
				target = path.Join("/", target)
			} else {
				target = path.Join("/lab", path.Dir(name), target)
			}
			w := serve(usualBounds, request(http.MethodGet, target, ""))
			found++
			if w.Code != http.StatusOK || w.Header().Get("Content-Type") != contentTypes[path.Ext(target)] {
				t.Errorf("%s loads %s: status %d, type %s", name, target, w.Code, w.Header().Get("Content-Type"))
			}
		}
		return err
	})
	if err != nil || found == 0 {
		t.Errorf("found %d references; error %v", found, err)
	}
}

// wide has so many clients, that each make so many calls of one service.
func wide(clients, calls int) string {
	text := "duration: 1s\nservices: {db: {workers: 1, work: 1ms}}\nclients:\n"
	for i := range clients {
		text += fmt.Sprintf("  c%d: {rate: 1/s, calls: [%s]}\n", i, strings.Repeat("db, ", calls))
	}
	return text
}

func TestLimits(t *testing.T) {
	scenario := func(client string) string {
		return "duration: 1s\nclients:\n  web: {" + client +
			", calls: [{service: db}]}\nservices:\n  db: {workers: 1, work: constant 1ms}\n"
	}
	nine := make([][2]string, maxPolicies+1)
	for i := range nine {
		nine[i] = [2]string{"policy", "none"}
	}
	for _, c := range []struct {
		request runRequest
		want    string
	}{
		{runRequest{Study: "tune"}, "unknown study"},
		{runRequest{Study: "storm", Settings: [][2]string{{"clients", "100001"}}}, "from 1 to 100000 in the lab"},
		{runRequest{Study: "storm", Settings: [][2]string{{"clients", "-1"}}}, "from 1 to 100000 in the lab"},
		{runRequest{Study: "storm", Settings: [][2]string{{"clients", "1e9"}}}, "from 1 to 100000 in the lab"},
		{runRequest{Study: "storm", Settings: [][2]string{{"seed", "x"}}}, `seed "x": it must be a whole number`},
		{
			runRequest{Study: "stability", Settings: [][2]string{{"slots", "1e8"}, {"runs", "100"}}},
			"lower runs, slots or stations",
		},
		{runRequest{Study: "storm", Settings: nine}, "up to 8"},
		{runRequest{Study: "channel", Settings: [][2]string{{"load", "10.5"}}}, "to 10 in the lab"},
		{
			runRequest{
				Study: "sim", Scenario: scenario("rate: 1/s"), Settings: [][2]string{{"live", "true"}},
			}, "unknown setting",
		},
		{runRequest{Study: "sim", Scenario: scenario("rate: 1/s, instances: 100001")}, "the lab takes up to 100000"},
		{runRequest{Study: "sim", Scenario: scenario("rate: 1e9/s")}, "requests in a run"},
		{
			runRequest{
				Study: "sim", Scenario: scenario("users: 4000000, think: 1s, calls: [db]}\n  more: {users: 4000000, " +
					"think: 1s"),
			}, "the lab takes less",
		},
		{runRequest{Study: "sim", Scenario: scenario("batch: 100001")}, "the lab takes up to 100000"},
		{
			runRequest{Study: "sim", Scenario: scenario("rate: 1/s") + strings.Repeat("\n", maxScenarioBytes)},
			"a scenario of up to 256 KiB",
		},
		{runRequest{Study: "sim", Scenario: wide(maxNodes, 1)}, "up to 150 clients and services"},
		{runRequest{Study: "sim", Scenario: wide(50, 41)}, "up to 2000 calls"},
		// text, though such a file exists
		{runRequest{Study: "sim", Scenario: "../../../../sim/examples/pause.yaml"}, "line 1"},
	} {
		wantProblem(t, ask(t, usualBounds, "run", c.request), c.want)
	}
	m := ask(t, usualBounds, "run", runRequest{"sim", [][2]string{{"runs", "1"}}, wide(maxNodes-1, 1)})
	if m.Problem != nil {
		t.Errorf("at the limit: %v", m.Problem)
	}
	wantProblem(t, ask(t, usualBounds, "replay", replayRequest{Slots: maxReplay + 1}), "up to 20000 slots")
	wantProblem(t, ask(t, usualBounds, "replay", replayRequest{Slots: 1, Settings: nine[:2]}), "one policy")
}

func TestAnErrorKeepsTheDashesOfTheUsersText(t *testing.T) {
	request := runRequest{"sim", [][2]string{{"policy", "c0.a --b: none"}}, wide(1, 1)}
	wantProblem(t, ask(t, usualBounds, "run", request), "c0.a --b")
}

func TestEveryOfferedSettingIsAnOption(t *testing.T) {
	for name, o := range offers {
		for _, setting := range o.settings {
			if !slices.ContainsFunc(o.study.NewJob().Options, func(option *study.Option) bool {
				return option.Name == setting
			}) {
				t.Errorf("%s has no --%s", name, setting)
			}
		}
	}
}

func TestEveryExampleFitsTheLab(t *testing.T) {
	for _, name := range examples.Names() {
		data, _ := examples.Read(name)
		if m := ask(t, usualBounds, "graph", graphRequest{string(data)}); m.Problem != nil {
			t.Errorf("%s: %v", name, m.Problem)
		}
	}
}

func TestTheLabRunsAFanOutWithAPoolAndACache(t *testing.T) {
	data, _ := examples.Read("quick-shop")
	m := ask(t, usualBounds, "run", runRequest{
		"sim", [][2]string{{"runs", "1"}, {"policy", "page.db: textbook"}}, string(data),
	})
	if text, _ := json.Marshal(m); !strings.Contains(string(text), "for the pool of page.db") {
		t.Errorf("got %.500s", text)
	}
}

func TestAWorkerAnswersAsTheServerDoes(t *testing.T) {
	for name, body := range map[string]string{
		"run": `{"study": "storm", "settings": [["runs", "2"]]}`, "explain": `{"policy": "bse=1"}`, "catalog": "{}",
	} {
		var last string
		Answer(t.Context(), name, []byte(body), func(line []byte) { last = string(line) })
		served := serve(usualBounds, request(http.MethodPost, "/api/"+name, body)).Body.String()
		if last == "" || !strings.HasSuffix(served, last) {
			t.Errorf("%s: the worker says %.200s, and the server %.200s", name, last, served)
		}
	}
}

func TestTracesThatCannotBeImported(t *testing.T) {
	for want, request := range map[string]importRequest{
		"notes.txt: this is no trace":  {Traces: upload{"notes.txt", []byte("From Tuesday.")}, Sampled: "100%"},
		"empty.json: this is no trace": {Traces: upload{"empty.json", nil}, Sampled: "100%"},
		"above 0%":                     {Traces: upload{"a.json", []byte("[]")}, Sampled: "0%"},
	} {
		wantProblem(t, ask(t, usualBounds, "import", request), want)
	}
}

func TestRunIsStoppedAtItsBounds(t *testing.T) {
	brief, small := usualBounds, usualBounds
	brief.time, small.memory = 0, 1
	wantProblem(t, ask(t, brief, "run", endless), "the lab stops a run after")
	runtime.GC() // there is no reading before the first collection
	wantProblem(t, ask(t, small, "run", endless), "MiB of memory")
}

// Each run ends with half a million requests queued, in 8 MiB.
func TestRunsThatDoNotFitTogetherTakeTurns(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	runtime.GC()
	small := usualBounds
	small.time, small.memory = time.Hour, liveMemory()+12<<20
	const scenario = `{duration: 15s, clients: {web: {rate: 10000/s, calls: [{service: db, timeout: 1ms, policy: ` +
		`none}]}}, services: {db: {workers: 1, work: 1s}}}`
	if m := ask(t, small, "run", runRequest{"sim", [][2]string{{"runs", "8"}}, scenario}); m.Problem != nil {
		t.Error(m.Problem)
	}
}

func TestBusyLabRefusesAndRecovers(t *testing.T) {
	one := usualBounds
	one.jobs, one.patience, one.time = 1, 50*time.Millisecond, time.Hour
	server := httptest.NewServer(newHandler("", one))
	defer server.Close()
	post := func(name, body string) (status int, firstLine string, leave func() error) {
		response, err := server.Client().Post(server.URL+"/api/"+name, "application/json", strings.NewReader(body)) //nolint:bodyclose // the caller does
		if err != nil {
			t.Fatal(err)
		}
		firstLine, _ = bufio.NewReader(response.Body).ReadString('\n')
		return response.StatusCode, firstLine, response.Body.Close
	}
	once := func(name, body string) (int, string) {
		status, line, leave := post(name, body)
		_ = leave()
		return status, line
	}
	const quick = `{"study": "storm", "settings": [["runs", "1"]]}`

	_, line, leave := post("run", endless)
	if !strings.HasPrefix(line, `{"progress":[`) {
		t.Errorf("a long run began with %s", line)
	}
	if status, line := once("run", quick); status != http.StatusServiceUnavailable || !strings.Contains(line, "busy") {
		t.Errorf("beside a long run: status %d, %s", status, line)
	}
	if status, line := once("explain", `{"policy": "none"}`); status != http.StatusOK {
		t.Errorf("the editor waits for a long run: status %d, %s", status, line)
	}

	_ = leave()
	for range 400 {
		if status, _ := once("run", quick); status == http.StatusOK {
			return
		}
	}
	t.Error("the run went on after its client had left")
}
