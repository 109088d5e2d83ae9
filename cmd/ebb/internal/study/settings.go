package study

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/stability"
)

// Settings is all that a user can choose. The command's flags and the lab's
// requests both fill it, and each study reads the fields that it has options for.
type Settings struct {
	Policies []namedPolicy
	Runs     int // 0 leaves it to the study
	Seed     uint64
	Required []report.Requirement

	Clients, Capacity, Down int
	Tick                    time.Duration
	Stations, Slots         int
	Load                    float64
	Rules                   []stability.Rule
	Sweep, Saturated, Burst bool
	Tunable                 string
	Watch                   time.Duration

	Protocol, PHY         string
	Bitrate               float64
	Payload               int
	Propagation, SlotTime time.Duration
}

const maxRuns = 100_000

// commonOptions follow a study's own.
func (s *Settings) commonOptions(study *Study) []*Option {
	var options []*Option
	if !study.NoPolicy {
		policies := policyList(&s.Policies)
		if study.MaxFiles > 0 {
			policies.parse = parseScenarioPolicy
		}
		options = append(options, &Option{Name: "policy", Usage: "a policy, as TEXT or 'NAME: TEXT'; repeat it to compare", field: policies})
	}
	conditions := &list[report.Requirement]{values: &s.Required, kind: "CONDITION", parse: report.ParseRequirement, format: report.Requirement.String}
	return append(options,
		countOption(&s.Runs, "runs", 1, maxRuns, "independent runs to average (default: chosen to suit the size)"),
		seedOption(&s.Seed, "seed", "the same seed gives the same output"),
		&Option{Name: "require", Usage: "a condition on a figure, such as 'success>=0.99'; exit with 1 if it is not met; repeatable", field: conditions},
	)
}

// Set reads what a user wrote for one of the job's options.
func (j *Job) Set(name, text string) error {
	var names []string
	for _, o := range j.Options {
		if o.Name == name {
			return o.Set(text)
		}
		names = append(names, o.Name)
	}
	return suggest.Unknown("setting", name, names)
}

// given reports whether the user set the option, even if to its default.
func (j *Job) given(name string) bool {
	return slices.ContainsFunc(j.Options, func(o *Option) bool { return o.Name == name && o.given })
}

// without refuses options that would have no effect, and leaves them out of the report's settings.
func (j *Job) without(why string, names ...string) error {
	if i := slices.IndexFunc(names, j.given); i >= 0 {
		return fmt.Errorf("--%s does not apply %s; leave it out", names[i], why)
	}
	j.unused = append(j.unused, names...)
	return nil
}

// command is the command line that repeats the job.
func (j *Job) command() string {
	words := []string{"ebb", j.study.Name}
	for _, file := range j.Files {
		words = append(words, shellQuote(file.Name))
	}
	for _, o := range j.Options {
		switch on, isSwitch := o.field.value().(bool); {
		case o.given && !isSwitch:
			for _, text := range o.field.texts() {
				words = append(words, "--"+o.Name, shellQuote(text))
			}
		case on:
			words = append(words, "--"+o.Name)
		}
	}
	if j.Live {
		words = append(words, "--live")
	}
	return strings.Join(words, " ")
}

var shellSafe = lazy.Regexp(`^[\w./:+-][\w./:=%+-]*$`)

func shellQuote(word string) string {
	if shellSafe().MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// usedSettings lists the options that take one value, as the job used them.
func (j *Job) usedSettings() []report.Setting {
	var settings []report.Setting
	for _, o := range j.Options {
		if value := o.field.value(); value != nil && !slices.Contains(j.unused, o.Name) {
			settings = append(settings, report.Setting{Name: o.Name, Value: value})
		}
	}
	return settings
}
