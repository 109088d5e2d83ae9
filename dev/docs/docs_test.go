// Package docs_test keeps the manual true: it runs its commands, and checks its Go, output and links.
package docs_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/built"
)

const root = "../.."

func TestMain(m *testing.M) {
	defer built.OnPath()()
	m.Run()
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func eachPage(t *testing.T, check func(t *testing.T, path, text string)) {
	top, _ := filepath.Glob(root + "/*.md")
	pages, _ := filepath.Glob(root + "/docs/*.md")
	if len(pages) == 0 {
		t.Fatal("no pages")
	}
	for _, path := range append(top, pages...) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			check(t, path, read(t, path))
		})
	}
}

func blocks(text, language string) []string {
	var found []string
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func shell(t *testing.T, dir, command string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

// folderFor holds only the page's YAML blocks that start with their file's name, and the sample traces.
func folderFor(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "traces.json.gz"), []byte(read(t, root+"/docs/traces.json.gz")), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, block := range blocks(text, "yaml") {
		if name := regexp.MustCompile(`^# (\w+\.yaml)\n`).FindStringSubmatch(block); name != nil {
			if err := os.WriteFile(filepath.Join(dir, name[1]), []byte(block), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	return dir
}

// A page's commands run in order, in one folder. Those in console blocks
// need the reader's own files, a browser or minutes, so only their flags are checked.
func TestCommandsRun(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) {
		dir := folderFor(t, text)
		text = strings.ReplaceAll(text, "\\\n", " ")
		for line := range strings.Lines(strings.Join(blocks(text, "sh"), "")) {
			if strings.HasPrefix(line, "ebb ") {
				shell(t, dir, line)
			}
		}
		for line := range strings.Lines(strings.Join(blocks(text, "console"), "")) {
			if command, ok := strings.CutPrefix(line, "$ ebb "); ok {
				checkFlags(t, command)
			}
		}
	})
}

// checkFlags relies on --help being seen only after the flags before it have been parsed.
func checkFlags(t *testing.T, command string) {
	t.Helper()
	own := regexp.MustCompile(` -- | [|<>#] | &&`).Split(strings.TrimSpace(command), 2)[0]
	shell(t, t.TempDir(), "ebb "+own+" --help")
}

func TestScenariosRun(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) {
		for _, block := range blocks(text, "yaml") {
			isKnownFile := strings.Contains(block, "\ncalls:") // a scenario has no calls at its top
			if strings.Contains(block, "\nclients:") && !isKnownFile {
				shell(t, t.TempDir(), fmt.Sprintf("ebb sim - --runs 1 <<'END'\n%sEND", block))
			}
		}
	})
}

// Output is marked with its command, and may leave lines out.
func TestOutputIsReal(t *testing.T) {
	shown := regexp.MustCompile("(?s)<!-- output of: (.*?) -->\n```text\n(.*?)```")
	eachPage(t, func(t *testing.T, _, text string) {
		for _, match := range shown.FindAllStringSubmatch(text, -1) {
			got := shell(t, folderFor(t, text), match[1])
			for line := range strings.Lines(match[2]) {
				if !strings.Contains(got, line) {
					t.Errorf("%s does not print %q", match[1], line)
				}
			}
		}
	})
}

func unindented(source string) string {
	lines := []string{""}
	for line := range strings.Lines(source) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

func TestGoComesFromExamples(t *testing.T) {
	var examples string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), "example") && strings.HasSuffix(path, "_test.go") {
			examples += unindented(read(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	eachPage(t, func(t *testing.T, _, text string) {
		for _, block := range blocks(text, "go") {
			if !strings.Contains(examples, unindented(block)) {
				t.Errorf("this is in no Example, so nothing runs it:\n%s", block)
			}
		}
	})
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	eachPage(t, func(t *testing.T, path, text string) {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
			} else if match[2] != "" && !slices.Contains(anchors(read(t, target)), match[2]) {
				t.Errorf("%s has no heading for #%s", target, match[2])
			}
		}
		if name := "docs/" + filepath.Base(path); strings.HasSuffix(filepath.ToSlash(path), name) && !strings.Contains(read(t, root+"/README.md"), name) {
			t.Error("the README does not list this page")
		}
	})
}

func anchors(text string) []string {
	var found []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
		plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		found = append(found, strings.ReplaceAll(plain, " ", "-"))
	}
	return found
}

func TestEveryHelpEndsWithExamples(t *testing.T) {
	_, list, _ := strings.Cut(shell(t, "", "ebb --help"), "Commands:\n")
	list, _, _ = strings.Cut(list, "\n\n")
	commands := []string{""}
	for line := range strings.Lines(list) {
		if strings.HasPrefix(line, "    ") { // not a group's title
			commands = append(commands, strings.Fields(line)[0])
		}
	}
	if len(commands) < 10 {
		t.Fatalf("found only %q", commands)
	}
	for _, command := range commands {
		_, examples, found := strings.Cut(shell(t, "", "ebb "+command+" --help"), "\nExamples:\n")
		if !found || regexp.MustCompile(`(?m)^\S`).MatchString(examples) {
			t.Errorf("the help of %q does not end with examples", command)
		}
		for line := range strings.Lines(examples) {
			if example, ok := strings.CutPrefix(line, "  ebb "); ok {
				checkFlags(t, example)
			}
		}
	}
}
