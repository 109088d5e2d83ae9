// Package study is the frame that the simulation commands share: sim, drill, tune, storm, channel, contend and
// stability. Each of those packages declares a [Study]. A [Job] is one use of it: the job takes settings as text,
// through its options, runs the study's [Simulation], and returns a report. The command line and the lab both drive
// a Job, so they have the same settings, limits and figures. A study opens no file and prints nothing.
package study

import (
	"context"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// Study describes one simulation command.
type Study struct {
	Name     string
	Summary  string // one line, for the list of commands
	Help     string
	Examples string

	// MaxFiles is how many scenario files it reads. If that is any, Args names them in the
	// usage line, and Example is the built-in scenario that it takes when it is given none.
	MaxFiles int
	Args     string
	Example  string

	// NoPolicy marks a study whose model takes no retry policy.
	NoPolicy bool
	// New returns the study's simulation, with its default settings.
	New func() Simulation
}

// Simulation holds the settings that only one study has, and does its work.
type Simulation interface {
	// Options returns the options that write those settings.
	Options() []*Option
	// Run simulates with those settings and the job's, and reports.
	Run(context.Context, *Job) (*report.Report, error)
}

// File is an input that the caller has read.
type File struct {
	Name string
	Data []byte
}
