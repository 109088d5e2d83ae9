package lab

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/known"
	"github.com/ebbretry/ebb/cmd/ebb/internal/remedy"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/service"
)

const guessed = `duration: 10s
clients:
  web: {rate: 10/s, calls: [{service: api, policy: none, assumed: true}]}
services:
  api: # a comment
    workers: 1000
    assumed: true
    busiest: 3
    work: 1ms
    calls: [{service: db, policy: istio, tunable: istio}]
  db: {workers: 1, work: 1ms}
`

// value asks for an answer that must have no problem.
func value[T any](t *testing.T, name string, request any) (answer T) {
	t.Helper()
	m := ask(t, usualBounds, name, request)
	text, _ := json.Marshal(m.Value)
	if err := json.Unmarshal(text, &answer); err != nil || m.Problem != nil {
		t.Fatalf("%s: %v, %v", name, m.Problem, err)
	}
	return answer
}

func mustParse(t *testing.T, text string) *service.Scenario {
	t.Helper()
	s, err := parseScenario(text)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return s
}

func TestTheFileThatIsWrittenIsTheSystemThatWasJudged(t *testing.T) {
	for _, name := range examples.Names() {
		data, _ := examples.Read(name)
		s := mustParse(t, string(data))
		var services []string
		for _, each := range s.Services {
			services = append(services, each.Name)
		}
		forOneCall := s.Calls()[0].Name + ": attempts=7"
		for _, policy := range []string{"as written", "mine: base=3ms", forOneCall, "none; " + forOneCall} {
			job, err := newJob(runRequest{"sim", [][2]string{{"policy", policy}}, string(data)})
			if err != nil {
				t.Fatal(err)
			}
			variant, _ := scenario.Apply(job, job.Policies[0], s)
			for _, kind := range remedy.AtServices {
				change := remedy.At(kind, variant.Scenario, services)
				file := value[written](t, "write", writeRequest{
					Scenario: string(data), Policy: policy, Edits: change.Edits(),
				})
				if !reflect.DeepEqual(mustParse(t, file.Scenario), change.After) {
					t.Errorf("%s under %q with %s is written as:\n%s", name, policy, kind.Noun(), file.Scenario)
				}
			}
		}
	}
}

func TestAWrittenPolicyIsNoGuessUnlessItsTimeoutMayDecide(t *testing.T) {
	for _, c := range []struct {
		policy           string
		settled, assumed bool
	}{
		{"web.api: timeout=1s", false, false},
		{"web.api: default", true, false},
		{"web.api: default", false, true},
		{"api.db: default", true, true},
	} {
		file := value[written](t, "write", writeRequest{Scenario: guessed, Policy: c.policy, Settled: c.settled})
		if mustParse(t, file.Scenario).Calls()[0].Assumed != c.assumed ||
			!strings.Contains(file.Scenario, "# a comment") {
			t.Errorf("%+v is written as:\n%s", c, file.Scenario)
		}
	}
}

func TestAPlatformIsOfferedOnlyWhatItCanDo(t *testing.T) {
	for policy, want := range map[string][]string{
		"api.db: istio inflight=1": {"istio, for calls to db", "Go", "ebb proxy"},
		"api.db: default":          {"Go", "ebb proxy"},
		"as written":               nil,
	} {
		var got []string
		for _, paste := range value[written](t, "write", writeRequest{Scenario: guessed, Policy: policy}).Pastes {
			got = append(got, paste.For)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", policy, got, want)
		}
	}
}

func TestADrillOpensOnItsWorstCellAndSpellsOutItsRemedy(t *testing.T) {
	const system = `{duration: 1s, services: {db: {workers: 1, work: 60ms}},
clients: {web: {rate: 10/s, calls: [{service: db, policy: istio timeout=1s, tunable: istio}]}}}`
	grid := value[struct{ Grids []report.Grid }](t, "run", runRequest{
		"drill", [][2]string{{"runs", "1"}}, system,
	}).Grids[0]
	var worst []string
	for _, row := range grid.Rows {
		for i, cell := range row.Cells {
			if cell.Worst {
				worst = append(worst, row.Name+" "+grid.Columns[i])
			}
		}
	}
	if len(worst) != 1 || !strings.Contains(grid.Notes[0], "The worst is "+worst[0]) {
		t.Errorf("the worst cells are %q, beside the note %q", worst, grid.Notes[0])
	}
	i := slices.IndexFunc(grid.Remedies, func(r report.Remedy) bool { return r.Kind == string(remedy.Policy) })
	if i < 0 || !strings.Contains(fmt.Sprint(grid.Remedies[i].Pastes), "kind: VirtualService") {
		t.Errorf("the remedies are %+v", grid.Remedies)
	}
}

var (
	aboutCall    = report.Question{Target: "web.api", IsCall: true}
	aboutService = report.Question{Target: "api"}
)

