// Package gossip keeps a node's view of the cluster: the roster, who on it is
// live and where, and whether the node's own clock agrees with theirs. It wraps
// memberlist, and spreads the ledger.
//
// Each run of a node is a member of its own, named by its site and a random ID.
// So a restart, at any address, never waits for its predecessor to be declared
// dead, and two nodes with one name can see each other and settle it.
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
	"github.com/treeline-net/treeline/node/clock"
	"github.com/treeline-net/treeline/node/ledger"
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

	clockReplies chan *peerv1.ClockReply
	clockChecks  chan chan struct{}
	clockOffset  atomic.Pointer[time.Duration]
}

// Listen binds the gossip ports. Run releases them, or else Close must.
func Listen(config Config) (*Gossip, error) {
	transport, err := listen(config)
	if err != nil {
		return nil, err
	}
	host := config.Advertise
	if !host.IsValid() {
		host = config.Address.Addr()
	}
	g := &Gossip{
		config: config, transport: transport, address: netip.AddrPortFrom(host, uint16(transport.GetAutoBindPort())),
		joined: make(chan struct{}), clockReplies: make(chan *peerv1.ClockReply, clockPeers), clockChecks: make(chan chan struct{}),
	}
	g.members = newMembers(config, g.address)
	g.news.NumNodes, g.news.RetransmitMult = g.members.count, retransmits
	return g, nil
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
	if err = group.Wait(); err == nil && g.members.own().GetAdmitted() {
		err = g.config.Ledger.Put(ledger.Left, string(g.config.Site), "")
		g.spread(g.config.Ledger.Written())
	}
	// Peers that miss the farewell notice the silence a few seconds later.
	_ = list.Leave(leaveTimeout)
	return errors.Join(err, list.Shutdown())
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
	c.TCPTimeout = 3 * time.Second
	c.RetransmitMult = retransmits
	// Where few can confirm a suspicion, the default would wait six times the least.
	c.SuspicionMaxTimeoutMult = 2
	return c
}

// announce changes what the node says of itself.
func (g *Gossip) announce(change func(*peerv1.Member)) {
	if g.members.changeOwn(change) {
		// It is queued at once, and goes on spreading after the wait has timed out.
		_ = g.list.Load().UpdateNode(time.Nanosecond)
	}
}
