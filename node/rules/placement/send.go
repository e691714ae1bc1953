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
func (p *Processor) keep(ev *event.Event, here bool) {
	b, shown := &p.batch, showable(ev.Type)
	if shown && p.offered[ev.Type.ID] == MaxShown {
		shown = false
		b.leftOut++
	}
	switch {
	case shown:
		p.offered[ev.Type.ID]++
	case !p.routed(ev, here):
		return
	case p.kept >= MaxGathered:
		p.drop(1)
		return
	}
	b.events, p.kept = append(b.events, item{*ev, shown}), p.kept+1
}

// drop notes that events which some rule may need go no further.
func (p *Processor) drop(events int) {
	p.batch.missed = p.tick
	p.dropped += uint64(events)
}

// send writes the batch for the parent, and for the vertex's answer.
func (p *Processor) send() aggregate.Batch {
	b := &p.batch
	if len(b.events) == 0 && b.missed == 0 && b.leftOut == 0 {
		return aggregate.Batch{}
	}
	up, answer := p.codec.writer(p.tick), p.codec.writer(p.tick)
	quotas := make([]quota, len(p.Program.Types))
	for i := range b.events {
		ev := &b.events[i].Event
		if b.events[i].shown {
			if quotas[ev.Type.ID].write(up, ev) {
				// A rule that runs beneath its zone is no part of the answer where it runs.
				if p.vertex.MayHold(dht.Site(ev.Place())) && !answer.write(ev, true) {
					b.leftOut++
				}
				continue
			}
			b.leftOut++
		}
		if p.routed(ev, false) && !up.write(ev, false) {
			p.drop(1)
		}
	}
	return aggregate.Batch{
		Up:     up.finish(b.missed, b.leftOut),
		Shown:  answer.finish(0, b.leftOut),
		Unsure: b.missed == p.tick,
	}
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
