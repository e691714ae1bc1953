// Package gossip keeps a node's view of the cluster: the roster, who on it is
// live, and where each serves. It wraps memberlist.
package gossip

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/treeline-net/treeline/dht"
)

const (
	// Seeds and lost sites are called again and again, since memberlist by itself
	// heals no partition. The pause doubles from firstPause to longestPause.
	firstPause   = 250 * time.Millisecond
	longestPause = 8 * time.Second
	// callsPerRound bounds the work when many sites are lost.
	callsPerRound = 3
	// leaveTimeout is how long a stopping node tries to say so.
	leaveTimeout = time.Second
)

// Config describes a node to its peers.
type Config struct {
	Site    dht.Site
	Address netip.AddrPort // for gossip, over UDP and TCP; port 0 takes any
	Listen  netip.AddrPort // where the node serves gRPC
	Seeds   []netip.AddrPort
	Log     *slog.Logger
}

// Gossip is one node's membership of a cluster.
type Gossip struct {
	config    Config
	transport *transport
	members   *members
	joined    chan struct{}
}

// Listen binds the gossip ports. Run releases them, or else Close must.
func Listen(config Config) (*Gossip, error) {
	transport, err := listen(config.Address, config.Log)
	if err != nil {
		return nil, err
	}
	config.Address = netip.AddrPortFrom(config.Address.Addr(), uint16(transport.GetAutoBindPort()))
	members, err := newMembers(config)
	if err != nil {
		return nil, errors.Join(err, transport.Shutdown())
	}
	return &Gossip{config, transport, members, make(chan struct{})}, nil
}

// Close releases the ports of a Gossip that will not be run.
func (g *Gossip) Close() error { return g.transport.Shutdown() }

// Address is where the node gossips.
func (g *Gossip) Address() netip.AddrPort { return g.config.Address }

// BytesSent counts the gossip payload that the node has sent.
func (g *Gossip) BytesSent() uint64 { return g.transport.sent.Load() }

// Joined is closed once the node has tried its seeds for the first time.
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
	err = g.keepJoining(ctx, list)
	// Peers that miss the farewell notice the silence a few seconds later.
	_ = list.Leave(leaveTimeout)
	return errors.Join(err, list.Shutdown())
}

func (g *Gossip) settings() *memberlist.Config {
	c := memberlist.DefaultLANConfig()
	c.Name, c.Transport = string(g.config.Site), g.transport
	c.AdvertiseAddr, c.AdvertisePort = g.config.Address.Addr().String(), int(g.config.Address.Port())
	c.Delegate, c.Events, c.Alive = g.members, g.members, g.members
	c.Logger = slog.NewLogLogger(g.config.Log.Handler(), slog.LevelDebug)
	// Sites are far apart. The trees route around a silent host by themselves, so
	// gossip can afford to allow a round trip across the world, and some more.
	c.ProbeTimeout = 700 * time.Millisecond
	c.TCPTimeout = 3 * time.Second
	// A site that has been declared dead may come back at another address at once.
	c.DeadNodeReclaimTime = time.Millisecond
	return c
}

func (g *Gossip) keepJoining(ctx context.Context, list *memberlist.Memberlist) error {
	pause, first, warned := firstPause, true, false
	for {
		alone := list.NumMembers() == 1
		absent := g.members.absent(g.config.Seeds)
		rand.Shuffle(len(absent), func(i, j int) { absent[i], absent[j] = absent[j], absent[i] })
		for _, address := range absent[:min(len(absent), callsPerRound)] {
			if ctx.Err() != nil {
				break
			}
			if _, err := list.Join([]string{address.String()}); err != nil {
				if !warned && alone && pause == longestPause && slices.Contains(g.config.Seeds, address) {
					g.config.Log.Warn("no node answers at the address to join; it must be a node's gossip address. Still trying", "join", address)
					warned = true
				}
			} else if err := g.members.clash(); err != nil && alone {
				return fmt.Errorf("cannot join the cluster at %s: %w", address, err)
			}
		}
		if first {
			close(g.joined)
			first = false
		}
		pause = min(2*pause, longestPause)
		if len(absent) == 0 {
			pause = 4 * firstPause
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return nil
		}
	}
}
