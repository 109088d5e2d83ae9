package reader

import (
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
)

// A Setting is one of a draft's values, and who chose it. The zero Setting is one that the tool does not have.
type Setting[T any] struct {
	Value  T
	Origin audit.Origin
}

// Stated returns a setting that the file chose.
func Stated[T any](value T) Setting[T] { return Setting[T]{value, audit.Stated} }

// Default returns a setting that the tool chose, because the file does not say.
func Default[T any](value T) Setting[T] { return Setting[T]{value, audit.Default} }

// Assumed returns a setting that ebb chose, because neither the file nor the tool says.
func Assumed[T any](value T) Setting[T] { return Setting[T]{value, audit.Assumed} }

// Off is a time that does not apply: no timeout, no cap or no wait.
const Off time.Duration = 0

// Override takes the file's value if ok is true, as in d.Timeout.Override(route.Get("timeout").Duration(0)).
func (s *Setting[T]) Override(value T, ok bool) {
	if ok {
		*s = Stated(value)
	}
}

// Exists reports whether anyone chose a value.
func (s Setting[T]) Exists() bool { return s.Origin != "" }
