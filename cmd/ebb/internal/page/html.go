//go:build !js

package page

import (
	"crypto/sha256"
	_ "embed" // for the template
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"path"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

//go:embed report.html
var reportHTML string

// Input is a file that a report was made from.
type Input struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Check is the conditions of --require, and how the report fell short of them.
type Check struct {
	Required []string
	Unmet    []string
}

// WriteHTML writes the report as one page that loads nothing else.
func WriteHTML(w io.Writer, r *report.Report, inputs []Input, check Check, version string) error {
	view, err := NewView(r)
	if err != nil {
		return err
	}
	var plain strings.Builder
	if err := r.WriteText(&plain, report.Terminal{Width: 100}); err != nil {
		return err
	}
	imports, err := importMap()
	if err != nil {
		return err
	}
	const start = `import "ebb/report.js";`
	const uPlotFolder = "web/third_party/uplot/"
	uPlot := fmt.Sprintf("/*\n%s*/\n%s", embedded(uPlotFolder+"LICENSE"), embedded(uPlotFolder+"uPlot.iife.min.js"))
	styles := embedded(uPlotFolder+"uPlot.min.css") + embedded("web/theme.css") + embedded("web/report.css")
	// The three scripts are ebb's own text, which must reach the browser exactly as it was hashed.
	scripts := fmt.Sprintf(`<script>%s</script><script type="importmap">%s</script><script type="module">%s</script>`,
		uPlot, imports, start)
	contentPolicy := fmt.Sprintf("default-src 'none'; style-src 'unsafe-inline'; img-src data:; "+
		"script-src data: %s %s %s", hash(uPlot), hash(imports), hash(start))
	return template.Must(template.New("").Parse(reportHTML)).Execute(w, map[string]any{
		"Title":   r.Title,
		"Command": r.Command,
		"Plain":   plain.String(),
		"Version": version,
		"Check":   check,
		"Data":    map[string]any{"view": view, "inputs": orEmpty(inputs)},
		"Policy":  contentPolicy,
		"Icon":    template.URL(dataURL("image/svg+xml", embedded("web/icon.svg"))),
		"Styles":  template.CSS(styles),
		"Scripts": template.HTML(scripts),
	})
}

// importMap holds every module as a data: URL. Such a URL is no base for a relative
// import, so the modules name each other through the map.
func importMap() (string, error) {
	names, err := fs.Glob(Files, "web/*.js")
	if err != nil {
		return "", err
	}
	imports := map[string]string{}
	for _, name := range names {
		source := strings.ReplaceAll(embedded(name), ` from "./`, ` from "ebb/`)
		imports["ebb/"+path.Base(name)] = dataURL("text/javascript", source)
	}
	text, err := json.Marshal(map[string]any{"imports": imports})
	return string(text), err
}

// embedded reads one of Files, with the line ends that a browser would hash.
func embedded(name string) string {
	data, err := Files.ReadFile(name)
	if err != nil {
		panic(err) // the name is a constant
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func dataURL(kind, text string) string {
	return "data:" + kind + ";base64," + base64.StdEncoding.EncodeToString([]byte(text))
}

func hash(script string) string {
	sum := sha256.Sum256([]byte(script))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
