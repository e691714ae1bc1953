package congestion

import (
	"encoding/binary"
	"net/netip"
)

// A clientKey is an IPv6 /64, since a subscriber may use any address in it, or an IPv4 address.
type clientKey uint64

// ipv4Keys lie among the multicast addresses of IPv6, which are no clients.
const ipv4Keys = 0xffff_ffff

func keyOf(addr netip.Addr) clientKey {
	b := addr.As16()
	if addr.Is4() {
		return ipv4Keys<<32 | clientKey(binary.BigEndian.Uint32(b[12:]))
	}
	return clientKey(binary.BigEndian.Uint64(b[:8]))
}

func (k clientKey) prefix() netip.Prefix {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], uint64(k))
	if k>>32 == ipv4Keys {
		return netip.PrefixFrom(netip.AddrFrom4([4]byte(b[4:8])), 32)
	}
	return netip.PrefixFrom(netip.AddrFrom16(b), 64)
}

// A client is what is known of one subscriber. It holds no pointer, so the collector never scans the table.
type client struct {
	key        clientKey
	seen       uint32 // the slot of its latest delta; 0 in a free row
	timed      uint32 // that of its latest round trip; 0 for a stranger, who has shown none
	row        uint32
	area       areaRef
	answers    uint32        // FINs that it answered in the open second
	open, last [ways]float32 // bytes in the slot seen, and in the one before
	ballots    [voted]ballot
}

// A ballot is a client's latest vote on one sign, as each poll counted it.
type ballot struct {
	score               float32 // the mean of its samples in the slot, not capped
	slot                uint32
	samples             uint16
	second              uint16 // of its latest sample, but for the high bits
	area, site, settled vote
}

const (
	pageRows = 1 << 8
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
	index     map[clientKey]uint32
	pages     []*[pageRows]client
	rows      uint32
	free      []uint32
	hand      uint32 // the row that was swept last
	strangers int
	keep      uint32 // slots of silence after which a row may be freed
}

func (t *clients) at(row uint32) *client { return &t.pages[row/pageRows][row%pageRows] }

// find returns nil for a client that is not followed.
func (t *clients) find(key clientKey) *client {
	if row, ok := t.index[key]; ok {
		return t.at(row)
	}
	return nil
}

// admit adds a client as a stranger, or returns nil if there is no room for it.
func (t *clients) admit(c *clock, key clientKey, timed bool, bytes uint64) *client {
	t.sweep(c)
	if over := t.strangers - freeStrangers; !timed && over >= 0 && bytes>>(over/dearerEvery) < packetBytes {
		return nil
	}
	row := t.rows
	switch last := len(t.free) - 1; {
	case last >= 0:
		row, t.free = t.free[last], t.free[:last]
	case t.rows == MaxClients:
		return nil
	default:
		if t.rows%pageRows == 0 {
			t.pages = append(t.pages, new([pageRows]client))
		}
		t.rows++
	}
	t.index[key] = row
	t.strangers++
	*t.at(row) = client{key: key, row: row}
	return t.at(row)
}

func (t *clients) sweep(c *clock) {
	for range min(sweepRows, t.rows) {
		t.hand = (t.hand + 1) % t.rows
		idle := t.at(t.hand)
		if idle.seen == 0 || c.slot-idle.seen <= t.keep {
			continue
		}
		if idle.timed == 0 {
			t.strangers--
		}
		delete(t.index, idle.key)
		idle.seen = 0
		t.free = append(t.free, t.hand)
	}
}

// time notes that a client has completed a round trip.
func (t *clients) time(c *clock, who *client) {
	if who.timed == 0 {
		t.strangers--
	}
	who.timed = c.slot
}
