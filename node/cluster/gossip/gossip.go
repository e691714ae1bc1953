// Package gossip keeps a node's view of the cluster: the roster, who on it is
// live and where, and whether the node's own clock agrees with theirs. It wraps
// memberlist, and spreads the ledger.
//
// It owns the gossip port and the ledger's entries about sites. It reads the clock and
// merges what peers send into the ledger, but never looks into a setting, never touches
// the disk, and calls nothing above it: others wait on Changed and read Membership.
//
// Each run of a node is a member of its own, named by its site and a random ID.
// So a restart, at any address, never waits for its predecessor to be declared
// dead, and two nodes with one name can see each other and settle it.
//
// Several protocols share the gossip port, beside memberlist's own. Each has its story at the top
// of its file: connections (transport.go, channel.go), joining (join.go), rumours (spread.go),
// exchanges (exchange.go), probes (probe.go), calling back (reach.go), hearing of revocations
// (vet.go) and the comparing of clocks (time.go). attach.go tells how a node takes part that can only dial out.
package gossip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/secure"
)

// leaveTimeout is how long a stopping node tries to say so.
const leaveTimeout = time.Second

// retransmits is how often a node passes a rumour on. About one in a thousand misses it,
// and soon finds that out from a probe.
const retransmits = 7

// pushPullInterval is the time between swaps of the list of members. Each costs a
// handshake, and a node that finds its list to differ does not wait for it.
const pushPullInterval = 5 * time.Minute

// Config describes a node to its peers.
type Config struct {
	Site      dht.Site
	Address   netip.AddrPort // for gossip; port 0 takes any
	Advertise netip.Addr     // where peers reach it, if not at Address
	Listen    netip.AddrPort // where peers reach its gRPC
	Seeds     []string       // hosts and ports
	// Uplink is set at a node that dials out. Its seeds are gRPC addresses, and it has none of its own.
	Uplink Uplink

	Specs           uint64 // a digest; a node with another is left out
	DeclinesHosting bool

	Guard   *secure.Guard // without one, only loopback addresses are believed
	Network Network       // nil for the real one
	Ledger  *ledger.Ledger
	Clock   *clock.Clock
	Log     *slog.Logger
}

// Gossip is one node's membership of a cluster.
type Gossip struct {
	config    Config
	address   netip.AddrPort // as advertised
	transport *transport
	channels  *channels
	members   *members
	list      atomic.Pointer[memberlist.Memberlist]
	news      memberlist.TransmitLimitedQueue
	joined    chan struct{}
	calls     calls
	logged    *recent       // warnings
	warnings  *recent       // those whose cause was seen again lately
	strangers *recent       // addresses at which another cluster answered
	witnesses *recent       // those at which a lost node has just answered
	vetting   chan struct{} // holds a token, so that many sites wait for one round of calls
	catchUp   chan struct{} // holds a token while a starting node fetches the ledger, so that it does that once

	differing atomic.Pointer[member] // the last whose answer to a probe showed another ledger
	disagreed atomic.Int32           // how many such answers in a row have shown other members
	reached   bool                   // a peer has called back; belongs to keepJoining

	carried    carried                    // at a relay
	attachment atomic.Pointer[attachment] // at a node that dials out

	veteran  bool        // it has had its cluster's settings in an earlier run
	levelled atomic.Bool // an exchange has ended well in this one

	announcing chan struct{} // holds a token, so that no announcement overtakes a newer one

	clockReplies chan *peerv1.ClockReply
	clockChecks  chan chan struct{}
	clockOffset  atomic.Pointer[time.Duration]
}

// Listen binds the gossip port. Run releases it, or else Close must.
func Listen(config Config) (*Gossip, error) {
	if config.Uplink != nil {
		return newGossip(config, nil, netip.AddrPort{}), nil
	}
	sockets := net.ListenConfig{KeepAlive: -1} // see Dial
	listener, err := sockets.Listen(context.Background(), "tcp", config.Address.String())
	if err != nil {
		return nil, err
	}
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()
	return newGossip(config, listener, netip.AddrPortFrom(cmp.Or(config.Advertise, config.Address.Addr()), port)), nil
}

func newGossip(config Config, listener net.Listener, address netip.AddrPort) *Gossip {
	g := &Gossip{
		config: config, transport: newTransport(listener, config), address: address,
		joined: make(chan struct{}), strangers: newRecent(strangerPause),
		witnesses: newRecent(witnessLife), vetting: make(chan struct{}, 1),
		logged: newRecent(warningPause), warnings: newRecent(warningLife),
		announcing: make(chan struct{}, 1), catchUp: make(chan struct{}, 1),
		clockReplies: make(chan *peerv1.ClockReply, clockPeers), clockChecks: make(chan chan struct{}),
	}
	config.Ledger.SetOwner(ledger.Owner{
		Site: string(config.Site), Address: g.RosterAddress(), Seeds: config.Seeds,
		Now: config.Clock.Now, Log: config.Log,
	})
	g.veteran = config.Ledger.Start()
	g.members = newMembers(config, g.address)
	g.members.onChange = func() { g.carried.each(func(c *carriage) { signal(c.moved) }) }
	g.channels = newChannels(g.transport,
		&peerv1.Caller{Site: string(config.Site), Gossip: address.String(), Listen: config.Listen.String()})
	g.news.NumNodes, g.news.RetransmitMult = func() int { return 1 }, retransmits // so, whatever its size
	return g
}

