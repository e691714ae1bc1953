package gossip

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"

	"github.com/hashicorp/memberlist"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/ledger"
)

// A member is one live run of a node. It is never changed.
type member struct {
	*peerv1.Member
	name           string
	site           dht.Site
	listen, gossip netip.AddrPort
}

// compareAge puts the member that started first first.
func (m member) compareAge(other member) int {
	return cmp.Or(cmp.Compare(m.GetStarted(), other.GetStarted()), cmp.Compare(m.name, other.name))
}

// members follows memberlist's events. Those come under memberlist's locks, so
// it copies what it is given and never calls back.
type members struct {
	config  Config
	name    string
	changed chan struct{}

	mu     sync.Mutex
	self   member
	others map[string]member // by name
	listen map[dht.Site]netip.AddrPort
}

func newMembers(config Config, address netip.AddrPort) *members {
	name := fmt.Sprintf("%s@%08x", config.Site, rand.Uint32())
	own := &peerv1.Member{
		Site: string(config.Site), Listen: config.Listen.String(), Started: config.Clock.Now().UnixNano(),
		Specs: config.Specs, DeclinesHosting: config.DeclinesHosting,
	}
	return &members{
		config: config, name: name, changed: make(chan struct{}, 1),
		self: member{own, name, config.Site, config.Listen, address}, others: map[string]member{}, listen: map[dht.Site]netip.AddrPort{},
	}
}

func (m *members) signal() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *members) own() member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.self
}

func (m *members) changeOwn(change func(*peerv1.Member)) (changed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	own := proto.CloneOf(m.self.Member)
	change(own)
	if changed = !proto.Equal(own, m.self.Member); changed {
		m.self.Member = own
		m.signal()
	}
	return changed
}

func (m *members) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.others) + 1
}

// peers lists the other members, oldest first.
func (m *members) peers() []member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.others), member.compareAge)
}

// elders lists the members of the node's own site that have a better right to
// its name: those that take part already, and of equals the older.
func (m *members) elders() []member {
	own := m.own()
	return slices.DeleteFunc(m.peers(), func(peer member) bool {
		if peer.site != own.site || peer.GetAdmitted() != own.GetAdmitted() {
			return peer.site != own.site || own.GetAdmitted()
		}
		return peer.compareAge(own) > 0
	})
}

// sites lists every name that has joined and is not retired.
func (m *members) sites() dht.Set {
	var sites []dht.Site
	for name := range m.config.Ledger.List(ledger.Site) {
		sites = append(sites, dht.Site(name))
	}
	for _, peer := range m.peers() {
		if peer.GetAdmitted() {
			sites = append(sites, peer.site)
		}
	}
	return slices.DeleteFunc(dht.NewSet(sites...), func(site dht.Site) bool {
		return !site.Valid() || m.config.Ledger.Has(ledger.Retired, string(site))
	})
}

// absent lists the seeds, and the addresses of lost sites, at which nobody is live.
func (m *members) absent() []string {
	addresses, peers := slices.Clone(m.config.Seeds), m.peers()
	live := map[string]bool{}
	for _, peer := range append(peers, m.own()) {
		live[peer.gossip.String()] = true
	}
	// A seed given by a host name cannot be matched, so it serves only a node that is alone.
	addresses = slices.DeleteFunc(addresses, func(seed string) bool {
		_, err := netip.ParseAddrPort(seed)
		return err != nil && len(peers) > 0
	})
	for site, address := range m.config.Ledger.List(ledger.Site) {
		if parsed, err := netip.ParseAddrPort(address); err == nil && m.believes(parsed) && !m.config.Ledger.Has(ledger.Retired, site) {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return slices.DeleteFunc(slices.Compact(addresses), func(address string) bool { return live[address] })
}

func (m *members) believes(address netip.AddrPort) bool {
	return m.config.Keyring != nil || address.Addr().IsLoopback()
}

func (m *members) describe(node *memberlist.Node) (member, error) {
	meta := &peerv1.Member{}
	err := proto.Unmarshal(node.Meta, meta)
	listen, badAddress := netip.ParseAddrPort(meta.GetListen())
	host, _ := netip.AddrFromSlice(node.Addr)
	peer := member{meta, node.Name, dht.Site(meta.GetSite()), listen, netip.AddrPortFrom(host.Unmap(), node.Port)}
	if err != nil || badAddress != nil || !peer.site.Valid() || !m.believes(peer.listen) || !m.believes(peer.gossip) {
		return peer, errors.New("it is no Treeline node, or is beyond loopback without a secret")
	}
	return peer, nil
}

// NotifyAlive keeps out whatever is not a node of this cluster.
func (m *members) NotifyAlive(node *memberlist.Node) error {
	_, err := m.describe(node)
	return err
}

func (m *members) NotifyJoin(node *memberlist.Node) { m.NotifyUpdate(node) }

func (m *members) NotifyUpdate(node *memberlist.Node) {
	if peer, err := m.describe(node); err == nil && peer.name != m.name {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.others[peer.name] = peer
		m.signal()
	}
}

func (m *members) NotifyLeave(node *memberlist.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.others, node.Name)
	m.signal()
}
