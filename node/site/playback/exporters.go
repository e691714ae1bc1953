package playback

import (
	"math"
	"math/bits"
	"time"
)

// timeouts is what records have shown of how long their exporters hold a flow.
type timeouts struct {
	// The longest spans, of inherited records and of the others.
	inherited, others peak
	// keepsStart says that some exporter gives the start of the whole flow. An inherited
	// record then shows the age of its flow, and no timeout.
	keepsStart bool
	thinUntil  int64 // some flow reads too low until then
}

func (t *timeouts) note(span int64, inherited, continues bool) {
	if inherited {
		t.inherited.note(span)
	} else {
		t.others.note(span)
	}
	t.keepsStart = t.keepsStart || continues
}

func (t *timeouts) longest() int64 {
	if t.keepsStart {
		return t.others.most()
	}
	return max(t.inherited.most(), t.others.most())
}

// cut reports whether a record of this span seems to have been cut by the active timeout,
// so that its flow goes on.
func (t *timeouts) cut(span int64) bool { return span >= t.longest()-margin }

// Held is for how long after it is due a record may be played, as far as those so far show.
// One that is lost leaves the seconds short for so long.
func (p *Player) Held() time.Duration {
	span := p.timeouts.longest()
	if span == 0 {
		return 0
	}
	return time.Duration(span + 2*margin) // one for its own lateness
}

// Settled is the time until which seconds lack the records that came before Since, as far
// as those since then show.
func (p *Player) Settled() int64 { return max(p.Since+int64(p.Held()), p.timeouts.thinUntil) }

// A peak is the greatest of some times in this period and the last. A period outlasts any
// timeout, so only what exporters no longer do is forgotten.
type peak struct{ newer, older int64 }

func (k *peak) note(t int64) { k.newer = max(k.newer, t) }
func (k *peak) most() int64  { return max(k.newer, k.older) }

// forget begins a period, if the second that ends at end lies in a new one.
func (p *Player) forget(end int64) {
	if p.played == 0 || end/longest == p.played/longest {
		return
	}
	for _, k := range []*peak{&p.waits, &p.timeouts.inherited, &p.timeouts.others} {
		*k = peak{older: k.newer}
	}
}

// busySeconds is in how many of 64 seconds new flows must come for silence to be a fault.
const busySeconds = 32

// silence tells exporters that have nothing to say yet from those that have stopped.
type silence struct {
	heard, novel bool   // a record came in the open second; one did that no long flow accounts for
	novelty      uint64 // a bit for each of the last seconds that was novel
	busy         bool   // as of the last record
	due          int64  // when a record must have come, or 0 if that is yet to be worked out
	last         int64  // the end of the last second with a record
}

func (s *silence) note(ofLongFlow bool) {
	s.heard = true
	s.novel = s.novel || !ofLongFlow
}

func (s *silence) closeSecond(end int64) {
	s.novelty <<= 1
	if s.novel {
		s.novelty |= 1
	}
	if s.heard {
		s.busy, s.due, s.last = bits.OnesCount64(s.novelty) >= busySeconds, 0, end
	}
	s.heard, s.novel = false, false
}

// Awaits reports whether exporters that work could have had no record to send since their
// last, up to end. That is so while records are being played, until a flow's next is overdue.
// It is not so of exporters that used to tell of new flows in most seconds.
func (p *Player) Awaits(end int64) bool {
	s := &p.silence
	if s.heard {
		return true
	}
	if s.due == 0 {
		s.due = p.due()
	}
	return end <= s.due && (!s.busy || end <= s.last+margin)
}

// due is when the first flow that goes on has run out or, with none, when all have.
func (p *Player) due() int64 {
	first, last := int64(math.MaxInt64), int64(0)
	for i := range p.pieces {
		at := &p.pieces[i]
		over := at.stop + at.pause()
		last = max(last, over)
		if over < first && p.timeouts.cut(at.stop-at.start) && p.chains[at.flow].until == at.stop {
			first = over
		}
	}
	return min(first, last)
}
