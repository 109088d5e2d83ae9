// Package command_test runs the built command with real programs, and measures ebb run beside Debian's retry.
package command_test

import (
	"testing"

	"github.com/ebbretry/ebb/dev/internal/built"
)

func TestMain(m *testing.M) {
	defer built.OnPath()()
	m.Run()
}
