package gossip

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/store"
)

// A lab is whole nodes of gossip, in virtual time, on a network in memory.
type lab struct {
	*testing.T
	mu    sync.Mutex
	hosts map[string]*host // those that run, by address
	side  map[string]int   // only addresses on one side reach each other
	rate  int              // bytes a second on each connection, or 0 for no limit
	nodes []*labNode
}

func inLab(t *testing.T, test func(*lab)) {
	clocktest.Run(t, func(t *testing.T) {
		l := &lab{T: t, hosts: map[string]*host{}, side: map[string]int{}}
		defer time.Sleep(time.Minute) // for memberlist's last timers
		defer func() { stop(l.nodes...) }()
		test(l)
	})
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

// part puts these nodes on one side of a partition, and all others on the other.
func (l *lab) part(nodes ...*labNode) {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.side)
	for _, n := range nodes {
		l.side[n.address] = 1
	}
}

// A host is a node's sockets, and its Network.
type host struct {
	memberlist.NodeAwareTransport // for the methods that memberlist never calls
	lab                           *lab
	address                       netip.AddrPort
	packets                       chan *memberlist.Packet
	streams                       chan net.Conn
}

func (h *host) reach(address string) *host {
	h.lab.mu.Lock()
	defer h.lab.mu.Unlock()
	if h.lab.side[address] != h.lab.side[h.address.String()] {
		return nil
	}
	return h.lab.hosts[address]
}

func (h *host) FinalAdvertiseAddr(ip string, port int) (net.IP, int, error) {
	return net.ParseIP(ip).To4(), port, nil
}
func (h *host) PacketCh() <-chan *memberlist.Packet { return h.packets }
func (h *host) StreamCh() <-chan net.Conn           { return h.streams }
func (h *host) Send(_ string, send func())          { send() }

func (h *host) Shutdown() error {
	h.lab.mu.Lock()
	defer h.lab.mu.Unlock()
	delete(h.lab.hosts, h.address.String())
	return nil
}

func (h *host) WriteToAddress(data []byte, to memberlist.Address) (time.Time, error) {
	if other := h.reach(to.Addr); other != nil {
		select {
		case other.packets <- &memberlist.Packet{Buf: data, From: net.UDPAddrFromAddrPort(h.address), Timestamp: time.Now()}:
		default:
		}
	}
	return time.Now(), nil
}

func (h *host) Dial(_ context.Context, address string) (net.Conn, error) {
	other := h.reach(address)
	if other == nil {
		return nil, errors.New("no route")
	}
	near, far := net.Pipe()
	other.streams <- slowConn{far, h.lab.rate}
	return slowConn{near, h.lab.rate}, nil
}

func (h *host) DialAddressTimeout(to memberlist.Address, _ time.Duration) (net.Conn, error) {
	return h.Dial(context.Background(), to.Addr)
}

type slowConn struct {
	net.Conn
	rate int
}

func (c slowConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data[:min(len(data), 1400)])
	if c.rate > 0 {
		time.Sleep(time.Duration(n) * time.Second / time.Duration(c.rate))
	}
	return n, err
}

// A labNode keeps its store and its log from one run to the next.
type labNode struct {
	*Gossip
	*ledger.Ledger
	lab     *lab
	site    dht.Site
	address string
	folder  string // of its store; empty to keep nothing
	secret  byte
	clock   clock.Clock
	stop    func()

	mu  sync.Mutex
	log strings.Builder
}

func (n *labNode) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(line)
}

func (n *labNode) logged(text string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return strings.Count(n.log.String(), text)
}

// node makes one with an address of its own, and a store if it is to be kept.
func (l *lab) node(site dht.Site, kept bool) *labNode {
	n := &labNode{lab: l, site: site, address: fmt.Sprintf("127.0.0.%d:7401", len(l.nodes)+1), stop: func() {}}
	if kept {
		n.folder = l.TempDir()
	}
	l.nodes = append(l.nodes, n)
	return n
}

