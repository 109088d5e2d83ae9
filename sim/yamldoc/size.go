package yamldoc

import (
	"bytes"
	"regexp"
)

var errTooManyValues = errorAt(0, "more than the limit of about a million keys and values; split the file")

var opensBlockText = regexp.MustCompile(`: [|>][-+]?\s*$`)

// halfValues is what each mark may add to the parser's memory. A colon or comma can stand for a key and its value.
var halfValues = [256]int{':': 4, ',': 4, '?': 4, '[': 2, ']': 2, '{': 2, '}': 2, '&': 2, '*': 2, '!': 2, '"': 1, '\'': 1}

// estimateValues goes by YAML's punctuation, since the parser cannot be stopped by
// count. It skips text under a "|" or ">", where Kubernetes objects carry whole files.
func estimateValues(text []byte) int {
	halves, blockIndent := 0, -1
	for line := range bytes.Lines(text) {
		content := bytes.TrimLeft(line, " ")
		if blockIndent >= 0 && (len(line)-len(content) > blockIndent || len(bytes.TrimSpace(content)) == 0) {
			continue
		}
		for i, c := range content {
			halves += halfValues[c]
			if c == '-' && i+1 < len(content) && content[i+1] <= ' ' {
				halves += 2
			}
		}
		if blockIndent = -1; bytes.ContainsAny(content, "|>") && opensBlockText.Match(content) {
			blockIndent = len(line) - len(bytes.TrimLeft(line, " -"))
		}
	}
	return halves / 2
}
