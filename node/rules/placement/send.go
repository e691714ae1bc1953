package placement

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
)

// Limits on one vertex, for one file of rules, in one tick.
const (
	// MaxSent counts the events that it sends, which must also fit
	// aggregate.MaxEventBytes. What is past either is missed by the rules above.
	MaxSent = 1 << 14
	// MaxGathered counts the events that it takes in, and apart from those the ones
	// that it derives. It is all that the children of one vertex can send.
	MaxGathered = dht.MaxFanIn * MaxSent
	// MaxShown and MaxShownBytes apply to each derived type, so that a torrent of one
	// cannot hide another. What is past them is counted as left out.
	MaxShown      = 1000
	MaxShownBytes = 64 << 10
)

// keep adds an event that has arisen here to the batch, if anybody needs it.
func (r *Relay) keep(ev *event.Event, here bool) {
	b, shown := &r.batch, showable(ev.Type)
	if shown && r.offered[ev.Type.ID] == MaxShown {
		shown = false
		b.leftOut++
	}
	switch {
	case shown:
		r.offered[ev.Type.ID]++
	case !r.routed(ev, here):
		return
	case r.kept >= MaxGathered:
		r.drop(1)
		return
	}
	b.events, r.kept = append(b.events, item{*ev, shown}), r.kept+1
}

// drop notes that events which some rule may need go no further.
func (r *Relay) drop(events int) {
	r.batch.missed = r.tick
	r.dropped += uint64(events)
}

// send writes the batch for the parent, and for the vertex's answer.
func (r *Relay) send() aggregate.Relayed {
	b := &r.batch
	if len(b.events) == 0 && b.missed == 0 && b.leftOut == 0 {
		return aggregate.Relayed{}
	}
	up, answer := r.codec.writer(r.tick), r.codec.writer(r.tick)
	quotas := make([]quota, len(r.Program.Types))
	for i := range b.events {
		ev := &b.events[i].Event
		if b.events[i].shown {
			if quotas[ev.Type.ID].write(up, ev) {
				// A rule that runs beneath its zone is no part of the answer where it runs.
				if r.vertex.MayHold(dht.Site(ev.Place())) && !answer.write(ev, true) {
					b.leftOut++
				}
				continue
			}
			b.leftOut++
		}
		if r.routed(ev, false) && !up.write(ev, false) {
			r.drop(1)
		}
	}
	return aggregate.Relayed{Up: up.finish(b.missed, b.leftOut), Shown: answer.finish(0, b.leftOut), Unsure: b.missed == r.tick}
}

// A quota is how much of one type has been shown.
type quota struct{ events, bytes int }

func (q *quota) write(w *writer, ev *event.Event) (fits bool) {
	before := len(w.bytes)
	if q.events >= MaxShown || q.bytes >= MaxShownBytes || !w.write(ev, true) {
		return false
	}
	q.events, q.bytes = q.events+1, q.bytes+len(w.bytes)-before
	return true
}
