package check

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
)

// sarif is an object of SARIF 2.1.0, the format in which code review tools take findings.
type sarif = map[string]any

// ruleSafeLoad is for a policy that fails --require.
const ruleSafeLoad = "safe-load"

var sarifLevels = map[audit.Severity]string{audit.Info: "note", audit.Warning: "warning", audit.Error: "error"}

// sarifLog returns the whole of --sarif: the rules, and a result for each finding and each shortfall.
func sarifLog(r *audit.Result, shortfalls []Shortfall, version string) sarif {
	meanings := audit.Rules()
	meanings[ruleSafeLoad] = "A policy is not shown to have the required safe load."
	var rules []sarif
	for _, rule := range slices.Sorted(maps.Keys(meanings)) {
		rules = append(rules, sarif{"id": rule, "shortDescription": sarif{"text": meanings[rule]}})
	}
	results := []sarif{}
	for _, f := range slices.Concat(r.Findings, r.Accepted) {
		results = append(results, sarifResult(f))
	}
	for _, s := range shortfalls {
		results = append(results, sarifResult(audit.Finding{
			Place: s.Place, Rule: ruleSafeLoad, Severity: audit.Error, Reason: s.Message + ".", About: s.Message,
		}))
	}
	driver := sarif{"name": "ebb", "version": version, "rules": rules}
	return sarif{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs":    []sarif{{"tool": sarif{"driver": driver}, "results": results}},
	}
}

// sarifEscaper escapes what SARIF would take for a link or a placeholder.
var sarifEscaper = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func sarifResult(f audit.Finding) sarif {
	message := strings.TrimSpace(f.Reason + " " + f.Fix)
	if f.Paste != "" {
		message += " " + pasteCaption(f) + "\n" + f.Paste
	}
	// A review tool follows a finding from one commit to the next by its fingerprint.
	fingerprint := fmt.Sprintf("%.12x", sha256.Sum256([]byte(f.Rule+"\n"+f.About)))
	result := sarif{
		"ruleId":  f.Rule,
		"level":   sarifLevels[f.Severity],
		"message": sarif{"text": sarifEscaper.Replace(message)},
		"locations": []sarif{{"physicalLocation": sarif{
			"artifactLocation": sarif{"uri": fileURI(f.File)},
			"region":           sarif{"startLine": max(1, f.Line)},
		}}},
		"partialFingerprints": sarif{"ebbFinding/v1": fingerprint},
	}
	if f.Acceptance != "" {
		kind := "inSource"
		if f.InBaseline {
			kind = "external"
		}
		result["suppressions"] = []sarif{{"kind": kind, "justification": f.Acceptance}}
	}
	return result
}

func fileURI(path string) string {
	uri := url.URL{Path: filepath.ToSlash(path)}
	if filepath.IsAbs(path) {
		uri.Scheme = "file"
		uri.Path = "/" + strings.TrimPrefix(uri.Path, "/") // a path on Windows starts with its drive
	}
	return uri.String()
}
