package congestion

import (
	"math"

	"github.com/treeline-net/treeline/node/site/flow"
)

// The two ways that traffic goes.
const (
	down = iota
	up
	ways
)

const (
	// A link is full from this utilisation, until it falls under the next.
	fullFrom, fullUntil = 0.9, 0.8
	// overloaded is offered more than it can carry, so it must drop packets.
	overloaded = 1.05
	// sampledDoubt is the standard errors by which sampled traffic must be over fullUntil to fill a link.
	sampledDoubt = 3
	// vague is a doubt of utilisation that calls for more samples than two slots have.
	vague = 0.1
	// busyPackets a second are too many to call a place quiet.
	busyPackets = 10
)

// A burden is one delta's traffic, by the way that it goes.
type burden struct {
	bytes    [ways]float64
	variance [ways]float32 // of bytes that are scaled up from samples
	packets  float32
}

func burdenOf(d *flow.Delta, reversed bool) burden {
	b := burden{packets: float32(d.Down.Packets + d.Up.Packets)}
	toClient, toServer := down, up
	if reversed {
		toClient, toServer = up, down
	}
	b.bytes[toClient], b.variance[toClient] = float64(d.Down.Bytes), float32(d.DownVariance.Bytes)
	b.bytes[toServer], b.variance[toServer] = float64(d.Up.Bytes), float32(d.UpVariance.Bytes)
	return b
}

func (b *burden) add(other *burden) {
	for way := range ways {
		b.bytes[way] += other.bytes[way]
		b.variance[way] += other.variance[way]
	}
	b.packets += other.packets
}

// traffic is what a place carried in some slots.
type traffic struct {
	burden
	heaviest [ways]float32 // the bytes of each slot's heaviest client
	heard    float64       // the bytes of clients whose round trips are known
}

func (t *traffic) total() float64 { return t.bytes[down] + t.bytes[up] }

// A pipe is a stated capacity, with the traffic of the window's closed slots.
type pipe struct {
	capacity [ways]float64
	closed   [maxSlots]struct{ bytes, variance [ways]float32 }
}

func newPipe(c Capacity) *pipe {
	if c == (Capacity{}) {
		return nil
	}
	return &pipe{capacity: [ways]float64{down: c.Down, up: c.Up}}
}

// A load is a place's traffic, and its clients.
type load struct {
	open, last traffic         // a slot each
	present    [maxSlots]int32 // clients, by the latest slot in which each had traffic
	pipe       *pipe           // nil without a capacity
	full       [ways]bool
}

// carry counts a burden, with which its client has so many bytes in the open slot.
func (l *load) carry(b *burden, clientBytes [ways]float32, heard bool) {
	l.open.add(b)
	for way := range ways {
		if clientBytes[way] > l.open.heaviest[way] {
			l.open.heaviest[way] = clientBytes[way]
		}
	}
	if heard {
		l.open.heard += b.bytes[down] + b.bytes[up]
	}
}

// attend counts a client as last seen in a slot, or with times -1 takes that back.
func (l *load) attend(c *clock, slot uint32, times int32) {
	if c.holds(slot) {
		l.present[slot%maxSlots] += times
	}
}

// clients counts those of the latest slots.
func (l *load) clients(c *clock, slots uint32) (n int) {
	for back := range min(slots, c.slots) {
		n += int(l.present[c.back(back)])
	}
	return n
}

func (l *load) slide(c *clock) {
	if l.pipe != nil {
		closed := &l.pipe.closed[c.back(1)]
		for way := range ways {
			closed.bytes[way], closed.variance[way] = float32(l.open.bytes[way]), l.open.variance[way]
		}
	}
	l.open, l.last = traffic{}, l.open
	l.present[c.back(c.slots)] = 0
}

// recent is the traffic of the open slot and the one before it.
func (l *load) recent() traffic {
	t := l.open
	t.add(&l.last.burden)
	t.heard += l.last.heard
	for way := range ways {
		t.heaviest[way] += l.last.heaviest[way]
	}
	return t
}

// A utilisation is that of one way. 1 is full.
type utilisation struct {
	value float64
	doubt float64 // how far sampling may have moved it
	known bool
	link  string // that it was measured on, if any
}

// utilisation is by the stated capacity or the fullest link, whichever is higher.
func (l *load) utilisation(c *clock, way int, links []Link) (u utilisation) {
	if l.pipe != nil && l.pipe.capacity[way] > 0 && c.slot > firstSlot { // less than a slot could be one burst
		u = l.over(c, way, 1)
		if u.doubt > vague && u.value-u.doubt < fullUntil {
			u = l.over(c, way, max(c.slots-1, 1))
		}
	}
	for _, link := range links {
		measured := [ways]float64{down: link.Down, up: link.Up}[way]
		if !u.known || measured > u.value {
			u = utilisation{value: measured, known: true, link: link.Name}
		}
	}
	return u
}

// over is the utilisation in the open slot and so many before it.
func (l *load) over(c *clock, way int, closed uint32) utilisation {
	bytes, variance := l.open.bytes[way], float64(l.open.variance[way])
	for n := range closed {
		slot := &l.pipe.closed[c.back(n+1)]
		bytes += float64(slot.bytes[way])
		variance += float64(slot.variance[way])
	}
	room := l.pipe.capacity[way] / 8 * c.secondsOf(closed)
	return utilisation{value: bytes / room, doubt: sampledDoubt * math.Sqrt(variance) / room, known: true}
}

func (l *load) closeSecond(c *clock, links []Link) {
	for way := range ways {
		u := l.utilisation(c, way, links)
		l.full[way] = u.value >= fullUntil && (l.full[way] || u.value >= fullFrom && u.value-u.doubt >= fullUntil)
	}
}
