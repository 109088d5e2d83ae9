package process

import (
	"bytes"
	"io"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func socketPair() (r, w *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	return os.NewFile(uintptr(fds[0]), "r"), os.NewFile(uintptr(fds[1]), "w"), err
}

func TestUnreadInputIsLeftInTheStream(t *testing.T) {
	data := randomBytes(2 * spoolMemory)
	for kind, open := range map[string]func() (r, w *os.File, err error){"pipe": os.Pipe, "socket": socketPair} {
		for _, counts := range [][]int{{0}, {1}, {4095, 4097, 3}, {chunkSize, chunkSize + 1}, {spoolMemory + 5, 9, spoolMemory + 6}, {len(data) + 1, len(data) + 1}} {
			r, w, err := open()
			if err != nil {
				t.Fatal(err)
			}
			go send(w, data)
			readInAttempts(t, newInput(r, int64(len(data))), data, counts...)
			rest, err := io.ReadAll(r)
			r.Close()
			if want := data[min(slices.Max(counts), len(data)):]; err != nil || !bytes.Equal(rest, want) {
				t.Errorf("%s, after reads of %v: %d bytes are left, want %d: %v", kind, counts, len(rest), len(want), err)
			}
		}
	}
}
