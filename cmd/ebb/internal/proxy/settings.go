package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/policytext"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// maxFile is far above any real file of settings.
const maxFile = 64 << 10

// settingNames are both the flags and the keys of the file.
var settingNames = []string{"gate", "policy"}

// settings are what a reload can change.
type settings struct {
	gateSetting gateSetting
	policy      ebb.Policy
}

// gateSetting is a gate's settings, or that there is to be no gate.
type gateSetting struct {
	ebb.GateSettings
	off bool
}

func (g gateSetting) String() string {
	if g.off {
		return "off"
	}
	return g.GateSettings.String()
}

// set reads the text of one of the settingNames.
func (s *settings) set(name, text string) (err error) {
	// An empty text is more often a variable that was not set than a wish for the default.
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty; the gate may be on or off, and the policy default or none")
	}
	if name == "policy" {
		s.policy, err = ebb.ParsePolicy(text)
		if err != nil {
			return policytext.Problem(err)
		}
		return nil
	}
	s.gateSetting = gateSetting{off: strings.EqualFold(strings.TrimSpace(text), "off")}
	if s.gateSetting.off {
		return nil
	}
	s.gateSetting.GateSettings, err = ebb.ParseGateSettings(text)
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "gate: "))
	}
	return nil
}

// settingsSource is where the settings come from. Each comes from its flag or from the file, and never from both.
type settingsSource struct {
	flags map[string]string // the text of those that were given
	file  string            // or ""
}

// load reads the settings afresh.
func (from settingsSource) load() (settings, error) {
	var s settings
	_ = s.set("policy", "none") // It is a preset.
	for _, name := range settingNames {
		if text, given := from.flags[name]; given {
			if err := s.set(name, text); err != nil {
				return settings{}, fmt.Errorf("--%s: %w", name, err)
			}
		}
	}
	if from.file == "" {
		return s, nil
	}
	entries, err := readEntries(from.file)
	if err != nil {
		return settings{}, err
	}
	seen := map[string]bool{}
	for _, entry := range entries {
		name := strings.ToLower(entry.Key)
		_, isFlag := from.flags[name]
		switch {
		case !slices.Contains(settingNames, name):
			err = suggest.Unknown("key", entry.Key, settingNames)
		case seen[name]:
			err = fmt.Errorf("%s is set twice", name)
		case isFlag:
			err = fmt.Errorf("%s is also set by --%[1]s; keep one of them", name)
		case entry.Value.Kind == yamldoc.Map, entry.Value.Kind == yamldoc.List:
			err = fmt.Errorf("%s must be text, as --%[1]s takes it: key=value, with spaces between", name)
		default:
			err = s.set(name, entry.Value.Text)
			if err != nil {
				err = fmt.Errorf("%s: %w", name, err)
			}
		}
		if err != nil {
			return settings{}, fmt.Errorf("%s:%d: %w", from.file, entry.Line, err)
		}
		seen[name] = true
	}
	return s, nil
}

// readEntries returns the keys of a YAML file, with their values.
// It refuses an empty file, which may be one that is being written.
func readEntries(name string) ([]yamldoc.Field, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFile {
		return nil, fmt.Errorf("%s: the file is larger than %d KiB", name, maxFile>>10)
	}

	documents, err := yamldoc.Parse(data)
	if err := cmp.Or(yamldoc.CheckSpaces(data), err); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var entries []yamldoc.Field
	errForm := fmt.Errorf(`%s: the file must have a line such as "gate: max=50" or "policy: attempts=3"`, name)
	for _, document := range documents {
		if document.Kind != yamldoc.Map {
			return nil, errForm
		}
		entries = append(entries, document.Fields...)
	}
	if len(entries) == 0 {
		return nil, errForm
	}
	return entries, nil
}
