package run

import (
	"fmt"
	"os"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
	"github.com/ebbretry/ebb/internal/units"
)

// startCountdown shows the seconds left, on a line of its own that is erased afterwards.
func (l *retryLog) startCountdown(wait time.Duration) {
	if wait < time.Second || os.Getenv("TERM") == "dumb" || !process.InForeground(os.Stderr) {
		return
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		countDown(time.Now().Add(wait), stop, func(text string) {
			if process.InForeground(os.Stderr) { // not over the prompt, after Ctrl-Z and bg
				l.runner.Print(text)
			}
		})
	}()
	l.endCountdown = func() {
		close(stop)
		<-stopped
		l.endCountdown = func() {}
	}
}

// countDown writes the time that is left once a second, until then or until it is stopped. It erases its line with
// spaces, which every terminal and console understands.
func countDown(until time.Time, stop <-chan struct{}, write func(string)) {
	const width = 30
	defer write(fmt.Sprintf("\r%*s\r", width, ""))
	for left := time.Until(until); left > 0; left = time.Until(until) {
		whole := (left - 1).Truncate(time.Second)
		write(fmt.Sprintf("\r%-*s", width, "next attempt in "+units.FormatDuration(whole+time.Second)))
		select {
		case <-stop:
			return
		case <-time.After(left - whole):
		}
	}
}
