// Package examples holds the scenario files that are built into the ebb command.
package examples

import (
	"embed"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// Schema is the JSON Schema of a scenario file, for editors.
//
//go:embed scenario.schema.json
var Schema []byte

// Names lists the examples in alphabetical order.
func Names() []string {
	entries, _ := files.ReadDir(".") // an embedded folder cannot fail
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	return names
}

// Read returns the file of the named example.
func Read(name string) ([]byte, bool) {
	data, err := files.ReadFile(name + ".yaml")
	return data, err == nil
}
