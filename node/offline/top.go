package offline

import (
	"cmp"
	"iter"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

const topLength = 10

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
	isDoubtful := func(listed Talker) bool { return listed.Bytes.Width() > 0 || listed.Bytes.Lo < t.Floor }
	return !slices.ContainsFunc(t.Talkers, isDoubtful)
}

// rank picks the top list out of keys that are addresses. No other key is over the floor.
func rank(keys iter.Seq2[string, precision.Range], floor uint64) Top {
	top := Top{Floor: floor}
	for key, bytes := range keys {
		if len(top.Talkers) == topLength && bytes.Hi < top.Talkers[topLength-1].Bytes.Hi {
			top.Floor = max(top.Floor, bytes.Hi)
			continue
		}
		addr, _ := netip.AddrFromSlice([]byte(key))
		talker := Talker{addr, bytes}
		place, _ := slices.BinarySearchFunc(top.Talkers, talker, func(a, b Talker) int {
			if a.Bytes.Hi != b.Bytes.Hi {
				return cmp.Compare(b.Bytes.Hi, a.Bytes.Hi)
			}
			return a.Addr.Compare(b.Addr)
		})
		top.Talkers = slices.Insert(top.Talkers, place, talker)
		if len(top.Talkers) > topLength {
			top.Floor = max(top.Floor, top.Talkers[topLength].Bytes.Hi)
			top.Talkers = top.Talkers[:topLength]
		}
	}
	return top
}
