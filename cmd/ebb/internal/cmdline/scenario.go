package cmdline

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/examples"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// ReadScenario reads a file, a built-in example, or - for standard input. It prefers a file to
// an example of the same name. Of a file that is too large, it reads only enough to tell.
func ReadScenario(name string) ([]byte, error) {
	file := os.Stdin
	if name != "-" {
		info, err := os.Stat(name)
		if example, ok := examples.Read(name); ok && (err != nil || info.IsDir()) {
			return example, nil
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, suggest.Unknown("file or example", name, examples.Names())
		}
		file, err = os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
	}
	return io.ReadAll(io.LimitReader(file, simlimit.FileSize+1))
}
