package gossip

import (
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
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/cluster/identity"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/secure"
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

// A host is a node's port, its Network and its Uplink.
type host struct {
	*bufconn.Listener
	*labNode
	address string
}

func (h *host) reach(address string) *host {
	h.lab.mu.Lock()
	defer h.lab.mu.Unlock()
	if h.lab.side[address] != h.lab.side[h.address] {
		return nil
	}
	return h.lab.hosts[address]
}

func (h *host) Close() error {
	h.lab.mu.Lock()
	defer h.lab.mu.Unlock()
	delete(h.lab.hosts, h.address)
	return h.Listener.Close()
}

func (h *host) Dial(ctx context.Context, address string) (net.Conn, error) {
	other := h.reach(address)
	if other == nil || other.behindNAT {
		return nil, errors.New("no route")
	}
	near, err := other.DialContext(ctx)
	if err != nil {
		return nil, err
	}
	return &labConn{Conn: near, from: h, to: address}, nil
}

// A labConn never recovers from losing bytes to a partition, as TCP may not for minutes.
type labConn struct {
	net.Conn
	from   *host
	to     string
	broken atomic.Bool
}

func (c *labConn) loses() bool {
	l := c.from.lab
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.side[c.to] != l.side[c.from.address] {
		c.broken.Store(true)
	}
	return c.broken.Load()
}

func (c *labConn) pace(bytes int) {
	if rate := c.from.lab.rate; rate > 0 {
		time.Sleep(time.Duration(bytes) * time.Second / time.Duration(rate))
	}
}

func (c *labConn) Write(data []byte) (int, error) {
	for piece := range slices.Chunk(data, 1400) {
		if c.pace(len(piece)); c.loses() {
			continue
		}
		if _, err := c.Conn.Write(piece); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (c *labConn) Read(data []byte) (int, error) {
	for {
		n, err := c.Conn.Read(data[:min(len(data), 1400)])
		if c.pace(n); err != nil || !c.loses() {
			return n, err
		}
	}
}

// A labRelay stands for the tunnels, which are connections to the relay's port here.
type labRelay struct {
	*host
	to string
}

type labUplink struct{ *host }

func (u labUplink) Dial(address string) (Relay, error) { return labRelay{u.host, address}, nil }

func (r labRelay) Gossip(ctx context.Context) (net.Conn, error) { return r.Dial(ctx, r.to) }
func (r labRelay) Close() error                                 { return nil }

func (r labRelay) Carry(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// A labNode keeps its store and its log from one run to the next.
type labNode struct {
	*Gossip
	*ledger.Ledger
	lab     *lab
	site    dht.Site
	address string
	folder  string // of its store; empty to keep nothing
	files   identity.Config
	guard   *secure.Guard
	// refusal is why its guard has stopped, or its gossip, if that is expected.
	refusal             chan error
	behindNAT, dialsOut bool
	clock               clock.Clock
	stop                func()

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

func (n *labNode) plugIn() *host {
	h := &host{bufconn.Listen(4096), n, n.address}
	n.lab.mu.Lock()
	defer n.lab.mu.Unlock()
	n.lab.hosts[n.address] = h
	return h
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
	log := slog.New(slog.NewTextHandler(n, nil))
	n.files.Site, n.files.Data, n.files.Log = n.site, n.folder, log
	own, err := identity.Read(n.files)
	l.must(err)
	l.must(own.Enrol(book))
	n.guard, err = secure.Open(secure.Config{Identity: own, Log: log})
	l.must(err)
	h, address := n.plugIn(), netip.MustParseAddrPort(n.address)
	config := Config{Site: n.site, Listen: address, Guard: n.guard, Network: h, Ledger: book, Clock: &n.clock, Log: log}
	if n.dialsOut {
		config.Uplink = labUplink{h}
	}
	for _, seed := range seeds {
		config.Seeds = append(config.Seeds, seed.address)
	}
	g := newGossip(config, h, address)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, run := range []func(context.Context) error{g.Run, n.guard.Run} {
		running.Go(func() {
			if err := run(ctx); err != nil {
				select {
				case n.refusal <- err:
				default:
					l.Errorf("%s: %v", n.site, err)
				}
			}
		})
	}
	n.Gossip, n.Ledger = g, book
	n.stop = func() {
		n.stop = func() {}
		cancel()
		running.Wait()
		l.must(errors.Join(book.Save(), s.Close()))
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
