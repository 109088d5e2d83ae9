package traefik

import (
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// fromLabels turns a Compose service's labels, a mapping or a list of key=value, into the file that they stand for.
func fromLabels(labels reader.Value) reader.Value {
	if labels.IsList() {
		pairs := &yamldoc.Node{Kind: yamldoc.Map}
		for _, label := range labels.Items() {
			if key, text, ok := strings.Cut(label.Text(), "="); ok && isRetryLabel(key) {
				label.MarkRead()
				pairs.Fields = append(pairs.Fields, reader.TextField(key, text, label.Line))
			}
		}
		labels.Node = pairs
		// The pairs now stand for those labels, so any that turns out not to be read must be found among them.
		labels.Run.Searchable = append(labels.Run.Searchable, labels)
	}
	return labels.ExpandDottedKeys().Get("traefik")
}

// isRetryLabel reports whether a label's key is like traefik.http.middlewares.NAME.retry.attempts.
func isRetryLabel(key string) bool {
	rest, ok := strings.CutPrefix(key, "traefik.http.middlewares.")
	return ok && slices.Contains(strings.Split(rest, "."), "retry")
}
