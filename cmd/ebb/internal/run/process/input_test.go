package process

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/iotest"
)

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// send writes data in pieces of uneven size, and then closes w.
func send(w io.WriteCloser, data []byte) {
	defer w.Close()
	for random := rand.New(rand.NewPCG(1, 2)); len(data) > 0; {
		n, err := w.Write(data[:min(len(data), 1+random.IntN(1<<random.IntN(18)))])
		if err != nil {
			return
		}
		data = data[n:]
	}
}

// readInAttempts has one attempt read each count of bytes, and checks what it gets.
func readInAttempts(t *testing.T, in input, data []byte, counts ...int) {
	t.Helper()
	defer in.close()
	for _, count := range counts {
		stdin, err := in.open(false)
		if err != nil {
			t.Fatal(err)
		}
		end := in.supply(func(err error) { t.Error(err) })
		got, err := io.ReadAll(io.LimitReader(stdin, int64(count)))
		end()
		if err != nil || !bytes.Equal(got, data[:min(count, len(data))]) {
			t.Fatalf("an attempt that asked for %d bytes got %d, or the wrong ones: %v", count, len(got), err)
		}
	}
}

func TestReadAheadReplays(t *testing.T) {
	data := randomBytes(2 * spoolMemory)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	go send(w, data)
	readInAttempts(t, &pipedInput{source: &readAhead{stream: r}, taken: spool{limit: math.MaxInt64}}, data, 0, 1, 100_000, 7, spoolMemory+1, len(data)+1, len(data)+1)
}

func TestBrokenInputIsAFailure(t *testing.T) {
	broken := errors.New("broken")
	in := &pipedInput{source: &readAhead{stream: io.MultiReader(strings.NewReader("part"), iotest.ErrReader(broken))}}
	failed := make(chan error, 1)
	if _, err := in.open(false); err != nil {
		t.Fatal(err)
	}
	end := in.supply(func(err error) { failed <- err })
	defer end()
	if err := <-failed; !errors.Is(err, broken) {
		t.Errorf("got %v, want the stream's error", err)
	}
}
