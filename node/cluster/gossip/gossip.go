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
// Four protocols share the gossip port, beside memberlist's own. Each has its story
// at the top of its file: joining (join.go), rumours (spread.go), exchanges
// (exchange.go) and the comparing of clocks (time.go). old.go tells how a cluster is
// upgraded one node at a time.
package gossip

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// leaveTimeout is how long a stopping node tries to say so.
const leaveTimeout = time.Second

// retransmits is how often a small cluster passes news on. At memberlist's 4, about
// one node in a hundred misses it, and then waits for the next exchange.
const retransmits = 7

// Config describes a node to its peers.
type Config struct {
	Site      dht.Site
	Address   netip.AddrPort // for gossip, over UDP and TCP; port 0 takes any
	Advertise netip.Addr     // where peers reach it, if not at Address
	Listen    netip.AddrPort // where peers reach its gRPC
	Seeds     []string       // hosts and ports

	Specs           uint64 // a digest; a node with another is left out
	DeclinesHosting bool

	// Keyring encrypts gossip. Without one, only loopback addresses are believed.
	Keyring *memberlist.Keyring
	Network Network // nil for the real one
	Ledger  *ledger.Ledger
	Clock   *clock.Clock
	Log     *slog.Logger
}

// Gossip is one node's membership of a cluster.
type Gossip struct {
	config    Config
	address   netip.AddrPort // as advertised
	transport *transport
	members   *members
	list      atomic.Pointer[memberlist.Memberlist]
	news      memberlist.TransmitLimitedQueue
	joined    chan struct{}
	calls     calls
	logged    *recent       // warnings
	warnings  *recent       // those whose cause was seen again lately
	strangers *recent       // addresses at which another cluster answered
	catchUp   chan struct{} // holds a token while a starting node fetches the ledger, so that it does that once

	veteran  bool        // it has had its cluster's settings in an earlier run
	levelled atomic.Bool // an exchange has ended well in this one

	announcing chan struct{} // holds a token, so that no announcement overtakes a newer one

	clockReplies chan *peerv1.ClockReply
	clockChecks  chan chan struct{}
	clockOffset  atomic.Pointer[time.Duration]
}

// Listen binds the gossip ports. Run releases them, or else Close must.
func Listen(config Config) (*Gossip, error) {
	sockets, err := listen(config)
	if err != nil {
		return nil, err
	}
	return newGossip(config, sockets, uint16(sockets.GetAutoBindPort())), nil
}

func newGossip(config Config, sockets memberlist.NodeAwareTransport, port uint16) *Gossip {
	host := config.Advertise
	if !host.IsValid() {
		host = config.Address.Addr()
	}
	g := &Gossip{
		config: config, transport: newTransport(sockets, config.Network), address: netip.AddrPortFrom(host, port),
		joined: make(chan struct{}), strangers: newRecent(strangerPause),
		logged: newRecent(warningPause), warnings: newRecent(warningLife),
		announcing: make(chan struct{}, 1), catchUp: make(chan struct{}, 1),
		clockReplies: make(chan *peerv1.ClockReply, clockPeers), clockChecks: make(chan chan struct{}),
	}
	config.Ledger.SetOwner(ledger.Owner{
		Site: string(config.Site), Address: g.address.String(), Seeds: config.Seeds,
		Now: config.Clock.Now, Log: config.Log,
	})
	g.veteran = config.Ledger.Start()
	g.members = newMembers(config, g.address)
	g.news.NumNodes, g.news.RetransmitMult = g.members.count, retransmits
	return g
}

// Close releases the ports of a Gossip that will not be run.
func (g *Gossip) Close() error { return g.transport.Shutdown() }

// Address is what other nodes join.
func (g *Gossip) Address() netip.AddrPort { return g.address }

// BytesSent counts the gossip payload that the node has sent.
func (g *Gossip) BytesSent() uint64 { return g.transport.sent.Load() }

// Joined is closed once the node has tried its seeds, found its name free among
// those who answered, and compared its clock with theirs.
func (g *Gossip) Joined() <-chan struct{} { return g.joined }

// Changed signals that Membership has something new.
func (g *Gossip) Changed() <-chan struct{} { return g.members.changed }

// Membership is the cluster as the node sees it now.
func (g *Gossip) Membership() Membership { return g.members.snapshot() }

// Run takes part in the cluster until ctx is done, and then leaves it. It fails
// if the cluster cannot take the site's name.
func (g *Gossip) Run(ctx context.Context) error {
	list, err := memberlist.Create(g.settings())
	if err != nil {
		return errors.Join(fmt.Errorf("cannot start gossip: %w", err), g.Close())
	}
	g.list.Store(list)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return g.keepJoining(running) })
	group.Go(func() error { return g.keepTime(running) })
	group.Go(func() error { return g.keepSpreading(running) })
	group.Go(func() error { return g.members.followRoster(running) })
	group.Go(func() error { return g.keepExchanging(running) })
	err = group.Wait()
	if err == nil && g.members.own().GetAdmitted() {
		err = g.config.Ledger.Put(ledger.Left, string(g.config.Site), "")
		g.spread(g.config.Ledger.Written())
	}
	// Peers that miss the farewell notice the silence a few seconds later.
	_ = list.Leave(leaveTimeout)
	g.calls.drain(leaveTimeout)
	err = errors.Join(err, list.Shutdown())
	g.calls.wait()
	return err
}

func (g *Gossip) settings() *memberlist.Config {
	c := memberlist.DefaultLANConfig()
	c.Name, c.Transport, c.Keyring = g.members.name, g.transport, g.config.Keyring
	c.AdvertiseAddr, c.AdvertisePort = g.address.Addr().String(), int(g.address.Port())
	c.Delegate, c.Events, c.Alive = delegate{g}, g.members, g.members
	c.Logger = slog.NewLogLogger(g.config.Log.Handler(), slog.LevelDebug)
	// Sites are far apart. The trees route around a silent host by themselves, so
	// gossip can afford to allow a round trip across the world, and some more.
	c.ProbeTimeout = 700 * time.Millisecond
	// This covers a whole list of members, on a thin link. Only a node that has just
	// answered is called for one.
	c.TCPTimeout = 30 * time.Second
	c.RetransmitMult = retransmits
	// Where few can confirm a suspicion, the default would wait six times the least.
	c.SuspicionMaxTimeoutMult = 2
	return c
}

// announce changes what the node says of itself.
func (g *Gossip) announce(change func(*peerv1.Member)) {
	g.announcing <- struct{}{}
	defer func() { <-g.announcing }()
	if g.members.changeOwn(change) {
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
