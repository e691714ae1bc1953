package privacy

import (
	"encoding/json"

	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/config/mask"
)

// inherited is the mask of a cluster that comes from store format 1. There, addresses were kept at
// the sites by giving masks to the built-in metrics that list them. It is the coarsest of those.
func inherited(l *ledger.Ledger) (coarsest mask.Mask) {
	for _, name := range []string{"top_src", "top_dst", "top_flows"} {
		var stored struct {
			Spec struct{ Mask *struct{ IPv4, IPv6 int } }
		}
		e := l.Entry(ledger.Metric, name)
		ofFormat1 := e.Value != "" && e.Writer == "" // later ones name who wrote a setting
		if ofFormat1 && json.Unmarshal([]byte(e.Value), &stored) == nil && stored.Spec.Mask != nil {
			coarsest = coarsest.Join(mask.Keeping(stored.Spec.Mask.IPv4, stored.Spec.Mask.IPv6))
		}
	}
	return coarsest
}

// Adopt makes an inherited mask a setting of its own, so that it outlasts the specs that it came from.
// It returns the mask, or None if there was nothing to do.
func Adopt(l *ledger.Ledger) mask.Mask {
	m := inherited(l)
	if m == mask.None || l.Has(ledger.Privacy, maskName) || l.Behind() { // the specs may have been deleted since
		return mask.None
	}
	// With this version it gives way to any operator's, and to a coarser one that another node has adopted.
	ipv4, ipv6 := m.Bits()
	version := uint64(1 + (32 - ipv4) + (128 - ipv6))
	adopted := ledger.Entry{Kind: ledger.Privacy, Name: maskName, Version: version, Value: format.SealText(m.String())}
	if !l.Suggest(adopted) {
		return mask.None
	}
	return m
}
