package playback

import (
	"hash/maphash"
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
)

// mostWaste is how far a flow may lag beyond its timeout before its oldest traffic is skipped.
const mostWaste = int64(time.Minute)

// A chain is the records of one flow that are being played, one after another.
type chain struct {
	until   int64  // when the last of them ends
	longest int64  // of their spans
	old     int64  // if it has one record, how much of its span came before Player.Since
	stamp   uint32 // of the last
}

// seed keys the hashes that stand for flows. Of 64 bits, two meet too seldom to matter.
var seed = maphash.MakeSeed()

func keyOf(r *flow.Record) uint64 {
	type key struct {
		client, server end
		protocol       uint8
		reversed       bool
	}
	return r.Origin ^ maphash.Comparable(seed, key{pack(r.Client), pack(r.Server), r.Protocol, r.Reversed})
}

// place returns when the flow's next record starts to play, and by how much it is stretched.
func (c *chain) place(r *flow.Record, now, span int64) (start, stretch int64) {
	var gap int64 // from the last record's end to this one's start; negative if they run side by side
	if r.Stamp != 0 && c.stamp != 0 {
		gap = int64(int32(r.Stamp-c.stamp))*int64(time.Millisecond) - span
	}
	if gap > 0 && gap <= margin { // the time between two packets, in which the flow went on
		gap, stretch = 0, gap
	}
	// Whatever the stamps say, a flow neither waits for long nor falls ever further behind.
	latest := min(max(c.until, now)+margin, now+max(c.longest, span)+2*margin)
	return max(now, min(c.until+gap, latest)), stretch
}

// skipOld ends the chain's one record early if the next, of this span, shows it to be far
// longer than the exporter's timeout. It reports whether it did.
func (c *chain) skipOld(now, span int64) bool {
	until := max(c.until-c.old, now+margin)
	if c.until-until <= mostWaste {
		return false
	}
	c.until, c.longest = until, max(c.longest-c.old, span)
	return true
}
