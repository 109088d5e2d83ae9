// Package known reads the file of ebb import --known, in which a team keeps what traces cannot show.
//
// The file has a scenario's own keys, under the names of clients, services and calls. This package checks only its
// shape. The names are checked against the traces, and the values by the scenario that they go into.
package known

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

const (
	// Any stands for every client, service or caller.
	Any = "*"
	// RetryOnWrites is the one key that a scenario lacks. It is retry_on for the calls to routes that are writes.
	RetryOnWrites = "retry_on_writes"

	largestFile  = 1 << 20 // bytes, as for a scenario
	longestValue = 4 << 10 // bytes; one may be copied to every call
	mostFacts    = 100     // under one name, which is several times the keys that there are
)

// File is what a team knows. The zero File is empty.
type File struct {
	Name                     string // for messages
	Clients, Services, Calls []Entry
}

// Entry is the facts about whatever has its name.
type Entry struct {
	Name  string
	Line  int
	Facts []Fact
}

// Fact is one key of a scenario, with its value as one line of YAML.
type Fact struct {
	Key, Value string
	Line       int
}

// ErrorAt places a mistake at a line of the file.
func (f *File) ErrorAt(line int, err error) error {
	return fmt.Errorf("%s: line %d: %w", f.Name, line, err)
}

// Read reads a file of YAML or JSON.
func Read(name string, r io.Reader) (File, error) {
	f := File{Name: name}
	data, err := io.ReadAll(io.LimitReader(r, largestFile+1))
	if err != nil {
		return f, err
	}
	if len(data) > largestFile {
		return f, fmt.Errorf("%s: it is over the limit of 1 MiB", name)
	}
	documents, err := yamldoc.Parse(data)
	switch err := cmp.Or(yamldoc.CheckSpaces(data), err); {
	case err != nil:
		return f, fmt.Errorf("%s: %w", name, err)
	case len(documents) == 0:
		return f, nil
	case len(documents) > 1 || documents[0].Kind != yamldoc.Map:
		return f, fmt.Errorf("%s: it must be one mapping, with any of clients, services and calls", name)
	}
	sections := map[string]*[]Entry{"clients": &f.Clients, "services": &f.Services, "calls": &f.Calls}
	for _, field := range documents[0].Fields {
		if strings.HasPrefix(field.Key, "x-") { // a home for anchors, as in a scenario
			continue
		}
		if sections[field.Key] == nil {
			return f, f.ErrorAt(field.Line, suggest.Unknown("key", field.Key, []string{"clients", "services", "calls"}))
		}
		*sections[field.Key], err = f.readSection(field)
		if err != nil {
			return f, err
		}
	}
	return f, nil
}

// shapeKeys say what calls what, which only the traces may.
var shapeKeys = []string{"calls", "routes", "service", "route", "parallel"}

func (f *File) readSection(section yamldoc.Field) (entries []Entry, err error) {
	if kind := section.Value.Kind; kind != yamldoc.Map && kind != yamldoc.Null {
		return nil, f.ErrorAt(section.Line, fmt.Errorf("%s must be a mapping of names, not %v", section.Key, kind))
	}
	for _, named := range section.Value.Fields {
		fields := named.Value.Fields
		if section.Key == "calls" && named.Value.Kind == yamldoc.Scalar {
			fields = []yamldoc.Field{{Key: "policy", Line: named.Line, Value: named.Value}}
		}
		if len(fields) == 0 {
			err := fmt.Errorf("%s needs keys and their values, as in a scenario", suggest.Quote(named.Key))
			return nil, f.ErrorAt(named.Line, err)
		}
		if len(fields) > mostFacts {
			err := fmt.Errorf("%s is over the limit of %d keys", suggest.Quote(named.Key), mostFacts)
			return nil, f.ErrorAt(named.Line, err)
		}
		entry := Entry{Name: named.Key, Line: named.Line}
		for _, field := range fields {
			value := flow(field.Value)
			if field.Key == "policy" && field.Value.Kind == yamldoc.Scalar {
				value = scalar(withoutUnsaidBudget(field.Value.Text))
			}
			switch {
			case slices.Contains(shapeKeys, field.Key):
				return nil, f.ErrorAt(field.Line, fmt.Errorf("%s comes from the traces; name a call as "+
					"CALLER.SERVICE under the file's own calls, and a route as SERVICE[ROUTE]", field.Key))
			case len(value) > longestValue:
				return nil, f.ErrorAt(field.Line, errors.New("this value is over the limit of 4 KiB"))
			}
			entry.Facts = append(entry.Facts, Fact{scalar(field.Key), value, field.Line})
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// flow writes a value on one line.
func flow(n *yamldoc.Node) string {
	var parts []string
	switch n.Kind {
	case yamldoc.Scalar:
		return scalar(n.Text)
	case yamldoc.List:
		for _, item := range n.Items {
			parts = append(parts, flow(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case yamldoc.Map:
		for _, field := range n.Fields {
			parts = append(parts, scalar(field.Key)+": "+flow(field.Value))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "null"
}

var plainText = lazy.Regexp(`^\w[\w.%/+=-]*( [\w.%/+=-]+)*$`)

func scalar(text string) string {
	if plainText().MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

var startsWithKey = lazy.Regexp(`^\s*[\w.]+\s*=`)

// withoutUnsaidBudget turns the budget off in a policy that names neither it nor a preset. The file describes clients
// as they are, and few have one. Given ebb's by default, they would pass a drill that they fail in life.
func withoutUnsaidBudget(policy string) string {
	if startsWithKey().MatchString(policy) && !strings.Contains(strings.ToLower(policy), "budget") {
		return policy + " budget=off"
	}
	return policy
}
