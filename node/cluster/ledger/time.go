package ledger

import (
	"time"

	"github.com/treeline-net/treeline/api/secret"
)

// A clusterClock dates a node's writes by its peers' time, so that a wrong clock can
// neither win nor lose for it.
//
// Once the node has heard the time from a peer it runs on from there by the monotonic
// clock, which nobody can set. Until then it has only its own clock, and its writes
// are drafts: it remembers how long ago it made each, and dates them again when it
// first hears the time. That is before it tells anyone of them.
type clusterClock struct {
	heard  time.Time // the cluster's time, or zero
	at     time.Time // when that was, by the monotonic clock
	drafts map[string]draft
}

type draft struct {
	at       time.Time // by the monotonic clock
	replaced Entry     // the last version that was no draft
	by       secret.Credential
}

// draftSlack is how far off a draft's date may be and still be left alone.
const draftSlack = time.Second

func (c *clusterClock) note(key string, d draft) {
	if !c.heard.IsZero() {
		return
	}
	if c.drafts == nil {
		c.drafts = map[string]draft{}
	}
	if earlier, found := c.drafts[key]; found {
		d.replaced = earlier.replaced
	}
	c.drafts[key] = d
}

func (l *Ledger) now() time.Time {
	if l.clock.heard.IsZero() {
		return l.owner.Now().Round(0)
	}
	return l.clock.heard.Add(time.Since(l.clock.at))
}

// Time is the date that a write would get now, and whether a peer has agreed on it.
func (l *Ledger) Time() (now time.Time, agreed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.now(), !l.clock.heard.IsZero()
}

// SetTime takes the time on which the node and its peers agree.
func (l *Ledger) SetTime(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	drafts := l.clock.drafts
	l.clock = clusterClock{heard: now.Round(0), at: time.Now()}
	for key, d := range drafts {
		e, found := l.entries[key]
		written := now.Add(d.at.Sub(l.clock.at))
		if !found || written.Sub(time.UnixMicro(int64(e.time()))).Abs() <= draftSlack {
			continue
		}
		// If its token had expired by the true time, it keeps the date that it has.
		if e, err := l.sign(e.stamped(written, d.replaced), d.by); err == nil {
			l.replace(key, e)
			l.unspread = append(l.unspread, e)
		}
	}
}
