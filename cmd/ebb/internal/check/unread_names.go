package check

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/ebbretry/ebb/internal/lazy"
)

// This file tells, by names alone, a retry setting from other things. Its lists of
// exceptions only quieten: what is missing from them gives a warning, never a pass.

// mayNameRetries is a quick test of folded text, true wherever retrySetting could find something.
func mayNameRetries(folded []byte) bool {
	return containsAny(folded, "retr", "tries", "attempt", "pertry", "tryduration", "nextupstream", "redispatch", "hedg")
}

// mayName is mayNameRetries for one name or value. Each of those words has tr, pt, tc or dg in it.
func mayName(text string) bool {
	for i := 1; i < len(text); i++ {
		switch string([]byte{text[i-1] | 0x20, text[i] | 0x20}) {
		case "tr", "pt", "tc", "dg":
			return mayNameRetries(foldText([]byte(text)))
		}
	}
	return false
}

var retryWord = lazy.Regexp(`retry|retries|retriable|^tries$|maxtries|attempts$|redispatch|^hedging$|^hedged?$`)

// retryPhrases speak of retries without the word.
var retryPhrases = []string{"pertry", "tryduration", "nextupstream", "maxattempt", "attemptlimit"}

// genericWords end the names of settings, and not of things. "retry-policy" is a group of settings; "retry-worker" is a service.
var genericWords = []string{
	"policy", "policies", "config", "configuration", "options", "settings", "strategy", "budget", "backoff", "params", "spec",
	"on", "mode", "codes", "statuses", "status", "methods", "conditions", "errors", "failure", "exceptions", "upstream", "constraint", "filter",
}

func splitName(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("./:[] ", r) })
}

// wordsOf splits camelCase, kebab-case and snake_case.
func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(respell(name, "-")), func(r rune) bool { return !unicode.IsLetter(r) })
}

// retrySetting returns the part of a dotted name that speaks of retrying requests, or "".
// Only that part may be shown, since the rest could be anything.
func retrySetting(name string, isBlock bool) string {
	if !mayName(name) || isOtherSubject(name, true) {
		return ""
	}
	parts := splitName(name)
	for i, part := range parts {
		words := wordsOf(part)
		isGroup := isBlock || i < len(parts)-1
		if speaksOfRetries(words) && (!isGroup || !strings.Contains(part, "-") || endsGenerically(words)) {
			return strings.TrimLeft(part, "-")
		}
	}
	return ""
}

func speaksOfRetries(words []string) bool {
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
	}
	joined := strings.Join(words, "")
	switch {
	case has("health", "healthcheck", "probe", "liveness", "readiness", "join"), strings.HasSuffix(joined, "retryafter"):
		return false
	case has("login", "password", "auth", "failed", "otp") && !strings.Contains(joined, "retr"): // a person's attempts
		return false
	}
	return slices.ContainsFunc(words, retryWord().MatchString) || containsAny([]byte(joined), retryPhrases...)
}

func endsGenerically(words []string) bool {
	last := words[len(words)-1]
	return retryWord().MatchString(last) || slices.Contains(genericWords, last)
}

var (
	plainValue = lazy.Regexp(`^([-+]?\d|\$|\{\{|<%|(?i:true|false|yes|no|on|off|pt[\d.]+[hms]|unlimited|infinite|forever|always|exponential|enabled)$)`)
	version    = lazy.Regexp(`^\d+\.\d+\.`)
	javaClass  = lazy.Regexp(`^([a-z]\w*\.)+[A-Z][\w.$]*$`)
	wordValue  = lazy.Regexp(`^[\w-]+(, ?[\w-]+)*$`)
)

// isSettingValue tells `retries: 3`, `retry_mode: adaptive` and `retryer: feign.Retryer.Default`
// from `retry: Try again` and `retryTopic: orders`.
func isSettingValue(name, text string) bool {
	words := wordsOf(name)
	return plainValue().MatchString(text) && !version().MatchString(text) || javaClass().MatchString(text) ||
		len(words) > 1 && slices.Contains(genericWords, words[len(words)-1]) && wordValue().MatchString(text)
}

// isOtherSubject reports a name under which retries are not those of requests. Top is true for a name that has none above it.
func isOtherSubject(name string, top bool) bool {
	for i, part := range splitName(name) {
		part = fold(part)
		if top && i == 0 && (part == "logging" || part == "management") || slices.Contains([]string{"health", "restart", "reschedule"}, part) ||
			slices.ContainsFunc(otherSubjects, func(suffix string) bool { return strings.HasSuffix(part, suffix) }) {
			return true
		}
	}
	return false
}

var otherSubjects = []string{"healthcheck", "healthchecks", "healthcheckdefaults", "probe", "probes", "restartpolicy", "reschedulepolicy", "leaderelection", "openapiv3schema"}

// jobKeys mark a job or a step of CI, or a task of Ansible.
var jobKeys = []string{"script", "runsOn", "uses", "steps", "until"}

// isJobGroup reports the apiVersion of a tool that runs jobs or delivers manifests.
func isJobGroup(apiVersion string) bool {
	return containsAny([]byte(apiVersion), "argoproj.io/", "tekton.dev/", "fluxcd.io/", "apiextensions.k8s.io/")
}

var jobFile = lazy.Regexp(`(?i)(^|/)(\.(github|gitlab|circleci|buildkite|travis|drone|woodpecker)[^/]*(/.*)?|` +
	`((azure|bitbucket)-pipelines|jenkinsfile|makefile|cloudbuild|buildspec)[^/]*|(package|pnpm)-lock\.\w+|[^/]*(\.lock(\.\w+)?|\.gradle(\.kts)?|\.versions\.toml)|pom\.xml|package\.json|cargo\.toml|pyproject\.toml)$`)

// isJobFile reports a file of CI or of a build, or a list of dependencies.
func isJobFile(path string) bool { return jobFile().MatchString(filepath.ToSlash(path)) }

func isProse(name string) bool {
	return hasExtension(name, ".md", ".mdx", ".rst", ".adoc", ".html", ".log", ".csv", ".svg", ".map")
}

func isCode(name string) bool {
	return hasExtension(name, ".go", ".java", ".kt", ".scala", ".groovy", ".py", ".rb", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx",
		".cs", ".rs", ".c", ".cc", ".cpp", ".h", ".php", ".swift", ".ex", ".exs", ".lua", ".dart")
}

var otherPeoplesCode = lazy.Regexp(`(^|/)(vendor|site-packages|third_party|tests?|testdata|__tests__)/|[._-](test|spec|min)\.\w+$|(^|/)test_[^/]*$|Tests?\.\w+$`)

// isTestOrLibrary reports code that is a test, or not the project's own.
func isTestOrLibrary(path string) bool { return otherPeoplesCode().MatchString(filepath.ToSlash(path)) }
