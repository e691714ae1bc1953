package analysis

import (
	"net/netip"

	"github.com/treeline-net/treeline/aggregate/summary"
)

// maxTalkers is how many addresses a top list counts exactly. With more, its
// ranges widen by at most 2/maxTalkers of all bytes.
const maxTalkers = 1 << 17

// talkers adds up the bytes that each address sent and received.
type talkers struct{ src, dst *summary.Keys }

func newTalkers(limit int) *talkers {
	return &talkers{src: summary.NewKeys(limit), dst: summary.NewKeys(limit)}
}

func (t *talkers) add(addr netip.Addr, sent, received uint64) {
	bytes := addr.As16()
	key := bytes[len(bytes)-addr.BitLen()/8:]
	if sent > 0 {
		t.src.Add(key, sent)
	}
	if received > 0 {
		t.dst.Add(key, received)
	}
}

func (t *talkers) top() (src, dst Top) { return rank(t.src), rank(t.dst) }
