package format_test

import (
	"regexp"
	"testing"
)

var settingValue = regexp.MustCompile(`: ("[^"]*"|[\w.]+)`)

// Every value of every case is replaced in turn by one at an extreme, or of the wrong kind.
func TestOddValuesGiveValidPolicies(t *testing.T) {
	odd := []string{"0", "-1", "1e-300", "1e300", "99999999999", "0s", "0.000000001s", "9999999999999s", "99999h", "null", "[{}]"}
	for i, tt := range allCases() {
		for j, at := range settingValue.FindAllStringSubmatchIndex(tt.text, -1) {
			// The cases of a format are much alike, so each place takes a share of the values.
			for k := (i + j) % 5; k < len(odd); k += 5 {
				checkValid(t, tt.text[:at[2]]+odd[k]+tt.text[at[3]:])
			}
		}
	}
}
