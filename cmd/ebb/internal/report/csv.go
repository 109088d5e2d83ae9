package report

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// WriteCSV writes a row for each result. Each figure has a second column for its interval.
func (r *Report) WriteCSV(w io.Writer) error {
	header := []string{"name", "policy"}
	for _, name := range r.pointNames() {
		header = append(header, textCell(name))
	}
	for _, column := range r.Columns {
		header = append(header, textCell(column.Key), textCell(column.Key+"_ci95"))
	}
	if len(r.Results) > 0 {
		for _, finding := range r.Results[0].Findings {
			header = append(header, textCell(finding.Name))
		}
	}
	rows := [][]string{header}
	for _, result := range r.Results {
		row := []string{textCell(result.Name), textCell(result.Policy)}
		row = append(row, settingCells(result.Point)...)
		for _, column := range r.Columns {
			e := result.Figure(column.Key)
			row = append(row, string(rounded(e.Mean)), string(rounded(e.CI95)))
		}
		rows = append(rows, append(row, settingCells(result.Findings)...))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func settingCells(settings []Setting) []string {
	var cells []string
	for _, s := range settings {
		if text, ok := s.Value.(string); ok {
			cells = append(cells, textCell(text))
		} else {
			cells = append(cells, fmt.Sprint(s.Value))
		}
	}
	return cells
}

func (r *Report) pointNames() []string {
	var names []string
	if len(r.Results) > 0 {
		for _, s := range r.Results[0].Point {
			names = append(names, s.Name)
		}
	}
	return names
}

// textCell keeps a spreadsheet from running text as a formula.
func textCell(text string) string {
	text = Printable(text)
	if start := strings.TrimSpace(text); start != "" && strings.ContainsRune("=+-@", rune(start[0])) {
		return "'" + text
	}
	return text
}

// rounded drops the digits that are only floating-point noise. NaN is empty.
func rounded(x float64) json.Number {
	if math.IsNaN(x) {
		return ""
	}
	return json.Number(strconv.FormatFloat(x, 'g', 12, 64))
}
