package audit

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

	"github.com/ebbretry/ebb/sim/yamldoc"
)

const (
	stdinName    = "(standard input)"
	knownFormats = "a gRPC service config, Envoy routes or clusters, an Istio VirtualService or DestinationRule, " +
		"a Gateway API HTTPRoute, or resilience4j.retry in Spring YAML"
)

// Check reads files, folders and, for "-", stdin. A path that cannot be read, or
// holds nothing known, is an error. Unrelated files inside a folder are not.
func Check(paths []string, stdin io.Reader) (*Result, error) {
	c := newChecker()
	for _, path := range paths {
		if err := c.path(path, stdin); err != nil {
			var pathErr *fs.PathError
			if errors.As(err, &pathErr) {
				err = fmt.Errorf("%s: %w", pathErr.Path, pathErr.Err)
			}
			return nil, err
		}
	}
	return c.finish(), nil
}

func (c *checker) path(path string, stdin io.Reader) error {
	if path == "-" {
		return c.named(stdinName, stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return c.folder(path)
	}
	return c.named(filepath.Clean(path), file)
}

func (c *checker) named(name string, from io.Reader) error {
	if c.known[identity(name)] {
		return nil
	}
	data, err := yamldoc.ReadAll(from)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return fmt.Errorf("%s is empty", name)
	}
	switch known, err := c.file(name, data); {
	case err != nil && isTemplate(data):
		return fmt.Errorf("%s: %w\n%s", name, err, renderFirst)
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	case !known:
		return fmt.Errorf("%s holds no retry configuration that ebb knows; it reads %s", name, knownFormats)
	}
	return nil
}

func (c *checker) folder(root string) error {
	// The separator makes the walk enter a root that is a link.
	return filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			c.unreadable(path, nil, err)
		case entry.IsDir():
			if filepath.Clean(path) != filepath.Clean(root) && slices.Contains(skippedFolders, entry.Name()) {
				return filepath.SkipDir
			}
		case !hasConfigExtension(path) || !c.inFolder(path):
			c.result.PassedOver++
		}
		return nil
	})
}

var skippedFolders = []string{".git", ".hg", ".svn", "node_modules"}

// inFolder reads a file that the user did not name, and reports whether it holds anything known.
func (c *checker) inFolder(path string) bool {
	if known, seen := c.known[identity(path)]; seen {
		return known
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	data, err := readFile(path)
	if err == nil && !mentionsKnownFormat(data) {
		return false
	}
	known := false
	if err == nil {
		known, err = c.file(path, data)
	}
	if err != nil {
		c.unreadable(path, data, err)
	}
	return known
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return yamldoc.ReadAll(file)
}

const renderFirst = "If this is a template, check what it renders: `helm template . | ebb check -`."

// unreadable reports a file that may hold policies, so that it is not taken for a clean one.
func (c *checker) unreadable(path string, data []byte, err error) {
	f := Finding{Place{path, 1}, ruleUnread, Warning, "", "Correct the file, so that it can be checked."}
	var syntax *yamldoc.Error
	if errors.As(err, &syntax) {
		f.Line, f.Reason = max(1, syntax.Line), fmt.Sprintf("The file was not checked: %s.", syntax.Message)
	} else {
		f.Reason, f.Fix = fmt.Sprintf("It was not checked: %v.", err), "Make it readable."
	}
	if isTemplate(data) {
		f.Severity, f.Fix = Info, renderFirst
	}
	c.add(f)
}

func isTemplate(data []byte) bool { return bytes.Contains(data, []byte("{{")) }

func hasConfigExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// mentionsKnownFormat saves parsing a repository's lock files and data, and
// complaining of those that are not valid.
func mentionsKnownFormat(data []byte) bool {
	// This is fold in one pass, since the file may be large. Without its zeros, UTF-16 is near enough.
	text := make([]byte, 0, len(data))
	for _, c := range data {
		if c != '-' && c != '_' && c != 0 {
			text = append(text, c|('a'-'A'))
		}
	}
	return slices.ContainsFunc([]string{
		"methodconfig", "virtualhosts", "retrypolicy", "circuitbreakers", "virtualservice", "destinationrule",
		"httproute", "backendtrafficpolicy", "serviceprofile", "meshretry", "resilience4j",
	}, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

// identity is the same for every path to one file, so that it is read once.
func identity(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}
