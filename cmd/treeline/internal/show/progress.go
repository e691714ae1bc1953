package show

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progressDelay keeps a quick job from flashing a bar.
const progressDelay = 500 * time.Millisecond

// A Progress is a bar of bytes that appears only on a terminal, and only once
// its job has proved long.
type Progress struct {
	w     io.Writer // nil if it is no terminal
	label string
	start time.Time
	bar   *progressbar.ProgressBar
}

// NewProgress starts a bar on w.
func NewProgress(w io.Writer, label string) *Progress {
	if !IsTerminal(w) {
		w = nil
	}
	return &Progress{w: w, label: label, start: time.Now()}
}

// Set shows how much is done. A total of 0 is unknown.
func (p *Progress) Set(done, total int64) {
	if p.w == nil {
		return
	}
	if p.bar == nil {
		if total == 0 {
			total = -1
		}
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p), progressbar.OptionSetDescription(p.label),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	_ = p.bar.Set64(done) // a bar that cannot be drawn is no reason to stop
}

// Write hides the bar at first. It runs meanwhile, so its rate is true when it appears.
func (p *Progress) Write(text []byte) (int, error) {
	if time.Since(p.start) < progressDelay {
		return len(text), nil
	}
	return p.w.Write(text)
}

// Clear takes the bar off the screen. The next Set draws it again.
func (p *Progress) Clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// A ShareBar is a Progress whose job is not measured in bytes.
type ShareBar struct{ *Progress }

// NewShareBar starts such a bar on w.
func NewShareBar(w io.Writer, label string) ShareBar { return ShareBar{NewProgress(w, label)} }

// Set shows the share that is done.
func (b ShareBar) Set(share float64) {
	const steps = 1000
	if b.w != nil && b.bar == nil && time.Since(b.start) >= progressDelay {
		b.bar = progressbar.NewOptions(steps, progressbar.OptionSetWriter(b.w), progressbar.OptionSetDescription(b.label),
			progressbar.OptionSetWidth(20), progressbar.OptionThrottle(100*time.Millisecond))
	}
	b.Progress.Set(int64(share*steps), steps)
}
