package gossip

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/hashicorp/memberlist"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/identity"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// A member is one live run of a node. It is never changed.
type member struct {
	*peerv1.Member
	name           string
	site           dht.Site
	listen, gossip netip.AddrPort
	hash           uint64   // of what it says
	relay          dht.Site // if it dials out; then listen is the relay's
}

// siteOf reads a member's name.
func siteOf(name string) dht.Site {
	site, _, _ := strings.Cut(name, "@")
	return dht.Site(site)
}

func (m member) inCluster(cluster uint64) bool { return m.GetCluster() == cluster }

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
	onChange   func() // is told of any change among the members

	mu     sync.Mutex
	self   member
	others map[string]member // by name; some may have gone over to another cluster
	listen map[dht.Site]netip.AddrPort
	old    map[dht.Site]bool // see noteRelease
	// familiar has the addresses that were on the roster at the start, and those of members since gone.
	familiar map[string]bool
	vetted   map[dht.Site]bool // see Vet
}

func newMembers(config Config, address netip.AddrPort) *members {
	name := fmt.Sprintf("%s@%08x", config.Site, rand.Uint32())
	own := &peerv1.Member{
		Site: string(config.Site), Listen: config.Listen.String(), Started: config.Clock.Now().UnixNano(),
		Specs: config.Specs, Cluster: uint64(config.Ledger.Cluster()),
		DeclinesHosting: config.DeclinesHosting || config.Uplink != nil,
	}
	familiar := map[string]bool{}
	for _, address := range config.Ledger.List(ledger.Site) {
		familiar[address] = true
	}
	return &members{
		config: config, name: name, changed: make(chan struct{}, 1), arrived: make(chan struct{}, 1),
		leftBehind: newRecent(2 * longestPause),
		self: member{
			Member: own, name: name, site: config.Site, listen: config.Listen, gossip: address,
			hash: hashOf(own),
		},
		others: map[string]member{}, listen: map[dht.Site]netip.AddrPort{},
		old: map[dht.Site]bool{}, vetted: map[dht.Site]bool{}, familiar: familiar,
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
	m.self.Member, m.self.hash = own, hashOf(own)
	m.noteChange()
	return true
}

func (m *members) noteChange() {
	signal(m.changed)
	m.onChange()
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

func (m *members) named(name string) member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.others[name]
}

// peers lists the other members of the cluster, in no order.
func (m *members) peers() []member {
	m.mu.Lock()
	defer m.mu.Unlock()
	peers := make([]member, 0, len(m.others)+1) // some callers add this node
	for _, peer := range m.others {
		if peer.inCluster(m.self.GetCluster()) {
			peers = append(peers, peer)
		}
	}
	return peers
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

// sites lists every name that has joined and is not retired. With a secret, a site joins only by
// signing its entry, so no member can make one up.
func (m *members) sites() dht.Set {
	var sites []dht.Site
	for name := range m.config.Ledger.List(ledger.Site) {
		sites = append(sites, dht.Site(name))
	}
	for _, peer := range m.peers() {
		if peer.GetAdmitted() && m.config.Guard == nil {
			sites = append(sites, peer.site)
		}
	}
	retired := m.config.Ledger.List(ledger.Retired)
	return slices.DeleteFunc(dht.NewSet(sites...), func(site dht.Site) bool {
		_, isRetired := retired[string(site)]
		return isRetired || !site.Valid()
	})
}

// running has the other nodes that take part, by site. After a quick restart
// a site's earlier run lingers, so the latest counts.
func (m *members) running() map[dht.Site]member {
	peers := m.peers()
	running := m.attached(append(peers, m.own()))
	for _, peer := range peers {
		if peer.GetAdmitted() && peer.GetStarted() >= running[peer.site].GetStarted() {
			running[peer.site] = peer
		}
	}
	return running
}

// absent lists the seeds, and the addresses of lost sites, at which no peer is live.
func (m *members) absent() []string {
	live := m.liveAddresses()
	addresses := slices.Concat(m.parted(), m.config.Seeds, m.lost())
	slices.Sort(addresses)
	return slices.DeleteFunc(slices.Compact(addresses), func(text string) bool {
		address, _ := netip.ParseAddrPort(text) // a seed may be a name
		return live[address]
	})
}

// lost leaves out the sites that dial out, or are retired or revoked.
func (m *members) lost() (addresses []string) {
	book, live := m.config.Ledger, m.liveAddresses()
	for site, text := range book.List(ledger.Site) {
		address, err := netip.ParseAddrPort(text)
		if err != nil || live[address] || !m.believes(address) {
			continue
		}
		if !book.Has(ledger.Retired, site) && !identity.Revoked(book, dht.Site(site)) {
			addresses = append(addresses, text)
		}
	}
	return addresses
}

func (m *members) liveAddresses() map[netip.AddrPort]bool {
	live := map[netip.AddrPort]bool{m.own().gossip: true}
	for _, peer := range m.peers() {
		live[peer.gossip] = true
	}
	return live
}

// digest is the same at two nodes that have heard the same of all members.
func (m *members) digest() (sum uint64) {
	for _, peer := range append(m.peers(), m.own()) {
		sum += peer.hash
	}
	return sum
}

func hashOf(meta *peerv1.Member) uint64 { return xxhash.Sum64(encode(meta)) }

func (m *members) believes(address netip.AddrPort) bool {
	return m.config.Guard != nil || address.Addr().IsLoopback()
}

func (m *members) describe(node *memberlist.Node) (member, error) {
	meta := &peerv1.Member{}
	err := proto.Unmarshal(node.Meta, meta)
	listen, badAddress := netip.ParseAddrPort(meta.GetListen())
	host, _ := netip.AddrFromSlice(node.Addr)
	gossip := netip.AddrPortFrom(host.Unmap(), node.Port)
	peer := member{
		Member: meta, name: node.Name, site: siteOf(node.Name), listen: listen, gossip: gossip, hash: hashOf(meta),
	}
	if err != nil || badAddress != nil || !peer.site.Valid() || !m.believes(listen) || !m.believes(gossip) {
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
	if known || peer.name == m.name || peer.GetCluster() == cluster {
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
		m.noteChange()
	}
}

func (m *members) NotifyLeave(node *memberlist.Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.others, node.Name)
	m.familiar[node.Address()] = true
	m.noteChange()
}
