package node

import (
	"github.com/hashicorp/memberlist"

	"github.com/treeline-net/treeline/node/cluster/secure"
)

// keyring has the gossip keys of the secrets with which the node starts.
func keyring(g *secure.Guard) *memberlist.Keyring {
	if g == nil {
		return nil
	}
	keys := new(memberlist.Keyring)
	for _, s := range g.Identity().Current().Ring {
		_ = keys.AddKey(s.GossipKey()) // it has the right size
	}
	return keys
}
