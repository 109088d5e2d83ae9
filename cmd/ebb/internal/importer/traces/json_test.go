package traces

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

type endless byte

func (b endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(b)}, len(p))), nil
}

func TestAnEndlessValueIsRefused(t *testing.T) {
	_, err := Read([]string{"-"}, io.MultiReader(strings.NewReader(`[{"name":`), endless(' ')), func(_, _ int64) {})
	if !errors.Is(err, errLongValue) {
		t.Error(err)
	}
}
