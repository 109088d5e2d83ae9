// Package reader is what the reader of every format is written with.
//
// A Format is offered each document of each file as a Value: a node of the document's tree that knows its file and
// line, and so can report a fault in itself. Value.For ties a value to a Tool, which says how the program that owns the
// file spells its keys and writes its times. From then on, each key that the reader gets counts as read, and a bad
// value is reported in that tool's name. Any retry setting that no reader has read is later reported as unread, so a
// reader that knows too little gives a warning, and never a pass.
//
// For each route, the reader fills in a Draft: the policy in the tool's own terms, starting from the tool's defaults.
// Draft.Publish turns that into an ebb policy, and makes the checks that all formats share.
//
// A route may depend on an object in another file. A reader keeps such objects in Shared state, and publishes its
// routes in Run.AfterAllFiles.
package reader

import (
	"time"

	"github.com/ebbretry/ebb/sim/yamldoc"
)

// A Format is one kind of configuration.
type Format struct {
	// Title names the format to users. It is empty for a format that holds no policies, and only informs others.
	Title string
	// Keywords are words, one of which is in any file of the format. Write them in lower case with no dash or
	// underscore, as Fold does: "proxypass" finds proxy_pass.
	// A file that has one is parsed, and is reported if it does not parse.
	Keywords []string
	// Read is offered every document of every format, and reports whether it found something of its own.
	Read func(doc Value) bool
	// Syntax is nil unless the format has one besides YAML and JSON.
	Syntax *Syntax
	// ReadBroken may be nil. It is offered the text of a file in which no format found anything, and reports whether
	// that is a broken file of its own.
	ReadBroken func(s Source, text []byte) bool
}

// A Syntax turns files of one kind into the trees that YAML gives.
type Syntax struct {
	Recognises func(fileName string, text []byte) bool
	Parse      func(text []byte) ([]yamldoc.Document, error)
}

// A Tool describes the program that takes a format: what it accepts, and what it does with the rest.
type Tool struct {
	Format string // the "format" of its policies in JSON
	Name   string // as in "so Envoy rejects the whole configuration"

	// AcceptsSpelling reports whether the tool takes a key for name, from which it differs in letter case, dashes or
	// underscores. If it is nil, the tool takes only the name itself.
	AcceptsSpelling func(key, name string) bool
	// OnUnusualSpelling may be nil. It is told of each such key that the tool takes.
	OnUnusualSpelling func(v Value, name string)
	// RejectsUnknownKeys is set if an unknown key makes the tool refuse the file. Otherwise it ignores the key.
	RejectsUnknownKeys bool

	// IgnoresBadValues is set if the tool takes its default in place of a value that it cannot read.
	IgnoresBadValues bool
	// QuotedNumbersRejectedBy names the program, if there is one, that refuses a number in quotes.
	QuotedNumbersRejectedBy string
	// PlainCounts is set if the tool refuses a count such as 3.0 or 1e1.
	PlainCounts bool

	// ParseDuration reads a time, and DurationForm describes what it takes, as in "a time such as 300ms".
	// A tool with no times needs neither.
	ParseDuration func(text string) (time.Duration, bool)
	DurationForm  string

	// FillPlaceholders may be nil. It returns a value's text with the tool's own placeholders filled in, and false
	// if one of them is set elsewhere.
	FillPlaceholders func(v Value) (string, bool)
}
