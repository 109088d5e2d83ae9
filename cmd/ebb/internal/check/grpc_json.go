package check

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/ebbretry/ebb/internal/lazy"
)

// This file finds the faults of form for which gRPC rejects a whole service config.

func firstNonJSONLine(text []byte) int {
	var syntax *json.SyntaxError
	if !errors.As(json.Unmarshal(text, new(json.RawMessage)), &syntax) {
		return 0
	}
	return 1 + bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n"))
}

func (s source) rejectJSON(line int) {
	s.add(Finding{
		Place: s.at(line), Rule: ruleRejected, Severity: Error, Reason: "This is not valid JSON, so gRPC rejects the whole configuration.",
		Fix: "Write JSON: no comments, no comma before a closing bracket, and double quotes around keys and strings.",
	})
}

var startsLikeJSON = lazy.Regexp(`\A\s*[{/]`)

// rejectAsGRPC reports a file that is too far from JSON to read, if it was meant for a service config.
func (s source) rejectAsGRPC(text []byte) bool {
	if s.notJSON == 0 || isTemplate(text) || !bytes.Contains(text, []byte(`"methodConfig"`)) || !hasExtension(s.baseName(), ".json") && !startsLikeJSON().Match(text) {
		return false
	}
	s.input.known = true
	s.rejectJSON(s.notJSON)
	return true
}

// grpcOtherSettings checks what has nothing to do with retries, since one bad value takes the policy down with it.
func grpcOtherSettings(entry value) {
	if wait := entry.get("waitForReady"); wait.set() && (wait.node.Quoted || wait.text() != "true" && wait.text() != "false") {
		wait.mustBe("true or false")
	}
	entry.get("maxRequestMessageBytes").count(0)
	entry.get("maxResponseMessageBytes").count(0)
}
