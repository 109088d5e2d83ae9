// Package scan takes the files that the user names to the readers, and returns what they found.
//
// It walks the paths, and reads each file once. A file that may be configuration is parsed, as YAML or JSON unless a
// format recognises a syntax of its own, and each of its documents is offered to every format. So is each file inside
// a ConfigMap. When all the files have been offered, the readers finish their routes, and package unread searches for
// the retry settings that none of them took. A file that is not parsed is searched as plain text.
//
// The walk takes every text file outside node_modules and version control's folders. A named file that cannot be read,
// or has nothing to do with retries, is an error. A file in a folder that is too large to parse is reported as unread,
// unless it is under 256 MiB and a search finds nothing about retries.
package scan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/accept"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/unread"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// Paths reads files, folders and, for "-", stdin. A path that cannot be read, or a named file that has nothing to do
// with retries, is an error. Unrelated files inside a folder are not.
func Paths(paths []string, stdin io.Reader) (*audit.Result, error) {
	run := reader.NewRun(format.All())
	for _, path := range paths {
		if err := readPath(run, path, stdin); err != nil {
			return nil, withoutSystemCall(err)
		}
	}
	return finish(run)
}

// withoutSystemCall turns "open a.yaml: no such file" into "a.yaml: no such file".
func withoutSystemCall(err error) error {
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
		return fmt.Errorf("%s: %w", pathErr.Path, pathErr.Err)
	}
	return err
}

// finish does what needs all the files, accounts for each of them, and puts the result in order.
func finish(run *reader.Run) (*audit.Result, error) {
	run.FinishReaders()
	for _, doc := range run.Searchable {
		unread.SearchDocument(doc)
	}
	r := run.Result
	for _, f := range run.Files {
		switch {
		case f.Recognised:
			r.Files = append(r.Files, f.Path)
		case f.HasFindings:
		case f.Named && !f.Supporting:
			return nil, fmt.Errorf("%s holds no retry configuration that ebb knows; it reads %s",
				f.Path, format.Titles())
		default:
			r.PassedOverFiles = append(r.PassedOverFiles, f.Path)
		}
	}
	r.PassedOver = len(r.PassedOverFiles)
	// What was not read may set retries for any route.
	if slices.ContainsFunc(r.Findings, func(f audit.Finding) bool { return f.Rule == audit.RuleUnread }) {
		r.RoutesSetElsewhere += r.RoutesWithoutRetries
		r.RoutesWithoutRetries = 0
	}
	r.Sort()
	return r, nil
}

func readPath(run *reader.Run, path string, stdin io.Reader) error {
	if path == "-" {
		return readNamed(run, audit.StdinName, stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return readFolder(run, path)
	}
	return readNamed(run, filepath.Clean(path), file)
}

// readNamed reads a file that the user named. Whatever keeps it from being read is an error.
func readNamed(run *reader.Run, name string, from io.Reader) error {
	s, first := run.Open(name)
	s.File.Named = true
	if !first {
		return nil
	}
	data, err := yamldoc.ReadAll(from)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return fmt.Errorf("%s is empty", name)
	}
	err = readFile(s, data)
	switch {
	case err == nil:
		return nil
	case reader.IsTemplate(data):
		return fmt.Errorf("%s: %w\n%s", name, err, reader.RenderFix)
	}
	return fmt.Errorf("%s: %w", name, err)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readFile decodes a file's bytes, and reads its comments and its content.
func readFile(s reader.Source, data []byte) error {
	text, err := yamldoc.Text(data)
	if err != nil {
		return err
	}
	text = []byte(lineEnds.Replace(string(text)))
	result := s.Run.Result
	result.Comments = append(result.Comments, accept.FindComments(s.Path, text)...)
	return readText(s, text)
}