func (n *labNode) plugIn() (*host, *memberlist.Keyring) {
	keyring, err := memberlist.NewKeyring(nil, bytes.Repeat([]byte{n.secret}, 32))
	n.lab.must(err)
	h := &host{
		lab: n.lab, address: netip.MustParseAddrPort(n.address),
		packets: make(chan *memberlist.Packet, 1024), streams: make(chan net.Conn, 1024),
	}
	n.lab.mu.Lock()
	defer n.lab.mu.Unlock()
	n.lab.hosts[n.address] = h
	return h, keyring
}

// launch does not wait for the node to join.
func (n *labNode) launch(seeds ...*labNode) {
	l := n.lab
	var s *store.Store
	var err error
	if n.folder != "" {
		s, err = store.Open(n.folder, n.site)
		l.must(err)
	}
	book, err := ledger.Open(s)
	l.must(err)
	h, keyring := n.plugIn()
	address := h.address
	config := Config{
		Site: n.site, Address: address, Listen: address, Keyring: keyring, Network: h, Ledger: book, Clock: &n.clock,
		Log: slog.New(slog.NewTextHandler(n, nil)),
	}
	for _, seed := range seeds {
		config.Seeds = append(config.Seeds, seed.address)
	}
	g := newGossip(config, h, address.Port())
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- g.Run(ctx) }()
	n.Gossip, n.Ledger = g, book
	n.stop = func() {
		n.stop = func() {}
		cancel()
		if err := errors.Join(<-ended, book.Save(), s.Close()); err != nil {
			l.Errorf("%s: %v", n.site, err)
		}
	}
}

func (n *labNode) start(seeds ...*labNode) *labNode {
	n.lab.Helper()
	n.launch(seeds...)
	select {
	case <-n.Joined():
	case <-time.After(10 * time.Minute):
		n.lab.Fatalf("%s does not start", n.site)
	}
	return n
}

func stop(nodes ...*labNode) {
	for _, n := range nodes {
		n.stop()
	}
}

func (n *labNode) wipe() {
	n.stop()
	n.folder = n.lab.TempDir()
}

// set changes a metric, a little after whatever came before.
func (n *labNode) set(name, value string) {
	time.Sleep(time.Second)
	n.lab.must(n.Put(ledger.Metric, name, value))
}

// cluster starts nodes that join the first, and gives them one setting.
func (l *lab) cluster(setting string, sites ...dht.Site) []*labNode {
	l.Helper()
	var nodes []*labNode
	for _, site := range sites {
		nodes = append(nodes, l.node(site, true).start(nodes[:min(1, len(nodes))]...))
	}
	nodes[0].set("m", setting)
	l.await(metrics{"m": setting}, nodes...)
	return nodes
}

type metrics = map[string]string

// differs says how the nodes fall short of being one whole cluster, with just these metrics.
func differs(want metrics, nodes ...*labNode) string {
	var sites []dht.Site
	for _, n := range nodes {
		sites = append(sites, n.site)
	}
	for _, n := range nodes {
		m := n.Membership()
		if !slices.Equal(m.Roster.Sites(), dht.NewSet(sites...)) || n.Cluster() != nodes[0].Cluster() ||
			slices.ContainsFunc(sites, func(site dht.Site) bool { return !m.Running(site) }) {
			return fmt.Sprintf("%s of cluster %v has roster %v, less %v", n.site, n.Cluster(), m.Roster.Sites(), m.Absent)
		}
		if got := n.List(ledger.Metric); !maps.Equal(got, want) {
			return fmt.Sprintf("%s has %d metrics: %.20v", n.site, len(got), got["m"])
		}
	}
	return ""
}

// await returns how long it took for differs to find nothing.
func (l *lab) await(want metrics, nodes ...*labNode) time.Duration {
	l.Helper()
	began := time.Now()
	for differs(want, nodes...) != "" {
		if time.Since(began) > 2*time.Minute {
			l.Fatal(differs(want, nodes...))
		}
		time.Sleep(250 * time.Millisecond)
	}
	return time.Since(began)
}
