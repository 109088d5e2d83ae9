package probe_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/dev/internal/built"
	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/ebbhttp"
)

var headerPolicy = regexp.MustCompile(`\A(?:#|//) As an ebb policy, this is: (.*)`)

// export returns what ebb explain prints, and the policy that it says this is.
func export(t *testing.T, policy, tool string) (code, really string) {
	t.Helper()
	code = built.Output(t, "", "explain", policy, "--as", tool)
	if header := headerPolicy.FindStringSubmatch(code); header != nil {
		return code, header[1]
	}
	return code, policy
}

// nodeCommand runs a module that has url, which is the next argument. It uses the libraries that .ci/run installs.
func nodeCommand(t *testing.T, module string) []string {
	t.Helper()
	libraries, err := filepath.Abs("../../bin/node/node_modules")
	if err != nil {
		t.Fatal(err)
	}
	need.Library(t, "node", "-e", "require(process.argv[1])", filepath.Join(libraries, "axios-retry"))
	dir := t.TempDir()
	if err := os.Symlink(libraries, filepath.Join(dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(dir, "client.mjs")
	if err := os.WriteFile(file, []byte("const url = process.argv[2];\n"+module), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{"env", "-i", "PATH=" + os.Getenv("PATH"), "node", file}
}

func testAsURLLib3(t *testing.T) {
	const policy = "base=300ms cap=1s jitter=equal attempts=5 timeout=2s"
	code, _ := export(t, policy, "urllib3")
	r := probePython(t, code+`http.request("GET", url)`)
	r.samePolicy(t, r.Policy, policy)
	r.retries(t, "408 429 500 502 503 504 reset refused timeout", "")
	is(t, "heeds Retry-After", r.HeedsRetryAfter, true)
}

func testAsTenacity(t *testing.T) {
	const policy = "curve=linear base=300ms jitter=40% attempts=5 within=5s"
	code, _ := export(t, policy, "tenacity")
	r := probePython(t, code+fmt.Sprintf(fetch, 2)+"retry(fetch)()")
	r.samePolicy(t, r.Policy, policy+" timeout=2s")
	r.retries(t, "408 429 500 502 503 504 reset refused timeout", "")
}

// With jitter a probe would start Node a hundred times, so the next test has that.
func testAsAxiosRetry(t *testing.T) {
	const policy = "base=1s cap=3s jitter=none attempts=5 timeout=2s"
	code, _ := export(t, policy, "axios-retry")
	r := probe(t, append(nodeCommand(t, code+`await http.get(url); await http.post(url, "order");`), "{url}")...)
	r.samePolicy(t, r.Policy, policy)
	r.retries(t, "408 429 500 502 503 504 reset refused timeout", "")
	is(t, "heeds Retry-After", r.HeedsRetryAfter, true)
	is(t, "repeats a POST", r.RepeatsPost, false)
}

// Of 1,000 even draws, none falls in the outer 2% at one end only about twice in a billion.
func TestExportedAxiosRetryDrawsItsWaitsFromTheWholeRange(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	for jitter, shortest := range map[string]float64{"full": 0, "30%": 0.7} {
		code, _ := export(t, "base=300ms cap=1s attempts=4 jitter="+jitter, "axios-retry")
		run(t, nodeCommand(t, code+fmt.Sprintf(`
const { retryDelay } = (await http.get(url)).config["axios-retry"];
[300, 600, 1000].forEach((ceiling, i) => {
  const floor = %v * ceiling;
  const places = Array.from({ length: 1000 }, () => (retryDelay(i + 1) - floor) / (ceiling - floor));
  const [low, high] = [Math.min(...places), Math.max(...places)];
  if (!(low >= 0 && low < 0.02 && high > 0.98 && high <= 1)) throw new Error([ceiling, low, high]);
});`, shortest)), server.URL)
	}
}

const (
	scriptedCalls = 150
	reset         = 0 // in the place of a status
)

// A scriptedServer answers the attempts at /N as its script says for call N, and counts them.
type scriptedServer struct {
	url      string
	mu       sync.Mutex
	attempts [scriptedCalls]int
}

// newScriptedServer has spells in which few attempts fail, and spells in which most do.
// Every server has the same script.
func newScriptedServer(t *testing.T) *scriptedServer {
	s := new(scriptedServer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
		s.mu.Lock()
		s.attempts[call]++
		random := rand.New(rand.NewPCG(uint64(call), uint64(s.attempts[call])))
		s.mu.Unlock()
		statuses := []int{200, 200, 404}
		// The first call succeeds, since ebb spares it whatever the budget.
		if failing := []float64{0.1, 0.8}[call/25%2]; call > 0 && random.Float64() < failing {
			statuses = []int{408, 429, 500, 502, 503, 504, reset}
		}
		status := statuses[random.IntN(len(statuses))]
		if status == reset {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Connection", "close") // or a client might take a reset for a stale connection
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *scriptedServer) counts() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.attempts[:])
}

// attemptsOfEbb plays the script with ebbhttp.
func attemptsOfEbb(t *testing.T, text string) []int {
	t.Helper()
	policy, err := ebb.ParsePolicy(text)
	if err != nil {
		t.Fatal(err)
	}
	server, client := newScriptedServer(t), http.Client{Transport: &ebbhttp.Transport{Policy: policy}}
	for call := range scriptedCalls {
		if response, err := client.Get(fmt.Sprint(server.url, "/", call)); err == nil {
			response.Body.Close()
		}
	}
	return server.counts()
}

func run(t *testing.T, command []string, url string) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), command[0], append(command[1:], url)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// Call for call, the code makes as many attempts as ebb does under the policy that its first line gives.
func TestExportedBucketsAreThePolicyThatTheySay(t *testing.T) {
	const policy = "curve=none attempts=4 budget=30% budget.reserve=8"
	const pythonLoop = `
for call in range(%d):
    try:
        get(f"{url}/{call}")
    except (OSError, urllib3.exceptions.HTTPError, httpx.HTTPError):
        pass
`
	python := func(get string) func(*testing.T, string) []string {
		return func(t *testing.T, code string) []string {
			return pythonCommand(t, code+"import httpx, requests, urllib3\n"+get+fmt.Sprintf(pythonLoop, scriptedCalls))
		}
	}
	unlimited := attemptsOfEbb(t, "curve=none attempts=4 budget=off")
	for _, c := range []struct {
		name, tool string
		command    func(t *testing.T, code string) []string
	}{
		{"urllib3", "urllib3", python(`get = lambda url: http.request("GET", url)`)},
		{"requests", "urllib3", python(`session = requests.Session()
session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))
get = session.get`)},
		{"tenacity-requests", "tenacity", python("get = retry(lambda url: requests.get(url).raise_for_status())")},
		{"tenacity-httpx", "tenacity", python(`client = httpx.Client()
get = retry(lambda url: client.get(url).raise_for_status())`)},
		{"axios", "axios-retry", func(t *testing.T, code string) []string {
			const loop = "for (let call = 0; call < %d; call++) await http.get(`${url}/${call}`).catch(() => {});"
			return nodeCommand(t, code+fmt.Sprintf(loop, scriptedCalls))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			code, really := export(t, policy, c.tool)
			server := newScriptedServer(t)
			run(t, c.command(t, code), server.url)
			want := attemptsOfEbb(t, really)
			if got := server.counts(); !slices.Equal(got, want) {
				t.Errorf("it makes\n%v, and under %s ebb makes\n%v", got, really, want)
			}
			if slices.Equal(want, unlimited) {
				t.Error("the budget never acted")
			}
		})
	}
}

func TestExportedURLLib3FollowsRedirectsWithOneAttempt(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/old", http.RedirectHandler("/new", http.StatusFound))
	mux.HandleFunc("/new", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	defer server.Close()
	code, _ := export(t, "none", "urllib3")
	run(t, pythonCommand(t, code+`assert http.request("GET", url).status == 200`), server.URL+"/old")
}
