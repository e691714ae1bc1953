package gossip

import (
	"errors"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// Nodes of the release with store format 1 gossip under one shared key, and sign nothing. So the
// two releases take neither members nor settings from each other. A site's node is taken for such
// a one if it hangs up, and the site's entry is still as that release wrote it.

// noteRelease follows a call to an address.
func (g *Gossip) noteRelease(address string, outcome error) {
	for _, e := range g.config.Ledger.Entries(ledger.Site) {
		if e.Value != address {
			continue
		}
		old := e.Undated() && errors.Is(outcome, errHungUp)
		g.members.setOld(dht.Site(e.Name), old)
		if old {
			g.warn("a site runs an earlier release, which shares neither numbers nor settings with this one; "+
				"upgrade it", "", "other_site", e.Name)
		}
	}
}

func (m *members) setOld(site dht.Site, old bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.old[site] != old {
		m.old[site] = old
		signal(m.changed)
	}
}
