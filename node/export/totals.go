package export

import (
	"net/netip"

	"github.com/treeline-net/treeline/node/flow"
)

const (
	// totalRank is that of the elements which count since a flow began.
	totalRank = 2
	// maxTotals is the fewest such flows that are remembered, and half the most.
	maxTotals = 1 << 17
)

// totals turns running totals into what each record adds. A flow that has been
// forgotten counts whole again.
type totals struct{ recent, older map[totalKey][2]flow.Counts }

type totalKey struct {
	from           *exporter
	stream         stream
	src, dst       netip.AddrPort
	protocol       uint8
	start, ingress uint64
}

// subtractEarlier needs the flow's start, to tell it from the next with its ends.
func (d *Decoder) subtractEarlier(t *template, v *values) {
	if t.ranks[octets] != totalRank || v.number[start] == 0 {
		return
	}
	r, known := &d.record, &d.totals
	key := totalKey{d.from, d.stream, r.Src, r.Dst, r.Protocol, v.number[start], v.number[ingress]}
	earlier, found := known.recent[key]
	if !found {
		earlier = known.older[key]
	}
	if known.recent == nil || len(known.recent) >= maxTotals {
		known.older, known.recent = known.recent, map[totalKey][2]flow.Counts{}
	}
	known.recent[key] = [2]flow.Counts{r.Forward, r.Reverse}
	for i, now := range []*flow.Counts{&r.Forward, &r.Reverse} {
		if now.Bytes >= earlier[i].Bytes && now.Packets >= earlier[i].Packets { // else its counters were reset
			now.Bytes, now.Packets = now.Bytes-earlier[i].Bytes, now.Packets-earlier[i].Packets
		}
	}
}
