package cmdline

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/page"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// HTMLFile is the value of --html. It is checked when set, so that no long run is lost to a wrong name.
type HTMLFile string

// Set refuses a name that cannot be written, or that would replace a file of another kind.
func (f *HTMLFile) Set(name string) error {
	existing, err := os.Stat(name)
	exists := err == nil
	folder, err := os.Stat(filepath.Dir(name))
	isHTML := slices.Contains([]string{".html", ".htm"}, strings.ToLower(filepath.Ext(name)))
	switch {
	case name == "" || strings.HasPrefix(name, "-"):
		return errors.New("it needs the name of a file, such as report.html")
	case err != nil || !folder.IsDir():
		return errors.New("its folder does not exist")
	case exists && existing.IsDir():
		return errors.New("it is a folder; name a file, such as report.html")
	// In "ebb sim --html outage.yaml" the name was forgotten, and the scenario must survive that.
	case exists && existing.Mode().IsRegular() && existing.Size() > 0 && !isHTML:
		return errors.New("the report would replace this file; give a name that ends in .html")
	}
	*f = HTMLFile(name)
	return nil
}

func (f *HTMLFile) String() string { return string(*f) }

// Type stands for the value in the help.
func (f *HTMLFile) Type() string { return "FILE" }

// Write writes the report's page. It does nothing if no file was named.
func (f *HTMLFile) Write(r *report.Report, inputs []page.Input, check page.Check, version string) error {
	if *f == "" {
		return nil
	}
	var html bytes.Buffer
	err := page.WriteHTML(&html, r, inputs, check, version)
	if err == nil {
		err = os.WriteFile(string(*f), html.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	return nil
}
