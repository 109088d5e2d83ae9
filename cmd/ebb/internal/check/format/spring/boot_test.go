package spring

import (
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	const bad = -1
	for text, want := range map[string]time.Duration{
		"500": 500 * time.Millisecond, "0": 0, "2S": 2 * time.Second, "10us": 10 * time.Microsecond, "1d": 24 * time.Hour,
		"PT1M0.5S": 60500 * time.Millisecond, "P1DT1H": 25 * time.Hour, "1.5s": bad, "1m30s": bad, "-1": bad, "P": bad, "": bad,
	} {
		got, ok := parseDuration(text)
		if ok != (want != bad) || ok && got != want {
			t.Errorf("%q is %v, %v; want %v", text, got, ok, want)
		}
	}
}
