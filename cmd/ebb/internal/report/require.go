package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

// Requirement is a condition on the mean of a figure, such as success>=0.99.
type Requirement struct {
	Key      string
	Relation string // <, <=, =, >= or >
	Value    float64
}

// A key has <, > or = only inside the brackets around a route, as in success.api[GET /orders/<id>].
var requirementForm = lazy.Regexp(`^\s*([^<>=]*\[.*\]|[^<>=]*[^<>=\s])\s*(<=|>=|==|<|>|=)\s*(\S.*?)\s*$`)

// ParseRequirement reads a condition. Its value may be a percentage or, for a figure in s or ms, a time.
func ParseRequirement(text string) (Requirement, error) {
	parts := requirementForm().FindStringSubmatch(text)
	if parts == nil {
		return Requirement{}, fmt.Errorf("%s is not a condition; write one such as 'success>=0.99', "+
			"in quotes so that the shell leaves > alone", suggest.Quote(text))
	}
	written, _, _ := strings.Cut(parts[1], ".") // what follows may be a user's name, whose case matters
	figure := strings.ToLower(written)
	q := Requirement{Key: figure + parts[1][len(written):], Relation: strings.Replace(parts[2], "==", "=", 1)}
	digits, negative := strings.CutPrefix(parts[3], "-")
	var err error
	d, notTime := units.Duration(digits)
	switch {
	case strings.HasSuffix(digits, "%"):
		q.Value, err = units.Share(digits)
	case notTime == nil && strings.HasSuffix(figure, "_s"):
		q.Value = d.Seconds()
	case notTime == nil && strings.HasSuffix(figure, "_ms"):
		q.Value = float64(d) / float64(time.Millisecond)
	default:
		q.Value, err = units.Number(digits)
	}
	if negative {
		q.Value = -q.Value
	}
	return q, err
}

func (q Requirement) String() string { return q.Key + q.Relation + units.FormatNumber(q.Value) }

// Check reports a requirement that names none of the columns.
func (q Requirement) Check(columns []Column) error {
	var keys []string
	for _, column := range columns {
		keys = append(keys, column.Key)
	}
	if slices.Contains(keys, q.Key) {
		return nil
	}
	return suggest.Unknown("figure", q.Key, keys)
}

// MetBy reports whether the result meets q. A figure that does not exist meets nothing.
func (q Requirement) MetBy(result Result) bool {
	mean, err := rounded(result.Figure(q.Key).Mean).Float64()
	if err != nil {
		return false
	}
	return mean == q.Value && strings.Contains(q.Relation, "=") ||
		mean < q.Value && q.Relation[0] == '<' ||
		mean > q.Value && q.Relation[0] == '>'
}

// Unmet describes each result that fails a requirement.
func (r *Report) Unmet(requirements []Requirement) ([]string, error) {
	var unmet []string
	for _, q := range requirements {
		if err := q.Check(r.Columns); err != nil {
			return nil, err
		}
		for _, result := range r.Results {
			if q.MetBy(result) {
				continue
			}
			found := "does not exist"
			if e := result.Figure(q.Key); e.Exists() {
				found = "is " + q.shown(e.Mean)
			}
			label := Printable(result.Label())
			unmet = append(unmet, fmt.Sprintf("%s: %v is not met: %s %s", label, q, q.Key, found))
		}
	}
	return unmet, nil
}

// shown keeps six digits of a mean, or all of them if it would then look like the value required.
func (q Requirement) shown(mean float64) string {
	if short := fmt.Sprintf("%.6g", mean); short != fmt.Sprintf("%.6g", q.Value) {
		return short
	}
	return string(rounded(mean))
}