func TestFactsTakeThePlaceOfGuesses(t *testing.T) {
	facts := []fact{
		{Question: aboutCall, Attempts: "3", Base: "50 ms", Timeout: "2s"}, {Question: aboutService, Workers: "040"},
	}
	const policy = "base=50ms attempts=3 timeout=2s budget=off"
	for _, before := range []string{
		"", "# nothing yet", "calls:\n  web.api: none\n", `{"services": {"db": {"workers": 2}}}`,
	} {
		file := value[written](t, "facts", factsRequest{guessed, &before, facts})
		s := mustParse(t, file.Scenario)
		call, api := s.Calls()[0], s.Services[0]
		if call.Policy.String() != policy || call.Assumed || api.Workers != 40 || api.Assumed || api.Busiest != 0 {
			t.Errorf("the scenario is:\n%s", file.Scenario)
		}
		after, err := known.Read(knownName, strings.NewReader(file.Known))
		if err != nil || after.Calls[0].Facts[0].Value != policy ||
			after.Services[len(after.Services)-1].Facts[0].Value != "40" {
			t.Errorf("%q has become %q, with the error %v", before, file.Known, err)
		}
		if strings.Contains(before, "db") != strings.Contains(file.Known, "db") {
			t.Errorf("%q has become %q", before, file.Known)
		}
	}
}

func TestAFactThatIsWrongIsRefusedAtItsField(t *testing.T) {
	for want, wrong := range map[string]fact{
		"give both":           {Question: aboutCall, Attempts: "3"},
		"has no unit":         {Question: aboutCall, Attempts: "3", Timeout: "5"},
		"not a whole number":  {Question: aboutService, Workers: "many"},
		"at least one worker": {Question: aboutService, Workers: "0"},
	} {
		m := ask(t, usualBounds, "facts", factsRequest{
			Scenario: guessed, Facts: []fact{{Question: aboutService}, wrong},
		})
		wantProblem(t, m, want)
		if m.Problem != nil && m.Problem.Setting != "fact1" {
			t.Errorf("%s: the problem is put down to %q", want, m.Problem.Setting)
		}
	}
}

func TestTheScenarioTellsACallFromAName(t *testing.T) {
	for policy, want := range map[string]reading{
		"none":                     {Source: "none"},
		"my.policy: none":          {Label: "my.policy", Source: "none"},
		"ours: atempts=":           {Label: "ours", Source: "atempts="},
		"api.db: atempts=":         {Source: "api.db: atempts=", ForCalls: true, Fits: true},
		"attempts=2; api.db: none": {Source: "attempts=2; api.db: none", ForCalls: true, Fits: true},
		"api.cache: none":          {Source: "api.cache: none", ForCalls: true},
		"ethernet jitter: none":    {Source: "ethernet jitter: none"},
		"n=5: attempts=5":          {Source: "n=5: attempts=5", Renamed: "n 5: attempts=5"},
		"no budget: none":          {Source: "no budget: none", Renamed: "no budget policy: none"},
	} {
		if got := value[[]reading](t, "policies", policiesRequest{[]string{policy}, guessed})[0]; got != want {
			t.Errorf("%s is read as %+v, want %+v", policy, got, want)
		}
	}
	if got := value[[]reading](t, "policies", policiesRequest{Policies: []string{"api.db: none"}})[0]; got.ForCalls {
		t.Error("with no scenario, a label is taken for a call")
	}
}

func TestTheScenariosOwnPoliciesTakeNoRoom(t *testing.T) {
	settings := append(slices.Repeat([][2]string{{"policy", "none"}}, maxPolicies), [2]string{"policy", "as written"})
	if _, err := newJob(runRequest{"sim", settings, guessed}); err != nil {
		t.Error(err)
	}
	if _, err := newJob(runRequest{"sim", append(settings, settings[maxPolicies]), guessed}); err == nil {
		t.Error("they can be asked for twice")
	}
}

func TestAnImportsProblemNamesItsField(t *testing.T) {
	trace := upload{"a.json", []byte(`[{"traceId": "ab", "id": "1", "name": "GET /", "kind": "SERVER",
		"timestamp": 1700000000000000, "duration": 40000, "localEndpoint": {"serviceName": "front"}}]`)}
	for _, c := range []struct {
		setting string
		request importRequest
	}{
		{"traces", importRequest{Traces: upload{"a.txt", []byte("hello")}, Sampled: "1"}},
		{"sampled", importRequest{Traces: trace, Sampled: "half"}},
		{"config", importRequest{Traces: trace, Sampled: "1", Config: []upload{{"a.yaml", []byte("a: b")}}}},
		// a name opens nothing
		{"config", importRequest{Traces: trace, Sampled: "1", Config: []upload{{"server.go", nil}}}},
		{"known", importRequest{Traces: trace, Sampled: "1", Known: "servics: {}"}},
		{"known", importRequest{Traces: trace, Sampled: "1", Known: "services: {back: {workers: 1}}"}},
		{"known", importRequest{Traces: trace, Sampled: "1", Known: "services: {front: {workers: some}}"}},
	} {
		if m := ask(t, usualBounds, "import", c.request); m.Problem == nil || m.Problem.Setting != c.setting {
			t.Errorf("the problem is %+v, want one with %s", m.Problem, c.setting)
		}
	}
}
