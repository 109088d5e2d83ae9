package drill

import (
	"slices"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/study/studytest"
	"github.com/ebbretry/ebb/sim/examples"
)

func TestACellIsTheRunThatTheDrillCharts(t *testing.T) {
	data, _ := examples.Read("quick-pause")
	const flags = "--runs 2 --policy textbook"
	whole := studytest.Report(t, Study, flags, string(data))
	job := studytest.NewJob(t, Study, flags, string(data))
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
