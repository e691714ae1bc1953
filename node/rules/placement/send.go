package placement

import (
	"encoding/binary"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
)

// Limits on what one vertex sends for one file of rules in one tick.
const (
	// MaxSent counts the events, which must also fit aggregate.MaxEventBytes. What
	// is past either is missed by the rules above.
	MaxSent = 1 << 14
	// MaxShown and MaxShownBytes apply to each derived type, so that a torrent of one
	// cannot hide another. What is past them is counted as left out.
	MaxShown      = 1000
	MaxShownBytes = 64 << 10

	room = aggregate.MaxEventBytes - 2*binary.MaxVarintLen64
)

// send writes the batch for the parent, and for the vertex's answer.
func (r *Relay) send(tick aggregate.Tick) aggregate.Relayed {
	b := &r.batch
	if len(b.events) == 0 && b.missed == 0 && b.leftOut == 0 {
		return aggregate.Relayed{}
	}
	up, answer := r.codec.writer(tick), r.codec.writer(tick)
	quota := make([]struct{ events, bytes int }, len(r.Program.Types))
	sent, answered := 0, 0
	for i := range b.events {
		ev, shown := &b.events[i].Event, b.events[i].shown
		if shown {
			used := &quota[ev.Type.ID]
			shown = used.events < MaxShown && used.bytes < MaxShownBytes && answered < MaxSent
			// A rule that runs beneath its zone is not part of the answer where it runs.
			if shown && r.vertex.MayHold(dht.Site(ev.Place())) {
				_, shown = answer.write(ev, true, room)
				answered++
			}
			if shown && sent < MaxSent {
				if size, fits := up.write(ev, true, room); fits {
					used.events, used.bytes, sent = used.events+1, used.bytes+size, sent+1
					continue
				}
			}
			b.leftOut++
		}
		if !r.routed(ev, false) {
			continue
		}
		fits := sent < MaxSent
		if fits {
			_, fits = up.write(ev, false, room)
		}
		if fits {
			sent++
		} else {
			b.missed, r.unsent, r.losses = tick, r.unsent+1, r.losses+1
		}
	}
	return aggregate.Relayed{Up: up.finish(b.missed, b.leftOut), Shown: answer.finish(0, b.leftOut), Unsure: b.missed == tick}
}
