// Package export writes a policy as another tool's configuration, and says what that tool cannot express.
//
// Each tool has a writer. It reads the policy that is wanted, returns the configuration, and fills in a second policy,
// the kept one, with what that configuration will really do. [Write] then compares the two key by key, so that no
// difference goes unreported, and gives each the reason that the writer left for it. A method whose name starts with
// keep sets a part of the kept policy. To add a tool, write such a function and list it in writers.
package export

import (
	"maps"
	"slices"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/policytext"
	"github.com/ebbretry/ebb/internal/suggest"
)

// Config is a policy in another tool's terms.
type Config struct {
	Text    string
	Changes []Change
	Notes   []string // what else differs, or is left for the user to do
}

// A Change is a setting that the tool cannot express.
type Change struct {
	Key      string
	From, To string // "" where the key does not apply
	Why      string
}

// writers has each tool by the name that --as takes.
var writers = map[string]struct {
	title string
	write func(*translation) string
}{
	"istio":        {"Istio", writeIstio},
	"envoy":        {"Envoy", writeEnvoy},
	"gateway-api":  {"the Gateway API", writeGateway},
	"grpc":         {"gRPC", writeGRPC},
	"resilience4j": {"resilience4j", writeResilience4j},
	"urllib3":      {"urllib3", writeURLLib3},
	"tenacity":     {"tenacity", writeTenacity},
}

// Tools lists the names that Write takes.
func Tools() []string { return slices.Sorted(maps.Keys(writers)) }

// Write returns the configuration with which a tool comes closest to the policy.
func Write(tool string, policy ebb.Policy) (*Config, error) {
	writer, known := writers[strings.ToLower(tool)]
	if !known {
		return nil, suggest.Unknown("tool", tool, Tools())
	}
	wanted, err := policytext.Resolve(policy)
	if err != nil {
		return nil, err
	}
	want, err := ebb.ParsePolicy(wanted)
	if err != nil {
		return nil, err
	}
	t := &translation{want: want, kept: ebb.Policy{Budget: ebb.NoBudget}, why: map[string]string{}}
	text := writer.write(t)
	kept, err := policytext.Resolve(t.kept)
	if err != nil {
		return nil, err
	}
	return &Config{Text: text, Changes: t.changes(wanted, kept, writer.title), Notes: t.notes}, nil
}
