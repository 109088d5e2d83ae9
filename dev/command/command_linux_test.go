package command_test

import (
	"io"
	"os/exec"
	"syscall"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/need"
)

// eachWrapper runs a benchmark for each way to start command.
func eachWrapper(b *testing.B, command string, measure func(b *testing.B, args []string)) {
	for _, args := range [][]string{{command}, {"retry", "--", command}, {"ebb", "run", "--", command}} {
		name := args[0]
		if len(args) == 1 {
			name = "bare"
		}
		b.Run("impl="+name, func(b *testing.B) {
			need.Program(b, args[0])
			measure(b, args)
		})
	}
}

// detached has no terminal, as in cron or CI, wherever the benchmark is started.
func detached(args []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// BenchmarkRunTrue times a command that does nothing, with its output in a pipe.
// A wrapper's added time is its own less that of impl=bare.
func BenchmarkRunTrue(b *testing.B) {
	eachWrapper(b, "true", func(b *testing.B, args []string) {
		for b.Loop() {
			if _, err := detached(args).Output(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkRunStream sends 2 GiB through cat, from one pipe to another. It needs
// 4 GiB in TMPDIR. Linux counts this process's own memory, a few MB, as a floor
// under peak-MB.
func BenchmarkRunStream(b *testing.B) {
	const size = 2 << 30
	eachWrapper(b, "cat", func(b *testing.B, args []string) {
		if args[0] == "retry" {
			b.Skip("retry keeps both streams in memory")
		}
		b.SetBytes(size)
		var peakKiB int64
		for b.Loop() {
			var received counter
			cmd := detached(args)
			cmd.Stdin, cmd.Stdout = io.LimitReader(zeros{}, size), &received
			if err := cmd.Run(); err != nil || received != size {
				b.Fatalf("received %d bytes: %v", received, err)
			}
			peakKiB = max(peakKiB, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		}
		b.ReportMetric(float64(peakKiB)*1024/1e6, "peak-MB")
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
