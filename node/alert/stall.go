package alert

import (
	"sync"
	"time"
)

// A stallDetector notices that the process has stood still for long enough to be passed
// over. Another site may then have sent in its place, so what the evaluators remember is
// void: they would fire again what that site has resolved. They start anew from the
// ledger, once gossip has had time to bring it up to date.
type stallDetector struct {
	mu      sync.Mutex
	running time.Time // when the process was last seen to run
	resumed time.Time
}

// lastEnded returns when the last stall ended. A stall is a long gap between two calls,
// so one must come at each pingInterval.
func (d *stallDetector) lastEnded() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if !d.running.IsZero() && now.Sub(d.running) > refuteTime {
		d.resumed = now
	}
	d.running = now
	return d.resumed
}
