package report_test

import (
	"encoding/json"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rivo/uniseg"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim"
)

var nan, inf = math.NaN(), math.Inf(1)

func estimate(mean, ci95 float64) sim.Estimate { return sim.Estimate{Mean: mean, CI95: ci95} }

func sample() *report.Report {
	return &report.Report{
		Title: "A title", Command: "ebb storm", Settings: []report.Setting{{Name: "runs", Value: 3}},
		Columns: []report.Column{
			{Key: "requests", Label: "requests", Format: report.Tenths},
			{Key: "recovery_s", Label: "recovery", Format: report.Whole},
			{Key: "success", Label: "success", Format: report.Share, Detail: true},
		},
		Results: []report.Result{
			{Name: "mine", Policy: "base=1s, attempts=5", Verdict: "recovered", Figures: map[string]sim.Estimate{
				"requests": estimate(867.25, 1.44), "recovery_s": estimate(136, nan), "success": estimate(0.1+0.2, inf),
			}},
			{
				Name: "none", Policy: "none", Figures: map[string]sim.Estimate{
					"requests": {Mean: 200}, "recovery_s": {Mean: nan},
				},
			},
		},
		Notes: []string{"A note."},
	}
}

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var text strings.Builder
	if err := write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func asText(t *testing.T, r *report.Report, terminal report.Terminal) string {
	t.Helper()
	return written(t, func(w io.Writer) error { return r.WriteText(w, terminal) })
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestText(t *testing.T) {
	wantText(t, asText(t, sample(), report.Terminal{Width: 80}), `A title

      requests    recovery
mine  867.2 ±1.4  136
none  200         -

mine  base=1s, attempts=5

mine: recovered

A note.
`)
	wantText(t, asText(t, new(report.Report), report.Terminal{}), "")
}

func TestNarrowTableTurnsOnItsSide(t *testing.T) {
	r := sample()
	r.Results = r.Results[:1]
	got := asText(t, r, report.Terminal{Width: 22})
	if !strings.Contains(got, "requests  867.2 ±1.4\nrecovery  136\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestEverythingFitsANarrowTerminal(t *testing.T) {
	r := &report.Report{Charts: []report.Chart{{X: []float64{0, 1}}}}
	var wanted []string
	for _, label := range []string{"throughput", "collisions", "idle", "attempts"} {
		r.Columns = append(r.Columns, report.Column{Key: label, Label: label})
	}
	for i := range 6 {
		name := "policy number " + strconv.Itoa(i)
		row := report.Result{
			Name: name, Policy: "base=200ms jitter=full attempts=10 cap=6.4s", Figures: map[string]sim.Estimate{},
		}
		for k, column := range r.Columns {
			row.Figures[column.Key] = estimate(float64(1000+10*i+k), 12)
			wanted = append(wanted, strconv.Itoa(1000+10*i+k)+" ±12")
		}
		r.Results = append(r.Results, row)
		r.Strips = append(r.Strips, report.Strip{Name: name, Slots: strings.Repeat(".", 62) + "x#"})
		r.Charts[0].Series = append(r.Charts[0].Series, report.Series{Name: name, Y: []float64{0, 1}})
	}
	for width := 32; width <= 100; width++ {
		got := asText(t, r, report.Terminal{Width: width})
		for line := range strings.Lines(got) {
			if uniseg.StringWidth(line) > width {
				t.Fatalf("wider than %d: %s", width, line)
			}
		}
		if slices.ContainsFunc(wanted, func(cell string) bool { return strings.Count(got, cell) != 1 }) ||
			strings.Count(got, ".x#") != 6 {
			t.Fatalf("a figure or the end of a strip is lost or repeated at width %d:\n%s", width, got)
		}
	}
}

func TestTableAndWrapCountColumnsNotBytes(t *testing.T) {
	wantText(t, report.Table([][]string{{"日本", "a"}, {"é", "b"}}), "日本  a\né     b\n")
	wantText(t, report.Terminal{Width: 7}.Wrap("日本 éé a toolongtofit b"), "日本 éé\na\ntoolongtofit\nb\n")
}

func TestCSV(t *testing.T) {
	wantText(t, written(t, sample().WriteCSV),
		`name,policy,requests,requests_ci95,recovery_s,recovery_s_ci95,success,success_ci95
mine,"base=1s, attempts=5",867.25,1.44,136,,0.3,
none,none,200,0,,,,
`)
}

func TestCSVKeepsTextAsTextAndNumbersAsNumbers(t *testing.T) {
	r := &report.Report{Results: []report.Result{
		{
			Name: "=1+1", Policy: "\t@sum", Point: []report.Setting{
				{Name: "+x", Value: -1.5}, {Name: "rule", Value: "-y"},
			},
		},
	}}
	wantText(t, written(t, r.WriteCSV), "name,policy,'+x,rule\n'=1+1,' @sum,-1.5,'-y\n")
}

func TestJSON(t *testing.T) {
	compact, err := json.Marshal(json.RawMessage(written(t, sample().WriteJSON)))
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, string(compact), `{"command":"ebb storm","settings":{"runs":3},"results":[`+
		`{"name":"mine","policy":"base=1s, `+
		`attempts=5","requests":{"mean":867.25,"ci95":1.44},"recovery_s":{"mean":136,"ci95":null},"success":{"mean":0.3,"ci95":null},"verdict":"recovered"},`+
		`{"name":"none","policy":"none","requests":{"mean":200,"ci95":0},"recovery_s":null,"success":null}],"notes":["A note."]}`)
}

func TestUsersTextCannotDriveTheTerminal(t *testing.T) {
	const text = "a\x1b[2J\r\u009b\ab"
	r := &report.Report{
		Title: text, Notes: []string{text}, Columns: []report.Column{{Key: "x", Label: text}},
		Results: []report.Result{
			{
				Name: text, Policy: text + "!", Verdict: text, Point: []report.Setting{{Name: text, Value: text}},
				Figures: map[string]sim.Estimate{"x": {}},
			},
		},
		Strips: []report.Strip{{Name: text, Slots: "#x."}},
		Charts: []report.Chart{{
			Title: text, XLabel: text, YLabel: text, X: []float64{0, 1}, Bands: []report.Band{{Label: text}},
			Series: []report.Series{{Name: text, Y: []float64{1, 2}}, {Y: []float64{1, 2}, Style: report.Bars}},
		}},
	}
	unmet, err := r.Unmet([]report.Requirement{{Key: "x", Relation: ">", Value: 1}})
	if err != nil {
		t.Fatal(err)
	}
	got := asText(t, r, report.Terminal{Width: 80}) + written(t, r.WriteCSV) + unmet[0]
	if strings.ContainsAny(got, "\x1b\r\u009b\a") {
		t.Errorf("got %q", got)
	}
}

func TestCell(t *testing.T) {
	for _, test := range []struct {
		format     report.Format
		mean, ci95 float64
		want       string
	}{
		{report.Tenths, 200, 0, "200"},
		{report.Tenths, 39.14, 0.04, "39.1"},
		{report.Tenths, 12345.6, 2.34, "12346 ±2"},
		{report.Tenths, 49, 3.41, "49.0 ±3.4"},
		{3, 6482.728, 3718.887, "6483 ±3719"},
		{report.Share, 0.99987, 0.00012, "0.9999 ±0.0001"},
		{report.Ratio, -0.001, nan, "0.00"},
		{report.Whole, 1.234e15, nan, "1.23e+15"},
		{report.Whole, nan, nan, "-"},
	} {
		wantText(t, test.format.Cell(estimate(test.mean, test.ci95)), test.want)
	}
}

func TestRequirements(t *testing.T) {
	for text, want := range map[string][]string{
		"requests<=867.25": nil,
		"Requests > -1e3":  nil,
		"requests<867.25":  {"mine: requests<867.25 is not met: requests is 867.25"},
		"requests>867.250001": {
			"mine: requests>867.250001 is not met: requests is 867.25",
			"none: requests>867.250001 is not met: requests is 200",
		},
		"success==30%": {"none: success=0.3 is not met: success does not exist"},
		"recovery_s<=2m": {
			"mine: recovery_s<=120 is not met: recovery_s is 136",
			"none: recovery_s<=120 is not met: recovery_s does not exist",
		},
	} {
		q, err := report.ParseRequirement(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := sample().Unmet([]report.Requirement{q}); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
	// The unit is the figure's, whatever its client is called.
	for text, want := range map[string]float64{
		"p99_ms<1.5s": 1500, "p99_ms.web<1.5s": 1500, "P99_MS.job_s<1.5s": 1500, "recovery_s.web<2m": 120,
	} {
		if q, err := report.ParseRequirement(text); err != nil || q.Value != want {
			t.Errorf("%s: got %v, %v", text, q, err)
		}
	}
}

func TestNearMissShowsItsDigits(t *testing.T) {
	r := sample()
	r.Results[0].Figures["success"] = sim.Estimate{Mean: 0.99999999}
	got, err := r.Unmet([]report.Requirement{{Key: "success", Relation: ">=", Value: 1}})
	if err != nil || !strings.HasSuffix(got[0], "is 0.99999999") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestBadRequirements(t *testing.T) {
	for text, want := range map[string]string{
		"success": "in quotes", ">1": "not a condition", "success>": "not a condition", "success>=": "not a number",
		"success=>1": "not a number", "success>nan": "not a number", "success>5s": "not a number",
		"sucess>1": `did you mean "success"?`,
	} {
		q, err := report.ParseRequirement(text)
		if err == nil {
			_, err = sample().Unmet([]report.Requirement{q})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestWrapKeepsARouteOnOneLine(t *testing.T) {
	got := report.Terminal{Width: 24}.Wrap("retries of web[GET /a/:id].db,  and [an unclosed bracket that goes on")
	if want := "retries of\nweb[GET /a/:id].db, and\n[an unclosed bracket\nthat goes on\n"; got != want {
		t.Errorf("got %q", got)
	}
}
