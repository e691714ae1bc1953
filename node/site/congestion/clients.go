package congestion

import (
	"net/netip"

	"github.com/treeline-net/treeline/aggregate/summary"
)

// keyOf names a client by its IPv4 address or, since a subscriber may use any address in
// it, by its IPv6 /64. The key may refer to text.
func keyOf(addr netip.Addr, text *[16]byte) summary.Key {
	if addr.Is4() {
		*(*[4]byte)(text[:]) = addr.As4()
		return summary.KeyOf(text[:4])
	}
	*text = addr.As16()
	return summary.KeyOf(text[:8])
}

// prefixOf undoes keyOf.
func prefixOf(key summary.Key) netip.Prefix {
	var text [16]byte
	if len(key.Append(text[:0])) == 4 {
		return netip.PrefixFrom(netip.AddrFrom4([4]byte(text[:4])), 32)
	}
	return netip.PrefixFrom(netip.AddrFrom16(text), 64)
}

// A client is what is known of one subscriber. With its key it fills two cache lines.
type client struct {
	seen       uint32 // the slot of its latest delta; 0 in a free row
	timed      uint32 // that of its latest round trip; 0 for a stranger, who has shown none
	area       areaRef
	answer     uint32        // the place of its latest among those of a second
	open, last [ways]float32 // bytes in the slot seen, and in the one before
	ballots    [voted]ballot
}

// A ballot is a client's latest vote on one sign, as each poll counted it.
type ballot struct {
	score               float32 // the mean of its samples in that slot, not capped
	second              uint32  // of the latest
	samples             uint16
	area, site, settled vote
}

const (
	// Any stranger is followed while there are fewer than freeStrangers. After that it must bring a
	// full packet's bytes, and twice as many for each further dearerEvery, so floods stop short and fillers get in.
	freeStrangers, dearerEvery = 8192, 256
	packetBytes                = 1500
	// sweepRows are looked at for each client that asks for a row, so idle ones go faster than new ones come.
	sweepRows = 2
)

// clients is a table of at most MaxClients. A row is freed only when another client asks
// for one, so idle clients cost no time.
type clients struct {
	summary.Table[client]
	hand      summary.Place // the row that was swept last
	strangers int
	keep      uint32 // slots of silence after which a row may be freed
}

// admit adds a client as a stranger, if there is room for it.
func (t *clients) admit(c *clock, key summary.Key, timed bool, bytes uint64) (summary.Place, bool) {
	t.sweep(c)
	over := t.strangers - freeStrangers
	if t.Len() == MaxClients || !timed && over >= 0 && bytes>>(over/dearerEvery) < packetBytes {
		return 0, false
	}
	t.strangers++
	return t.Insert(key, client{}), true
}

func (t *clients) sweep(c *clock) {
	for range min(sweepRows, t.End()) {
		t.hand = (t.hand + 1) % t.End()
		t.ExpectAt(min(t.hand+summary.Lead, t.End()-1))
		idle := t.At(t.hand)
		if idle.seen == 0 || c.slot-idle.seen <= t.keep {
			continue
		}
		if idle.timed == 0 {
			t.strangers--
		}
		t.DeleteAll([]summary.Place{t.hand})
	}
}

// time notes that a client has completed a round trip.
func (t *clients) time(c *clock, who *client) {
	if who.timed == 0 {
		t.strangers--
	}
	who.timed = c.slot
}
