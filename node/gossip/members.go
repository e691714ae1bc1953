package gossip

import (
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/memberlist"

	"github.com/treeline-net/treeline/dht"
)

// Membership is the cluster as one node sees it. It is never changed.
type Membership struct {
	Roster dht.Roster
	Down   dht.Set
	// Addresses holds where each site last served gRPC, if the node ever knew.
	Addresses map[dht.Site]netip.AddrPort
}

type member struct {
	listen, gossip netip.AddrPort
	live           bool
}

// members is memberlist's delegate. Its methods run under memberlist's locks, so
// they copy what they are given and never call back.
type members struct {
	self    dht.Site
	listen  netip.AddrPort
	log     *slog.Logger
	changed chan struct{}

	mu      sync.Mutex
	roster  dht.Roster
	known   map[dht.Site]member
	refusal error // why the node's own name does not fit a peer's roster
}

func newMembers(config Config) (*members, error) {
	roster, err := dht.NewRoster(config.Site)
	return &members{
		self: config.Site, listen: config.Listen, log: config.Log, changed: make(chan struct{}, 1), roster: roster,
		known: map[dht.Site]member{config.Site: {config.Listen, config.Address, true}},
	}, err
}

func (m *members) snapshot() Membership {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := Membership{Roster: m.roster, Addresses: map[dht.Site]netip.AddrPort{}}
	for _, site := range m.roster.Sites() {
		member, known := m.known[site]
		if known {
			s.Addresses[site] = member.listen
		}
		if !member.live {
			s.Down = append(s.Down, site)
		}
	}
	return s
}

// absent lists the gossip addresses of seeds and lost sites at which nobody is live.
func (m *members) absent(seeds []netip.AddrPort) []netip.AddrPort {
	m.mu.Lock()
	defer m.mu.Unlock()
	addresses, live := slices.Clone(seeds), map[netip.AddrPort]bool{}
	for _, member := range m.known {
		addresses = append(addresses, member.gossip)
		live[member.gossip] = live[member.gossip] || member.live
	}
	slices.SortFunc(addresses, netip.AddrPort.Compare)
	return slices.DeleteFunc(slices.Compact(addresses), func(address netip.AddrPort) bool { return live[address] })
}

func (m *members) clash() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refusal
}

func (m *members) signal() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func describe(node *memberlist.Node) (member, error) {
	listen, err := netip.ParseAddrPort(string(node.Meta))
	address, _ := netip.AddrFromSlice(node.Addr)
	if err != nil || !listen.Addr().IsLoopback() || !address.IsLoopback() {
		return member{}, errors.New("it is no Treeline node on loopback")
	}
	return member{listen: listen, gossip: netip.AddrPortFrom(address.Unmap(), node.Port)}, nil
}

// NotifyAlive keeps out the nodes that cannot be on the roster.
func (m *members) NotifyAlive(node *memberlist.Node) error {
	if _, err := describe(node); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.roster.Admits(dht.Site(node.Name))
}

func (m *members) NotifyJoin(node *memberlist.Node)   { m.set(node, true, "site is live") }
func (m *members) NotifyUpdate(node *memberlist.Node) { m.set(node, true, "site has moved") }
func (m *members) NotifyLeave(node *memberlist.Node)  { m.set(node, false, "site is down") }

func (m *members) set(node *memberlist.Node, live bool, news string) {
	site := dht.Site(node.Name)
	member, err := describe(node)
	if err != nil || site == m.self {
		return
	}
	member.live = live
	m.mu.Lock()
	if m.roster, err = m.roster.With(site); err == nil {
		m.known[site] = member
	}
	m.mu.Unlock()
	if err == nil {
		m.log.Info(news, "site", site, "address", member.listen)
		m.signal()
	}
}

func (m *members) NodeMeta(int) []byte { return []byte(m.listen.String()) }

// LocalState spreads the roster, which outlasts memberlist's memory of the dead.
func (m *members) LocalState(bool) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	var names []byte
	for _, site := range m.roster.Sites() {
		names = append(append(names, site...), '\n')
	}
	return names
}

func (m *members) MergeRemoteState(names []byte, _ bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	alone, _ := dht.NewRoster(m.self) // newMembers has checked the name
	before := len(m.roster.Sites())
	m.refusal = nil
	for name := range strings.FieldsSeq(string(names)) {
		site := dht.Site(name)
		if err := alone.Admits(site); err != nil && site.Valid() {
			m.refusal = err
		}
		m.roster, _ = m.roster.With(site) // a name that does not fit stays off it
	}
	if len(m.roster.Sites()) > before {
		m.signal()
	}
}

func (*members) NotifyMsg([]byte)                {}
func (*members) GetBroadcasts(int, int) [][]byte { return nil }
