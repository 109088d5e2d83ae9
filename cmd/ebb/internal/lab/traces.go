package lab

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/infer"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/known"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/internal/units"
)

// knownName is what messages call the known facts, and the name under which the page saves them.
const knownName = "known.yaml"

type importRequest struct {
	Traces  upload   `json:"traces"`
	Sampled string   `json:"sampled"`
	Config  []upload `json:"config"`
	Known   string   `json:"known"`
}

// upload is a file that the user chose.
type upload struct {
	Name string `json:"name"` // nothing is opened by it
	Data []byte `json:"data"`
}

// imported is what ebb import prints.
type imported struct {
	Scenario string     `json:"scenario"`
	Notes    []string   `json:"notes"`
	Fit      [][]string `json:"fit"`
}

// importTraces answers with the scenario that ebb import would make of the files.
func (b bounds) importTraces(ctx context.Context, request importRequest, _ progressFunc) (any, error) {
	var answer imported
	err := b.enforce(ctx, func() {}, func(ctx context.Context) error {
		options, configNotes, err := request.options()
		if err != nil {
			return err
		}
		result, err := request.infer(ctx, options)
		if err != nil {
			return err
		}
		answer = imported{string(result.File), append(result.Notes, configNotes...), [][]string{}}
		// A scenario that the lab cannot play is still worth having; its editor says why.
		if _, err := parseScenario(answer.Scenario); err == nil {
			if simulated, err := result.Simulate(ctx); err == nil {
				answer.Fit = result.FitTable(simulated)
				answer.Notes = append(answer.Notes, result.Misfits(simulated)...)
			}
		}
		return ctx.Err()
	})
	return answer, err
}

// options reads all of the request but its traces. The notes are about its configuration files.
func (r importRequest) options() (options infer.Options, notes []string, err error) {
	sampled, err := units.Share(r.Sampled)
	if err != nil || sampled < 1e-9 || sampled > 1 {
		const rule = "the share of traces recorded must be above 0% and at most 100%, such as 1%"
		return options, nil, blame("sampled", errors.New(rule))
	}
	if sampled < 1 {
		options.Sampled = sampled
	}
	options.Known, err = known.Read(knownName, strings.NewReader(r.Known))
	if err != nil {
		return options, nil, blame("known", err)
	}
	if len(r.Config) == 0 {
		return options, nil, nil
	}
	var files []scan.File
	for _, file := range r.Config {
		files = append(files, scan.File{Name: path.Base(file.Name), Data: file.Data})
	}
	checked, err := scan.Files(files)
	if err != nil {
		return options, nil, blame("config", err)
	}
	notes = options.UseConfig(checked)
	return options, notes, nil
}

func (r importRequest) infer(ctx context.Context, options infer.Options) (*infer.Result, error) {
	file := traces.NamedReader{Name: r.Traces.Name, Reader: untilDone{ctx, bytes.NewReader(r.Traces.Data)}}
	set, err := traces.Read([]string{"-"}, file, func(int64, int64) {})
	if err != nil {
		return nil, blame("traces", err)
	}
	result, err := infer.Scenario(set, options)
	switch {
	case err == nil:
		return result, nil
	case strings.Contains(err.Error(), knownName):
		return nil, blame("known", err)
	}
	return nil, blame("traces", err)
}

// untilDone is a reader that fails once its context has ended.
type untilDone struct {
	ctx context.Context
	io.Reader
}

func (r untilDone) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
