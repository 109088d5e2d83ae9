package check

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

const stdinName = "(standard input)"

// Check reads files, folders and, for "-", stdin. A path that cannot be read, or
// has nothing to do with retries, is an error. Unrelated files inside a folder are not.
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
	r := c.finish()
	for _, f := range c.files {
		if f.named && !f.known && !f.context && !f.flagged {
			return nil, fmt.Errorf("%s holds no retry configuration that ebb knows; it reads %s", f.name, Formats())
		}
	}
	return r, nil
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

// open returns the source for a file, and whether this is the first path to it.
func (c *checker) open(name string) (s source, first bool) {
	id := identity(name)
	if first = c.seen[id] == nil; first {
		c.seen[id] = &inputFile{name: name, below: filepath.Base(name)}
		c.files = append(c.files, c.seen[id])
	}
	return source{checker: c, input: c.seen[id], file: name}, first
}

func (c *checker) named(name string, from io.Reader) error {
	s, first := c.open(name)
	if s.input.named = true; !first {
		return nil
	}
	data, err := yamldoc.ReadAll(from)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return fmt.Errorf("%s is empty", name)
	}
	switch err := s.readFile(data); {
	case err != nil && isTemplate(data):
		return fmt.Errorf("%s: %w\n%s", name, err, renderFirst)
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (s source) readFile(data []byte) error {
	text, err := yamldoc.Text(data)
	if err != nil {
		return err
	}
	text = []byte(lineEnds.Replace(string(text)))
	s.collectComments(text)
	return s.read(text)
}

func (c *checker) folder(root string) error {
	// The separator makes the walk enter a root that is a link.
	return filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			s, _ := c.open(filepath.Clean(path))
			s.unreadable(nil, err)
		case !entry.IsDir():
			c.inFolder(root, path)
		case filepath.Clean(path) != filepath.Clean(root) && slices.Contains(skippedFolders, entry.Name()):
			return filepath.SkipDir
		default:
			c.folders[identity(path)] = true
		}
		return nil
	})
}

var skippedFolders = []string{".git", ".hg", ".svn", "node_modules"}

// inFolder reads a file that the user did not name.
func (c *checker) inFolder(root, path string) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		c.linkedFolder(path)
		return
	}
	s, first := c.open(path)
	if !first || err == nil && !info.Mode().IsRegular() || isProse(path) {
		return
	}
	s.input.below, _ = filepath.Rel(root, path)
	var data []byte
	if err == nil {
		data, err = readText(path)
	}
	if err == nil {
		err = s.readFile(data)
	}
	if err != nil {
		s.unreadable(data, err)
	}
}

// linkedFolder reports a link to a folder, unless that is read by another path. Following it could lead anywhere.
func (c *checker) linkedFolder(path string) {
	c.later = append(c.later, func() {
		if !c.folders[identity(path)] && !slices.Contains(skippedFolders, filepath.Base(path)) {
			s, _ := c.open(path)
			s.add(Finding{
				Place: s.at(1), Rule: ruleUnread, Severity: Warning,
				Reason: "This is a link to a folder, which ebb does not follow.", Fix: "Name it as a path of its own.",
			})
		}
	})
}

// readText returns nothing for a binary file, which it tells as git does: by a zero near the start.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 8000))
	if text, _ := yamldoc.Text(head); err != nil || bytes.IndexByte(text, 0) >= 0 && !hasYAMLName(path) {
		return nil, err
	}
	return yamldoc.ReadAll(io.MultiReader(bytes.NewReader(head), file))
}

const renderFirst = "If this is a template, check what it renders: `helm template . | ebb check -`."

// unreadable reports a file that may hold policies, so that it is not taken for a clean one.
func (s source) unreadable(data []byte, err error) {
	f := Finding{Place: s.at(1), Rule: ruleUnread, Severity: Warning, Fix: "Correct the file, so that it can be checked."}
	var syntax *yamldoc.Error
	if errors.As(err, &syntax) {
		f.Line, f.Reason = max(1, syntax.Line), fmt.Sprintf("The file was not checked: %s.", syntax.Message)
	} else {
		f.Reason, f.Fix = fmt.Sprintf("It was not checked: %v.", err), "Make it readable."
	}
	// A template's lines that set retries have warnings of their own.
	if isTemplate(data) && len(data) <= yamldoc.MaxBytes {
		f.Severity, f.Fix = Info, renderFirst
	}
	s.add(f)
}

func isTemplate(data []byte) bool { return bytes.Contains(data, []byte("{{")) }

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(name)))
}

func hasYAMLName(name string) bool { return hasExtension(name, ".yaml", ".yml", ".json") }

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
