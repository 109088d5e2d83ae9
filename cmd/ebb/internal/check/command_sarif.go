//go:build !js

package check

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// sarif is an object of SARIF 2.1.0, the format in which code review tools take findings.
type sarif = map[string]any

// ruleSafeLoad is for a policy that fails --require.
const ruleSafeLoad = "safe-load"

func sarifOf(r *Result, shortfalls []Shortfall, version string) sarif {
	meanings := maps.Clone(Rules)
	meanings[ruleSafeLoad] = "A policy is not shown to have the required safe load."
	var rules []sarif
	for _, rule := range slices.Sorted(maps.Keys(meanings)) {
		rules = append(rules, sarif{"id": rule, "shortDescription": sarif{"text": meanings[rule]}})
	}
	findings := slices.Concat(r.Findings, r.Accepted)
	for _, s := range shortfalls {
		findings = append(findings, Finding{Place: s.Place, Rule: ruleSafeLoad, Severity: Error, Reason: s.Message + ".", About: s.Message})
	}
	results := []sarif{}
	for _, f := range findings {
		results = append(results, sarifResult(f))
	}
	return sarif{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0",
		"runs": []sarif{{"tool": sarif{"driver": sarif{"name": "ebb", "version": version, "rules": rules}}, "results": results}},
	}
}

// sarifText escapes what SARIF would take for a link or a placeholder.
var sarifText = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")

func sarifResult(f Finding) sarif {
	message := strings.TrimSpace(f.Reason + " " + f.Fix)
	if f.Paste != "" {
		message += " " + pasteCaption(f) + "\n" + f.Paste
	}
	result := sarif{
		"ruleId":  f.Rule,
		"level":   map[Severity]string{Info: "note", Warning: "warning", Error: "error"}[f.Severity],
		"message": sarif{"text": sarifText.Replace(message)},
		"locations": []sarif{{"physicalLocation": sarif{
			"artifactLocation": sarif{"uri": fileURI(f.File)},
			"region":           sarif{"startLine": max(1, f.Line)},
		}}},
		"partialFingerprints": sarif{"ebbFinding/v1": fmt.Sprintf("%.12x", sha256.Sum256([]byte(f.Rule+"\n"+f.About)))},
	}
	if f.Acceptance != "" {
		kind := map[bool]string{false: "inSource", true: "external"}[f.Acceptance == AcceptedByBaseline]
		result["suppressions"] = []sarif{{"kind": kind, "justification": f.Acceptance}}
	}
	return result
}

func fileURI(path string) string {
	uri := url.URL{Path: filepath.ToSlash(path)}
	if filepath.IsAbs(path) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	return uri.String()
}
