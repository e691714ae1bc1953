// Package node runs one site: it wires the site's input, the aggregation
// engine, gossip, the streams to its peers, its store and its services together.
//
// A Node runs live, by the wall clock. A Replay runs in capture time.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules/ruleset"
	"github.com/treeline-net/treeline/node/serve"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/feed"
	"github.com/treeline-net/treeline/node/site/siterules"
)

// A Node is one live site.
type Node struct {
	link.Dialer
	config   Config
	started  time.Time
	catalog  *metric.Catalog
	owns     *metric.Predicate
	records  feed.Records
	rules    *ruleset.Catalog
	events   siterules.Events
	readings readings
	store    *store.Store
	history  *history.Store
	keeper   *serve.Keeper
	ledger   *ledger.Ledger
	overlay  *overlay.Overlay
	peers    *peers.Pool
	gossip   *gossip.Gossip
	answers  *serve.Answers
	queries  *serve.Admission
	listener net.Listener
	address  netip.AddrPort // of listener, as peers reach it
	http     net.Listener

	baselines    atomic.Pointer[congestion.Baselines] // as of the site's last tick
	relearn      chan chan struct{}
	checkpoint   atomic.Pointer[siterules.Checkpoint] // of the site's rules
	saveFailure  atomic.Pointer[error]                // of the last write to the store
	checkpointed chan struct{}                        // tells of a new one

	measured atomic.Pointer[siteStatus] // as of the site's last tick

	refreshing sync.Mutex // guards what the overlay was last given
	metrics    *metric.Set
	ruleSet    *ruleset.Set
}

// New checks the config, opens the node's store and binds its ports. Run
// releases them.
func New(config Config) (*Node, error) {
	config.Clock = cmp.Or(config.Clock, new(clock.Clock))
	config.Input = cmp.Or(config.Input, &feed.Input{Start: time.Now()})
	n := &Node{config: config, started: time.Now(), relearn: make(chan chan struct{})}
	n.checkpointed = make(chan struct{}, 1)
	if err := n.open(); err != nil {
		for _, held := range []io.Closer{n.listener, n.http, n.history, n.store} {
			if held != nil {
				_ = held.Close() // the error to report is the first
			}
		}
		return nil, err
	}
	return n, nil
}

// Check gives the errors of New that need no port or store to find, so it is safe
// beside a running node. exports says whether the input would be flow exports.
func Check(config Config, exports bool) error {
	config.Log = slog.New(slog.DiscardHandler)
	_, err := config.addresses()
	return cmp.Or(err, (&Node{config: config}).prepare(exports))
}

// prepare makes the parts that hold nothing open.
func (n *Node) prepare(exports bool) (err error) {
	config := &n.config
	if err := CheckWindow(config.Window); err != nil {
		return err
	}
	if err := cmp.Or(checkFolder("--data", config.Data), checkFolder("--key-files", config.KeyFiles)); err != nil {
		return err
	}
	if n.owns, err = metric.CompilePredicate(config.Owns); err != nil {
		return fmt.Errorf("bad --owns: %w", err)
	}
	if n.owns.Reads(metric.VLAN) && exports {
		return errors.New("bad --owns: VLANs are not read from flow exports; pick the site's traffic by its addresses")
	}
	n.Network = config.Network
	n.Guard, err = secure.Open(secure.Config{
		Site: config.Site, SecretFile: config.SecretFile, CertFile: config.CertFile, KeyFile: config.KeyFile, Log: config.Log,
		Revoked: func(id string) bool { return n.ledger.Has(ledger.Revoked, id) },
	})
	if err != nil {
		return err
	}
	n.peers = peers.NewPool(n.Dialer, func(site dht.Site) netip.AddrPort { return n.overlay.Address(site) })
	n.queries, err = serve.NewAdmission(n, n.peers, config.Admission)
	return err
}

