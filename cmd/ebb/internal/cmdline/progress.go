package cmdline

import (
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Progress draws a bar and the time left on standard error, if that is a terminal and the work turns out to be slow.
type Progress struct {
	began time.Time
	mu    sync.Mutex
	bar   *progressbar.ProgressBar
}

// NewProgress starts the clock, and draws nothing yet.
func NewProgress() *Progress { return &Progress{began: time.Now()} }

// Update may be called from any goroutine. The total may change from one call to the next.
func (p *Progress) Update(done, total int) {
	if time.Since(p.began) < 300*time.Millisecond {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar == nil {
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
			progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish(),
		)
	}
	if p.bar.GetMax() != total {
		p.bar.ChangeMax(total)
	}
	_ = p.bar.Set(done) // a bar that cannot be drawn is no reason to stop
}

// Clear removes the bar, once the work is over.
func (p *Progress) Clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
