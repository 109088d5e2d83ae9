package ebb

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/gate"
	"github.com/ebbretry/ebb/internal/suggest"
)

// GateSettings bounds what a [Gate] finds for itself. The zero value suits most servers.
type GateSettings struct {
	// Min is a concurrency that the gate always allows. Only the requests of limited routes count towards it.
	Min int
	// Max, if set, is a concurrency over all routes that it never passes, with or without overload.
	Max int
	// Queue is the most requests that may wait. Zero means 10,000, and NoQueue none.
	Queue int
	// Wait, if set, is the longest that a request waits. If not, the gate chooses: a few
	// latencies of the handler in overload. While a queue may be a burst, a request waits
	// for as long as its caller does, or for ten seconds if Max is set.
	Wait time.Duration
	// Observe, which is mode=observe as text, makes the gate report what it would do, and hold nothing back.
	Observe bool
}

// NoQueue is a [GateSettings.Queue] with no places: a request runs at once, or is refused.
const NoQueue = gate.NoQueue

var gateKeys = []key[GateSettings]{
	keyOf(counts.orOff(), "min", "10", func(s *GateSettings) *int { return &s.Min }),
	keyOf(counts.orOff(), "max", "500", func(s *GateSettings) *int { return &s.Max }),
	keyOf(counts.zeroIs(NoQueue), "queue", "1000", func(s *GateSettings) *int { return &s.Queue }),
	keyOf(times.with("auto", 0), "wait", "100ms", func(s *GateSettings) *time.Duration { return &s.Wait }),
	{name: "mode", example: "observe", read: readGateMode, write: writeGateMode},
}

func readGateMode(s *GateSettings, value string) error {
	modes := []string{"enforce", "observe"}
	if !slices.Contains(modes, value) {
		return suggest.Unknown("mode", value, modes)
	}
	s.Observe = value == "observe"
	return nil
}

func writeGateMode(s *GateSettings) string {
	if s.Observe {
		return "observe"
	}
	return ""
}

// ParseGateSettings reads key=value words, by the rules of [ParsePolicy]:
//
//	max=500 wait=100ms
//
// The keys are min, max, queue, wait and mode. Empty text, "on" and "default" set none.
func ParseGateSettings(text string) (GateSettings, error) {
	if len(text) > maxPolicyText {
		return GateSettings{}, fmt.Errorf("gate: %w", tooLong(text))
	}
	var s GateSettings
	for _, word := range splitWords(text) {
		if err := s.apply(word); err != nil {
			return GateSettings{}, fmt.Errorf("gate: %w", err)
		}
	}
	if err := s.Validate(); err != nil {
		return GateSettings{}, err
	}
	return s, nil
}

// apply reads one word of the text form.
func (s *GateSettings) apply(word string) error {
	if word == "on" || word == "default" {
		return nil
	}
	name, value, isSetting := strings.Cut(word, "=")
	name, _, _ = strings.Cut(name, ":")
	names := keyNames(gateKeys)
	i := slices.Index(names, name)
	switch {
	case i < 0 && !isSetting:
		return fmt.Errorf("%s is not a setting; write on, or key=value as in max=500", suggest.Quote(word))
	case i < 0:
		return suggest.Unknown("key", name, names)
	case !isSetting:
		return fmt.Errorf("%s needs a value, as in %[1]s=%s", name, gateKeys[i].example)
	}
	if err := gateKeys[i].read(s, value); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// Validate reports the first setting that is out of range.
func (s GateSettings) Validate() error {
	switch {
	case s.Min < 0, s.Max < 0, s.Wait < 0, s.Queue < 0 && s.Queue != NoQueue:
		return errors.New("gate: min, max, queue and wait cannot be negative")
	case s.Min > cmp.Or(s.Max, math.MaxInt):
		return fmt.Errorf("gate: min=%d is above max=%d", s.Min, s.Max)
	}
	return nil
}

// String is the text form, which [ParseGateSettings] reads. With nothing set it is "on".
func (s GateSettings) String() string { return cmp.Or(writeKeys(gateKeys, &s), "on") }

// MarshalText returns the text form, or an error for invalid settings.
func (s GateSettings) MarshalText() ([]byte, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	return []byte(s.String()), nil
}

// UnmarshalText replaces s as [ParseGateSettings] reads text, for JSON, YAML and [flag.TextVar].
// After an error s is unchanged.
func (s *GateSettings) UnmarshalText(text []byte) error {
	parsed, err := ParseGateSettings(string(text))
	if err == nil {
		*s = parsed
	}
	return err
}
