package format_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
)

// publicConfigs has files from public repositories, and a model-labelled table
// of the values in them. They belong to their authors, and are not in the project.
const publicConfigs = "../../../../../../shared/configs"

func TestPublicConfigs(t *testing.T) {
	table, err := os.ReadFile(filepath.Join(publicConfigs, "SOURCES.tsv"))
	if err != nil {
		t.Skip("the public configurations are not here")
	}
	var records [][]string
	for line := range strings.Lines(string(table)) {
		records = append(records, strings.Split(strings.TrimSpace(line), "\t"))
	}
	rowsOf := map[string][]map[string]string{}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, column := range records[0] {
			row[column] = record[i]
		}
		rowsOf[row["file"]] = append(rowsOf[row["file"]], row)
	}
	for file, rows := range rowsOf {
		t.Run(file, func(t *testing.T) {
			r, err := scan.Paths([]string{filepath.Join(publicConfigs, file)}, nil)
			if err != nil || len(r.Policies)+len(r.Limits) != len(rows) {
				t.Fatalf("got %+v, %v; want %d rows", r, err, len(rows))
			}
			for _, row := range rows {
				checkRow(t, r, row)
			}
		})
	}
}

func checkRow(t *testing.T, r *audit.Result, row map[string]string) {
	name := row["policy"]
	if row["total_attempts"] == "-" {
		if l := r.Limits[0]; l.Name != name || !strings.Contains(l.Summary, "10% of active requests, and at least 1") {
			t.Errorf("%s: got the limit %+v", name, l)
		}
		return
	}
	i := slices.IndexFunc(r.Policies, func(p *audit.Policy) bool {
		words := strings.FieldsFunc(p.Name, func(r rune) bool { return strings.ContainsRune(" /()", r) })
		return p.Name == name || !slices.ContainsFunc(strings.Fields(strings.ReplaceAll(name, "/", " ")), func(word string) bool { return !slices.Contains(words, word) })
	})
	if i < 0 {
		t.Fatalf("%s is missing", name)
	}
	p := r.Policies[i]
	settings := map[string]audit.Setting{}
	for _, s := range p.Settings {
		settings[s.Name] = s
	}
	if want := strings.TrimSuffix(row["total_attempts"], "*"); p.Attempts == nil != (want == "unset" || want == "impl") || p.Attempts != nil && fmt.Sprint(*p.Attempts) != want {
		t.Errorf("%s: attempts are %+v, want %s", name, settings["attempts"], want)
	}
	for column, key := range map[string]string{"base": "base", "cap": "cap", "multiplier": "factor", "per_try_timeout": "timeout", "total_timeout": "within"} {
		if !agrees(settings[key], row[column]) {
			t.Errorf("%s: %s is %+v, want %s", name, column, settings[key], row[column])
		}
	}
	got, want := settings["retry_on"], row["retry_on"]
	if p.Format == "resilience4j" {
		got.Value = exceptionsInWords(got.Value, want)
	}
	// The table lists the conditions as typed, and Envoy ignores "canceled".
	want = strings.NewReplacer("no non-fatal codes", "nothing", "canceled,", "", "* + ", ",").Replace(want)
	if got.Value != want && !agrees(got, want) {
		t.Errorf("%s: retry_on is %+v, want %s", name, got, want)
	}
}

// agrees compares a setting with a cell, in which * marks a default.
func agrees(s audit.Setting, cell string) bool {
	want, isDefault := strings.CutSuffix(strings.TrimSuffix(cell, " (0s)"), "*")
	if d, err := time.ParseDuration(want); err == nil {
		got, _ := time.ParseDuration(s.Value)
		s.Value, want = got.String(), d.String()
	}
	switch cell {
	case "-":
		return s.Origin == "" || s.Origin == audit.Assumed
	case "impl":
		return s.Origin == audit.Assumed
	case "none":
		return s.Value == "none"
	}
	return s.Value == want && (s.Origin == audit.Default) == isDefault
}

// exceptionsInWords shortens a list of classes as the table's cell does.
func exceptionsInWords(list, cell string) string {
	classes, hasPredicate := strings.CutPrefix(list, "predicate,")
	switch count := strings.Count(classes, ",") + 1; {
	case strings.Contains(cell, "listed"):
		words := fmt.Sprintf("%d listed %s", count, cmp.Or(map[int]string{1: "exception"}[count], "exceptions"))
		if hasPredicate {
			return "predicate + " + words
		}
		return words
	case count == 1 && strings.HasSuffix(list, "."+cell):
		return cell
	}
	return list
}
