package analysis

import (
	"net/netip"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/aggregate/summary"
)

const (
	// maxTalkers is how many addresses a top list counts exactly. With more,
	// its ranges widen by at most 2/maxTalkers of all bytes.
	maxTalkers = 1 << 17
	// cacheWays is how many places in the cache an address may take.
	cacheWays = 4
)

// talkers adds up the bytes that each address sent and received.
//
// Adding to a summary costs several misses of the processor's cache, which
// made it a third of all the work. So amounts first gather in a flat cache,
// and reach the summaries when they are pushed out of it.
type talkers struct {
	src, dst *summary.Keys
	cache    []account
}

type account struct {
	addr           [16]byte
	sent, received uint64
	size           uint8 // of the address, which ends addr; 0 in an empty place
}

// newTalkers takes a limit that is a power of 2.
func newTalkers(limit int) *talkers {
	return &talkers{src: summary.NewKeys(limit), dst: summary.NewKeys(limit), cache: make([]account, limit+cacheWays)}
}

func (t *talkers) add(addr netip.Addr, sent, received uint64) {
	a := t.account(addr.As16(), uint8(addr.BitLen()/8))
	a.sent += sent
	a.received += received
}

// account finds an address in the cache, or puts it in place of the lightest.
func (t *talkers) account(addr [16]byte, size uint8) *account {
	home := xxhash.Sum64(addr[:]) & uint64(len(t.cache)-cacheWays-1)
	ways := t.cache[home:][:cacheWays]
	lightest := &ways[0]
	for i := range ways {
		a := &ways[i]
		if a.addr == addr && a.size == size {
			return a
		}
		if a.sent+a.received < lightest.sent+lightest.received {
			lightest = a
		}
	}
	t.spill(lightest)
	lightest.addr, lightest.size = addr, size
	return lightest
}

func (t *talkers) spill(a *account) {
	key := a.addr[len(a.addr)-int(a.size):]
	if a.sent > 0 {
		t.src.Add(key, a.sent)
	}
	if a.received > 0 {
		t.dst.Add(key, a.received)
	}
	*a = account{}
}

func (t *talkers) top() (src, dst Top) {
	for i := range t.cache {
		t.spill(&t.cache[i])
	}
	return rank(t.src), rank(t.dst)
}