func (n *Node) open() error {
	config := &n.config
	addresses, err := config.addresses()
	if err = cmp.Or(err, n.prepare(config.Input.Exports() != nil)); err != nil {
		return err
	}
	if n.listener, err = listen("--listen", addresses.listen); err != nil {
		return err
	}
	n.address = netip.AddrPortFrom(cmp.Or(addresses.advertise, addresses.listen.Addr()), addressOf(n.listener).Port())
	if addresses.http.IsValid() {
		if n.http, err = listen("--http", addresses.http); err != nil {
			return err
		}
	}
	config.moveFormerData()
	if err := n.openStore(); err != nil {
		return err
	}
	specs := n.openMetrics()
	n.overlay, err = overlay.New(overlay.Config{
		Site: config.Site, Specs: specs, Rules: n.rules.Current().NewHosts(),
		Dialer: n.Dialer, Clock: config.Clock, Log: config.Log,
	})
	if err != nil {
		return err
	}
	n.answers = serve.NewAnswers(n)
	n.overlay.Observe(n.answers.Take)
	if err := n.openHistory(); err != nil {
		return err
	}
	n.gossip, err = gossip.Listen(gossip.Config{
		Site: config.Site, Address: addresses.gossip, Advertise: addresses.advertise, Listen: n.address, Seeds: addresses.seeds,
		Specs: aggregate.Digest(builtin.Specs(config.Window)), DeclinesHosting: config.DeclinesHosting,
		Keyring: n.Guard.Keyring(), Network: config.Network, Ledger: n.ledger, Clock: config.Clock, Log: config.Log,
	})
	if err != nil {
		return cannotListen("--gossip", addresses.gossip, err)
	}
	return nil
}

// Address is where the node serves gRPC.
func (n *Node) Address() netip.AddrPort { return n.address }

// GossipAddress is what other nodes join.
func (n *Node) GossipAddress() netip.AddrPort { return n.gossip.Address() }

// HTTPAddress is where the node serves HTTP, if it was asked to.
func (n *Node) HTTPAddress() netip.AddrPort { return addressOf(n.http) }

// Joined is closed once the node has tried to join its cluster.
func (n *Node) Joined() <-chan struct{} { return n.gossip.Joined() }

// Run serves until ctx is done, which is no error.
func (n *Node) Run(parent context.Context) error {
	group, ctx := errgroup.WithContext(parent)
	for _, task := range []func(context.Context) error{
		n.overlay.Run, n.peers.Run, n.gossip.Run, n.Guard.Run, n.answers.Run, n.queries.Run, n.keeper.Run,
		n.followGossip, n.followMetrics, n.keepSaving, n.sendAlerts, n.play, n.serve, n.serveHTTP,
	} {
		group.Go(func() error { return task(ctx) })
	}
	err := group.Wait()
	if parent.Err() != nil {
		err = nil
	}
	return errors.Join(err, n.save(), n.saveRates(), n.history.Close(), n.store.Close())
}

func (n *Node) followGossip(ctx context.Context) error { return n.overlay.FollowGossip(ctx, n.gossip) }

// awaitJoin holds a task back until the node knows its cluster. Before that it
// would take itself for the whole of it.
func (n *Node) awaitJoin(ctx context.Context) error {
	select {
	case <-n.Joined():
		return cmp.Or(n.overlay.RefreshMembership(ctx, n.gossip), n.RefreshMetrics(ctx))
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *Node) serve(ctx context.Context) error {
	if err := n.awaitJoin(ctx); err != nil {
		return errors.Join(err, n.listener.Close())
	}
	n.config.Log.Info("serving", "site", n.config.Site, "listen", n.Address(), "gossip", n.GossipAddress())
	options := n.Guard.ServerOptions()
	if n.Guard == nil {
		options = append(options, serve.TakeTurns())
	}
	server := serve.NewServer(n.overlay, n, options...)
	serve.Register(server, n, n.answers, n.queries)
	return serve.Run(ctx, server, n.listener)
}
