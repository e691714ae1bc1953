package analysis

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/precision"
)

const (
	topLength = 10
	// maxTalkers is how many addresses a top list counts exactly. With more,
	// its ranges widen by at most 2/maxTalkers of all bytes.
	maxTalkers = 1 << 17
)

// A Top lists the addresses with the most bytes, by the upper ends of their ranges.
type Top struct {
	Talkers []Talker
	Floor   uint64 // the most bytes that any other address can have
}

// A Talker is an address and a range that contains its bytes.
type Talker struct {
	Addr  netip.Addr
	Bytes precision.Range
}

// Exact reports whether every count is exact and no address can be missing.
func (t Top) Exact() bool {
	return !slices.ContainsFunc(t.Talkers, func(listed Talker) bool { return listed.Bytes.Width() > 0 || listed.Bytes.Lo < t.Floor })
}

// talkers adds up bytes by address.
type talkers struct{ keys *summary.Keys }

func newTalkers(limit int) *talkers { return &talkers{summary.NewKeys(limit)} }

func (t *talkers) add(addr netip.Addr, bytes uint64) {
	if bytes > 0 {
		key := addr.As16()
		t.keys.Add(key[len(key)-addr.BitLen()/8:], bytes)
	}
}

func (t *talkers) top() Top {
	var all []Talker
	for key, bytes := range t.keys.All() {
		addr, _ := netip.AddrFromSlice([]byte(key))
		all = append(all, Talker{addr, bytes})
	}
	slices.SortFunc(all, func(a, b Talker) int { return cmp.Or(cmp.Compare(b.Bytes.Hi, a.Bytes.Hi), a.Addr.Compare(b.Addr)) })
	if len(all) <= topLength {
		return Top{all, t.keys.Floor()}
	}
	return Top{slices.Clone(all[:topLength]), max(t.keys.Floor(), all[topLength].Bytes.Hi)}
}
