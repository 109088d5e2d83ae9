package yamldoc

import (
	"bytes"
	"runtime/metrics"
)

var (
	errTooManyValues = errorAt(0, "more than the limit of a million keys and values; split the file")
	errTooMuchMemory = errorAt(0, "a document takes more than the limit of %d MiB to read; split it", MaxMemory>>20)
)

// A meter feeds the YAML parser, and stops once that has allocated too much for one
// document. The parser cannot be stopped by count, and no limit on size would do:
// 1 MiB of "{a,a,a" takes ten times the memory of ten thousand routes in 2 MiB.
type meter struct {
	text     *bytes.Reader
	limit    uint64
	start    uint64 // allocated before this document
	consumed int    // bytes of this document read so far
	exceeded bool
}

// smallDocument is too little text to reach MaxMemory. Such a document is not
// metered, since the count of allocations includes other goroutines'.
const smallDocument = 64 << 10

func (m *meter) nextDocument() { m.consumed, m.start = 0, 0 }

func (m *meter) Read(p []byte) (int, error) {
	if m.consumed > smallDocument {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		allocated := sample[0].Value.Uint64()
		if m.start == 0 {
			m.start = allocated
		}
		m.exceeded = allocated-m.start > m.limit
		if m.exceeded {
			return 0, errTooMuchMemory
		}
	}
	n, err := m.text.Read(p)
	m.consumed += n
	return n, err
}
