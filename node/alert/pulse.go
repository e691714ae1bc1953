package alert

import (
	"sync"
	"time"
)

// A pulse notices that the process has stood still for long enough to be passed over.
// Another site may then have sent in its place, so what the watches remember is void:
// they would fire again what that site has resolved. They start anew from the ledger,
// once gossip has had time to bring it up to date.
type pulse struct {
	mu            sync.Mutex
	last, resumed time.Time
}

// beat returns when the last standstill ended. Something calls it at each callInterval.
func (p *pulse) beat() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if !p.last.IsZero() && now.Sub(p.last) > doubtTime {
		p.resumed = now
	}
	p.last = now
	return p.resumed
}

// stale reports whether the watch is from before a standstill. It must then neither post nor save.
func (w *watch) stale() bool { return w.sender.pulse.beat().After(w.born) }