// RosterAddress is Address, as the ledger has it.
func (g *Gossip) RosterAddress() string {
	if g.config.Uplink != nil {
		return ledger.DialsOut
	}
	return g.address.String()
}

// Close releases the port of a Gossip that will not be run.
func (g *Gossip) Close() error { return g.transport.Shutdown() }

// Address is what other nodes join. It is not valid at a node that dials out.
func (g *Gossip) Address() netip.AddrPort { return g.address }

// BytesSent counts the gossip payload that the node has sent.
func (g *Gossip) BytesSent() uint64 { return g.transport.sent.Load() }

// Joined is closed once the node has tried its seeds, found its name free among
// those who answered, and compared its clock with theirs.
func (g *Gossip) Joined() <-chan struct{} { return g.joined }

// Changed signals that Membership has something new.
func (g *Gossip) Changed() <-chan struct{} { return g.members.changed }

// Membership is the cluster as the node sees it now.
func (g *Gossip) Membership() Membership {
	m := g.members.snapshot()
	if relay := g.Relay(); relay != "" {
		m.Relays[g.config.Site] = relay
	}
	return m
}

// Run takes part in the cluster until ctx is done, and then leaves it. It fails
// if the cluster cannot take the site's name.
func (g *Gossip) Run(ctx context.Context) error {
	if g.config.Uplink != nil {
		return g.runAttached(ctx)
	}
	list, err := memberlist.Create(g.settings())
	if err != nil {
		return errors.Join(fmt.Errorf("cannot start gossip: %w", err), g.Close())
	}
	g.list.Store(list)
	go g.transport.accept(g.Serve)
	err = g.runTasks(ctx, g.keepJoining, g.keepExchanging, g.keepNotes)
	g.spread(g.config.Ledger.Written())
	// Peers that miss the farewell notice the silence a few seconds later.
	_ = list.Leave(leaveTimeout)
	g.calls.drain(leaveTimeout)
	err = errors.Join(err, list.Shutdown())
	g.calls.wait()
	return err
}

// runTasks adds those that every node has. If none has failed, it notes that the site has left.
func (g *Gossip) runTasks(ctx context.Context, tasks ...func(context.Context) error) error {
	group, running := errgroup.WithContext(ctx)
	for _, task := range append(tasks, g.keepTime, g.keepSpreading, g.members.followRoster) {
		group.Go(func() error { return task(running) })
	}
	if err := group.Wait(); err != nil || !g.members.own().GetAdmitted() {
		return err
	}
	return g.config.Ledger.Put(ledger.Left, string(g.config.Site), "")
}

func (g *Gossip) settings() *memberlist.Config {
	c := memberlist.DefaultLANConfig()
	c.Name, c.Transport = g.members.name, g.channels
	c.UDPBufferSize, c.EnableCompression = maxPacket, false
	c.AdvertiseAddr, c.AdvertisePort = g.address.Addr().String(), int(g.address.Port())
	c.Delegate, c.Ping, c.Events, c.Alive = delegate{g}, delegate{g}, g.members, g.members
	c.Logger = slog.NewLogLogger(g.config.Log.Handler(), slog.LevelDebug)
	// Sites are far apart. The trees route around a silent host by themselves, so
	// gossip can afford to allow a round trip across the world, and some more.
	c.ProbeTimeout = 700 * time.Millisecond
	// This covers a whole list of members, on a thin link. Only a node that has just
	// answered is called for one.
	c.TCPTimeout = 30 * time.Second
	c.RetransmitMult = 3 // a probe finds out what is missed
	// A probe that is late for a handshake must not cause many more of them.
	c.IndirectChecks = 2
	c.DisableTcpPingsForNode = func(name string) bool { return g.channels.isOpening(g.members.named(name)) }
	c.PushPullInterval = pushPullInterval
	// Where few can confirm a suspicion, the default would wait six times the least.
	c.SuspicionMaxTimeoutMult = 2
	return c
}

// announce changes what the node says of itself.
func (g *Gossip) announce(change func(*peerv1.Member)) {
	g.announcing <- struct{}{}
	defer func() { <-g.announcing }()
	switch {
	case !g.members.changeOwn(change):
	case g.config.Uplink != nil:
		g.tellRelay()
	default:
		// It is queued at once, and goes on spreading after the wait has timed out.
		_ = g.list.Load().UpdateNode(time.Nanosecond)
	}
}

// warn logs a lasting trouble, and then keeps quiet about its subject for a while.
func (g *Gossip) warn(message, subject string, facts ...any) {
	warning := message
	if subject != "" {
		warning = subject + ": " + message
	}
	g.warnings.add(warning)
	if !g.logged.has(warning) && g.logged.add(warning) {
		g.config.Log.Warn(message, facts...)
	}
}

// Warnings lists, in order, what has been wrong between the node and others in the last minute.
func (g *Gossip) Warnings() []string { return g.warnings.keys() }
