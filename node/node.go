// Package node runs one site: it wires the site's input, the aggregation
// engine, gossip, the streams to its peers, its store and its services together.
//
// A Node runs live, by the wall clock. A Replay runs in capture time.
package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/query"
	"github.com/treeline-net/treeline/node/query/admission"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/serve"
	"github.com/treeline-net/treeline/node/site"
)

// A Node is one live site.
type Node struct {
	dialer   link.Dialer
	config   Config
	metrics  *metric.Catalog
	rules    *catalog.Catalog
	store    *store.Store
	history  *history.Store
	keeper   *history.Keeper
	ledger   *ledger.Ledger
	overlay  *overlay.Overlay
	peers    *peers.Pool
	gossip   *gossip.Gossip
	cache    *query.Cache
	gate     *admission.Gate
	alerts   *alert.Service
	server   *serve.Server
	listener net.Listener
	address  netip.AddrPort // of listener, as peers reach it
	http     net.Listener

	saveFailure  atomic.Pointer[error] // of the last write to the store
	checkpointed chan struct{}         // tells of a new checkpoint of the site's rules

	inbox    *site.Inbox
	measured atomic.Pointer[serve.SiteStatus] // as of the site's last tick

	refreshing sync.Mutex // guards what the overlay was last given
	metricSet  *metric.Set
	ruleSet    *catalog.Set
}

// New checks the config, opens the node's store and binds its ports. Run
// releases them.
func New(config Config) (*Node, error) {
	config.Clock = cmp.Or(config.Clock, new(clock.Clock))
	config.Input = cmp.Or(config.Input, &input.Input{Start: time.Now()})
	n := &Node{config: config, inbox: site.NewInbox(config.Site, config.Clock.Now)}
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
	if err := cmp.Or(checkFolder("data", config.Data), checkFolder("key-files", config.KeyFiles)); err != nil {
		return err
	}
	if _, err := config.compileOwns(exports); err != nil {
		return err
	}
	n.dialer.Network = config.Network
	n.dialer.Guard, err = secure.Open(secure.Config{
		Site: config.Site, SecretFile: config.SecretFile, CertFile: config.CertFile, KeyFile: config.KeyFile, Log: config.Log,
		Revoked: func(id string) bool { return n.ledger.Has(ledger.Revoked, id) },
	})
	if err != nil {
		return err
	}
	n.gate, err = admission.NewGate(cmp.Or(config.Admission, admission.DefaultConfig()))
	return err
}

func (n *Node) open() error {
	config := &n.config
	addresses, err := config.addresses()
	if err = cmp.Or(err, n.prepare(config.Input.Exports() != nil)); err != nil {
		return err
	}
	if n.listener, err = listen("listen", addresses.listen); err != nil {
		return err
	}
	n.address = netip.AddrPortFrom(cmp.Or(addresses.advertise, addresses.listen.Addr()), addressOf(n.listener).Port())
	if addresses.http.IsValid() {
		if n.http, err = listen("http", addresses.http); err != nil {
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
		Dialer: n.dialer, Clock: config.Clock, Log: config.Log,
	})
	if err != nil {
		return err
	}
	if err := n.openHistory(); err != nil {
		return err
	}
	n.gossip, err = gossip.Listen(gossip.Config{
		Site: config.Site, Address: addresses.gossip, Advertise: addresses.advertise, Listen: n.address, Seeds: addresses.seeds,
		Specs: aggregate.Digest(builtin.Specs(config.Window)), DeclinesHosting: config.DeclinesHosting,
		Keyring: n.dialer.Guard.Keyring(), Network: config.Network, Ledger: n.ledger, Clock: config.Clock, Log: config.Log,
	})
	if err != nil {
		return cannotListen("gossip", addresses.gossip, err)
	}
	n.connect()
	return nil
}

// connect makes the parts that answer clients and peers, from those that are open.
func (n *Node) connect() {
	log := n.config.Log
	n.peers = peers.NewPool(n.dialer, n.overlay.Address)
	n.cache = query.NewCache(n.overlay, n.rules)
	n.keeper = &history.Keeper{Store: n.history, Overlay: n.overlay, Peers: n.peers, Metrics: n.metrics, Log: log}
	n.overlay.Observe(n.keeper.Take)
	n.overlay.Observe(n.cache.Take)
	queries := &query.Service{
		Overlay: n.overlay, Peers: n.peers, Metrics: n.metrics,
		Cache: n.cache, Admission: query.NewAdmission(n.gate), ReadSite: n.Read,
	}
	n.alerts = alert.New(alert.Config{
		Ledger: n.ledger, Overlay: n.overlay, Peers: n.peers, Cache: n.cache, Metrics: n.metrics, Rules: n.rules, Log: log,
	})
	n.server = serve.New(serve.Parts{
		Address: n.address, Log: log, Guard: n.dialer.Guard, Gossip: n.gossip, Ledger: n.ledger, Overlay: n.overlay,
		Metrics: n.metrics, Rules: n.rules, Alerts: n.alerts, Queries: queries, Keeper: n.keeper,
		Inbox: n.inbox, SiteStatus: n.measured.Load, Relearn: n.Relearn,
		Refresh: n.RefreshMetrics, Files: n.files,
	})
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
		n.overlay.Run, n.peers.Run, n.gossip.Run, n.dialer.Guard.Run, n.cache.Run, n.keeper.Run,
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

func (n *Node) sendAlerts(ctx context.Context) error {
	if err := n.awaitJoin(ctx); err != nil {
		return err
	}
	return n.alerts.Run(ctx)
}

func (n *Node) serve(ctx context.Context) error {
	if err := n.awaitJoin(ctx); err != nil {
		return errors.Join(err, n.listener.Close())
	}
	n.config.Log.Info("serving", "site", n.config.Site, "listen", n.Address(), "gossip", n.GossipAddress())
	return n.server.RunGRPC(ctx, n.listener)
}

func (n *Node) serveHTTP(ctx context.Context) error {
	if n.http == nil {
		return nil
	}
	return n.server.RunHTTP(ctx, n.http)
}
