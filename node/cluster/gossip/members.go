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
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// A member is one live run of a node. It is never changed.
type member struct {
	*peerv1.Member
	name           string
	site           dht.Site
	listen, gossip netip.AddrPort
}

// inCluster takes a member of an old release at its word: NotifyAlive has vetted it.
func (m member) inCluster(cluster uint64) bool { return m.GetCluster() == cluster || m.isOld() }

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
	arrived chan struct{} // signals a new member, or one that says something new
	// leftBehind has the addresses of nodes that were refused for a cluster ID which this one had before.
	leftBehind *recent

	mu     sync.Mutex
	self   member
	others map[string]member // by name; some may have gone over to another cluster
	listen map[dht.Site]netip.AddrPort
}

func newMembers(config Config, address netip.AddrPort) *members {
	name := fmt.Sprintf("%s@%08x", config.Site, rand.Uint32())
	own := &peerv1.Member{
		Site: string(config.Site), Listen: config.Listen.String(), Started: config.Clock.Now().UnixNano(),
		Specs: config.Specs, DeclinesHosting: config.DeclinesHosting, Cluster: uint64(config.Ledger.Cluster()),
	}
	return &members{
		config: config, name: name, changed: make(chan struct{}, 1), arrived: make(chan struct{}, 1),
		leftBehind: newRecent(2 * longestPause),
		self:       member{own, name, config.Site, config.Listen, address},
		others:     map[string]member{}, listen: map[dht.Site]netip.AddrPort{},
	}
}

func signal(listener chan<- struct{}) {
	select {
	case listener <- struct{}{}:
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
	if proto.Equal(own, m.self.Member) {
		return false
	}
	m.self.Member = own
	signal(m.changed)
	return true
}

func (m *members) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	count := 1
	for _, peer := range m.others {
		if peer.inCluster(m.self.GetCluster()) {
			count++
		}
	}
	return count
}

// peers lists the other members of the cluster, oldest first.
func (m *members) peers() []member {
	m.mu.Lock()
	defer m.mu.Unlock()
	peers := slices.SortedFunc(maps.Values(m.others), member.compareAge)
	return slices.DeleteFunc(peers, func(peer member) bool { return !peer.inCluster(m.self.GetCluster()) })
}

// parted lists the addresses of members that were in the node's cluster, until they
// or the node followed another.
func (m *members) parted() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	addresses := m.leftBehind.keys()
	for _, peer := range m.others {
		if !peer.inCluster(m.self.GetCluster()) {
			addresses = append(addresses, peer.gossip.String())
		}
	}
	return addresses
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

// absent lists the seeds, and the addresses of lost sites, at which no peer is live.
func (m *members) absent() []string {
	addresses := append(m.parted(), m.config.Seeds...)
	live := map[string]bool{}
	for _, peer := range append(m.peers(), m.own()) {
		live[peer.gossip.String()] = true
	}
	for site, address := range m.config.Ledger.List(ledger.Site) {
		parsed, err := netip.ParseAddrPort(address)
		retired := m.config.Ledger.Has(ledger.Retired, site)
		if err == nil && m.believes(parsed) && !retired {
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
	listen, badAddress := netip.ParseAddrPort(cmp.Or(meta.GetListen(), meta.GetOldListen()))
	host, _ := netip.AddrFromSlice(node.Addr)
	peer := member{meta, node.Name, dht.Site(meta.GetSite()), listen, netip.AddrPortFrom(host.Unmap(), node.Port)}
	if err != nil || badAddress != nil || !peer.site.Valid() || !m.believes(peer.listen) || !m.believes(peer.gossip) {
		return peer, errors.New("it is no Treeline node, or is beyond loopback without a secret")
	}
	return peer, nil
}

// NotifyAlive keeps out whatever is not a node of this cluster.
func (m *members) NotifyAlive(node *memberlist.Node) error {
	peer, err := m.describe(node)
	if err != nil {
		return err
	}
	m.mu.Lock()
	_, known := m.others[peer.name]
	cluster := m.self.GetCluster()
	m.mu.Unlock()
	// A known member may say that it has left for another cluster.
	if known || peer.name == m.name || peer.GetCluster() == cluster || peer.isOld() && m.onRoster(peer) {
		return nil
	}
	// It may have joined this node just as that moved on, and would not notice soon.
	if m.config.Ledger.Has(ledger.Former, ledger.ClusterID(peer.GetCluster()).String()) {
		m.leftBehind.add(peer.gossip.String())
	}
	return errStranger
}

func (m *members) NotifyJoin(node *memberlist.Node) { m.NotifyUpdate(node) }

func (m *members) NotifyUpdate(node *memberlist.Node) {
	if peer, err := m.describe(node); err == nil && peer.name != m.name {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.others[peer.name] = peer
		signal(m.arrived)
		signal(m.changed)
	}
}

func (m *members) NotifyLeave(node *memberlist.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.others, node.Name)
	signal(m.changed)
}
