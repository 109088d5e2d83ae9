package channel

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study/studytest"
	model "github.com/ebbretry/ebb/sim/channel"
)

func TestChannelTraceIsTheFirstRun(t *testing.T) {
	for _, args := range []string{
		"--protocol pure --load 0.5", "--protocol slotted --stations 5",
		"--seed 7 --load 1 --policy ethernet --policy ethernet,attempts=2",
		"--protocol ethernet --payload 100 --propagation 0 --saturated", "--protocol wifi --phy bianchi --saturated",
		"--protocol wifi --load 0.6",
	} {
		replays, err := Replays(t.Context(), studytest.NewJob(t, Study, args), 2000)
		if err != nil {
			t.Fatal(err)
		}
		rows := studytest.Report(t, Study, args+" --slots 2000 --runs 1").Results
		if _, err := json.Marshal(replays); err != nil || len(replays) != len(rows) {
			t.Fatalf("%s: %d replays of %d results: %v", args, len(replays), len(rows), err)
		}
		for i, replay := range replays {
			theory := rows[i].Figure("theory")
			if replay.Name != rows[i].Name || len(replay.Outcomes) != 2000 ||
				replay.Result.Throughput != rows[i].Figure("throughput").Mean ||
				theory.Exists() != (replay.Theory != nil) || theory.Exists() && theory.Mean != *replay.Theory {
				t.Errorf("%s: the replay has %+v, and the report %+v", args, replay.Result, rows[i])
			}
		}
	}
	for args, want := range map[string]string{
		"--sweep": "leave out --sweep", "--protocol pure --policy ethernet": "--policy does not apply",
	} {
		if _, err := Replays(t.Context(), studytest.NewJob(t, Study, args), 10); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestChannelChartHasALOHAAndTheMeasuredPoint(t *testing.T) {
	r := studytest.Report(t, Study, "--load 0.33 --slots 1000")
	chart := r.Charts[0]
	at := slices.Index(chart.X, 0.33)
	for i, want := range []float64{
		r.Results[0].Figure("throughput").Mean, model.SlottedALOHA(0.33), model.PureALOHA(0.33),
	} {
		if got := chart.Series[i]; got.Y[at] != want {
			t.Errorf("%s is %v at the load, want %v", got.Name, got.Y[at], want)
		}
	}
}

func TestStripsUseTheReportsMarks(t *testing.T) {
	for _, mark := range []rune{report.SlotSuccess, report.SlotCollision, report.SlotIdle} {
		strip := studytest.Report(t, Study, "--protocol slotted --load 1 --slots 100").Strips[0].Slots
		if !strings.ContainsRune(strip, mark) {
			t.Errorf("%q has no %c", strip, mark)
		}
	}
}

func TestChannelNamesTheRightCause(t *testing.T) {
	const inStep, narrow, capture = "retry in step", "window stays at", "capture effect"
	for args, want := range map[string]string{
		"--policy ethernet":                                              "",
		"--policy ethernet,jitter=none":                                  inStep,
		"--policy ethernet,jitter=none --sweep":                          inStep,
		"--policy ethernet,jitter=none --burst":                          inStep,
		"--policy ethernet,jitter=none --protocol ethernet --load 1":     inStep,
		"--policy ethernet,jitter=none,attempts=unlimited --saturated":   inStep,
		"--policy ethernet,curve=none":                                   inStep,
		"--policy ethernet,curve=constant":                               narrow,
		"--policy ethernet,curve=constant --load 0.02":                   "",
		"--policy ethernet,curve=constant,attempts=unlimited --load 1":   narrow,
		"--policy ethernet,jitter=none --load 0":                         "",
		"--policy none":                                                  "",
		"--policy ethernet --protocol ethernet --saturated --stations 2": capture,
	} {
		if !strings.Contains(args, "--burst") {
			args += " --slots 20000"
		}
		notes := strings.Join(studytest.Report(t, Study, args+" --runs 2").Notes, " ")
		for _, cause := range []string{inStep, narrow, capture} {
			if strings.Contains(notes, cause) != (cause == want) {
				t.Errorf("%s: want the cause %q alone in: %s", args, want, notes)
			}
		}
	}
}

// The lab and the HTML report show the notes too, and have no flags.
func TestChannelNotesNameNoFlag(t *testing.T) {
	for _, args := range []string{
		"--protocol ethernet", "--protocol wifi", "--protocol pure", "--policy default,timeout=1s",
	} {
		notes := strings.Join(studytest.Report(t, Study, args+" --slots 100 --runs 1").Notes, " ")
		if strings.Contains(notes, "--") {
			t.Errorf("%s: %s", args, notes)
		}
	}
}

func TestAMisspeltFigureIsRefusedBeforeAnyRun(t *testing.T) {
	studytest.CheckRefusesUnknownFigure(t, Study)
}

func TestChartsAreWellFormed(t *testing.T) {
	studytest.CheckCharts(t, Study,
		"--slots 200 --load 0",
		"--slots 200 --load 7.3 --protocol slotted",
		"--slots 200 --sweep --stations 1 --protocol slotted",
		"--slots 200 --saturated --stations 777",
		"--slots 200 --saturated --sweep --protocol wifi --policy wifi --policy none",
		"--burst --stations 1",
		"--burst --sweep --protocol ethernet",
	)
}
