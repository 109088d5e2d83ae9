package check

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// AcceptedByBaseline is the Acceptance of a finding that the baseline lists.
const AcceptedByBaseline = "in the baseline"

const baselineKey = "ebb_baseline"

// A baseline lists findings that a team has chosen to live with. It has no line numbers, so it outlasts other edits.
type baseline struct {
	Version  int             `json:"ebb_baseline"`
	Findings []baselineEntry `json:"findings"`
}

type baselineEntry struct {
	File     string   `json:"file"` // from the baseline's own folder
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	About    string   `json:"about"`
}

func entryFor(f Finding, baselinePath string) baselineEntry {
	folder, _ := filepath.Abs(filepath.Dir(baselinePath))
	file, _ := filepath.Abs(f.File)
	if relative, err := filepath.Rel(folder, file); err == nil && f.File != stdinName {
		f.File = filepath.ToSlash(relative)
	}
	return baselineEntry{f.File, f.Rule, f.Severity, f.About}
}

func readBaseline(path string) (b baseline, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return b, err
	}
	if text, err := yamldoc.Text(data); err != nil || json.Unmarshal(text, &b) != nil || b.Version != 1 {
		return b, fmt.Errorf("%s is not a baseline that ebb check wrote", path)
	}
	return b, nil
}

// AcceptBaseline moves to Accepted one finding for each that the file lists, and counts the entries left over.
func (r *Result) AcceptBaseline(path string) (stale int, err error) {
	b, err := readBaseline(path)
	if err != nil {
		return 0, err
	}
	listed := map[baselineEntry]int{}
	for _, e := range b.Findings {
		listed[e]++
	}
	stale = len(b.Findings)
	for i, f := range r.Findings {
		if e := entryFor(f, path); listed[e] > 0 {
			listed[e]--
			stale--
			r.Findings[i].Acceptance = AcceptedByBaseline
		}
	}
	r.moveAccepted()
	return stale, nil
}

// WriteBaseline lists every finding in a file. It replaces only an earlier baseline.
func (r *Result) WriteBaseline(path string) error {
	if _, err := readBaseline(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w, so it is left as it is", err)
	}
	b := baseline{Version: 1, Findings: []baselineEntry{}}
	for _, f := range r.Findings {
		b.Findings = append(b.Findings, entryFor(f, path))
	}
	var text bytes.Buffer
	if err := report.WriteJSON(&text, b); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o666)
}
