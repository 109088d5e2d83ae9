package lab

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/infer"
	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/internal/units"
)

type importRequest struct {
	Name    string `json:"name"` // for messages; nothing is opened
	Data    []byte `json:"data"`
	Sampled string `json:"sampled"`
}

// imported is what ebb import prints.
type imported struct {
	Scenario string     `json:"scenario"`
	Notes    []string   `json:"notes"`
	Fit      [][]string `json:"fit"`
}

// importTraces answers with the scenario that ebb import would make of one file.
func (b bounds) importTraces(ctx context.Context, request importRequest, _ progressFunc) (any, error) {
	sampled, err := units.Share(request.Sampled)
	if err != nil || sampled < 1e-9 || sampled > 1 {
		return nil, errors.New("the share of traces recorded must be above 0% and at most 100%, such as 1%")
	}
	var answer imported
	err = b.enforce(ctx, func() {}, func(ctx context.Context) error {
		file := traces.NamedReader{Name: request.Name, Reader: untilDone{ctx, bytes.NewReader(request.Data)}}
		set, err := traces.Read([]string{"-"}, file, func(int64, int64) {})
		if err != nil {
			return err
		}
		var options infer.Options
		if sampled < 1 {
			options.Sampled = sampled
		}
		result, err := infer.Scenario(set, options)
		if err != nil {
			return err
		}
		answer = imported{string(result.File), result.Notes, [][]string{}}
		// A scenario that the lab cannot play is still worth having; its editor says why.
		if _, err := parseScenario(answer.Scenario); err == nil {
			if simulated, err := result.Simulate(ctx); err == nil {
				answer.Fit = result.FitTable(simulated)
			}
		}
		return ctx.Err()
	})
	return answer, err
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
