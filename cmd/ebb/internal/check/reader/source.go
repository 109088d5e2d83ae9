package reader

import (
	"cmp"
	"path/filepath"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// A Source is a text that is being read: a file, or a string inside one, such as an entry of a ConfigMap.
type Source struct {
	Run  *Run
	File *File
	Path string // the path by which the file was reached

	Syntax *Syntax       // nil for YAML and JSON
	Root   *yamldoc.Node // the document that is being read
	// NonJSONLine is the line at which the text stops being JSON, or 0 if it is all JSON.
	NonJSONLine int

	// For an entry of a ConfigMap, ConfigMap is that object and ConfigMapKey is the entry's key.
	ConfigMap    *yamldoc.Node
	ConfigMapKey string

	lineOffset int  // the line of the file after which this text begins
	onOneLine  bool // the text is a quoted string, so it has no lines of its own in the file
}

// BaseName returns the text's name with no folder: the file's, or the ConfigMap entry's.
func (s Source) BaseName() string { return cmp.Or(s.ConfigMapKey, filepath.Base(s.Path)) }

// PlaceOf returns where in the file a line of the text is.
func (s Source) PlaceOf(line int) audit.Place {
	if s.onOneLine {
		line = 0
	}
	return audit.Place{File: s.Path, Line: s.lineOffset + line}
}

// Document returns the value at the root of one of the text's documents.
func (s Source) Document(root *yamldoc.Node) Value {
	s.Root = root
	return Value{Source: s, Node: root, Line: root.Line}
}

// AddFinding adds a finding to the result, unless it is there already. Many routes may lead to one bad value.
func (s Source) AddFinding(f audit.Finding) {
	s.File.HasFindings = true
	if !s.Run.reported[f] {
		s.Run.reported[f] = true
		s.Run.Result.Findings = append(s.Run.Result.Findings, f)
	}
}

// AsSource returns the source for reading a scalar's text as a file of its own.
func (v Value) AsSource() Source {
	s := v.Source
	s.Syntax = nil
	s.lineOffset = v.PlaceOf(v.Node.Line).Line
	s.onOneLine = v.onOneLine || !v.Node.Block
	return s
}
