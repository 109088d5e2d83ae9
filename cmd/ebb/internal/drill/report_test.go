package drill

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/study/studytest"
	"github.com/ebbretry/ebb/sim/service"
)

// oneQueue is at 60% of its capacity. It recovers from every fault with no retries, and stays down under textbook.
const oneQueue = `
clients: {web: {rate: 5/s, calls: [{service: db, timeout: 1s}]}}
services: {db: {workers: 1, work: 120ms}}`

func TestACellIsTheRunThatTheDrillCharts(t *testing.T) {
	const data = "duration: 1s\n" + oneQueue
	const flags = "--runs 2 --policy textbook"
	whole := studytest.Report(t, Study, flags, data)
	job := studytest.NewJob(t, Study, flags, data)
	worst := whole.Results[0].Point
	_, cell, err := ReplayCell(t.Context(), job, worst[0].Value.(string), worst[1].Value.(string))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := cell.Charts[0].Series[1].Y, whole.Charts[0].Series[1].Y; !slices.Equal(got, want) || !slices.Equal(cell.Flows[0].Calls[0].Attempts, want) {
		t.Errorf("the cell's load is %v, and the drill's %v", got, want)
	}
}

func TestAMisspeltFigureIsRefusedBeforeAnyRun(t *testing.T) {
	studytest.CheckRefusesUnknownFigure(t, Study)
}

func TestLikeCausesShareAParagraph(t *testing.T) {
	var cells []Cell
	for i, blamed := range []string{"a", "b", "c a", "d", "e", "f c"} {
		cell := Cell{Case: Case{Target: fmt.Sprint("s", i), Name: "pause"}}
		for name := range strings.FieldsSeq(blamed) {
			cell.blamed = append(cell.blamed, service.NamedCall{Name: name})
		}
		cells = append(cells, cell)
	}
	var got []string
	for _, group := range groupByBlame(cells) {
		got = append(got, callList(group)+" / "+faultList(group))
	}
	want := []string{
		"a (2 faults), c (2 faults) and f (1 fault) / 3 faults: s0 pause; s2 pause; s5 pause",
		"b / s1 pause",
		"d (1 fault) and e (1 fault) / 2 faults: s3 pause; s4 pause",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheUnhealthyPolicyIsCutShort(t *testing.T) {
	// With a timeout of 1ms no call succeeds.
	r := studytest.Report(t, Study, "--runs 1 --policy hasty: none timeout=1ms --policy textbook", "duration: 1s\n"+oneQueue)
	studytest.WantIn(t, r.Headlines[0].Text, "hasty: even with no fault, it is not healthy", "web, with 0% success")
	studytest.WantIn(t, r.Headlines[1].Text, "textbook: did not recover from")
	if len(r.Grids) != 1 || len(r.Results) != 1+7 {
		t.Fatalf("there are %d grids and %d results", len(r.Grids), len(r.Results))
	}
	studytest.WantIn(t, strings.Join(r.Grids[0].Notes, "\n"), "Cause under textbook: ", "\nRemedy under textbook: ")
}
