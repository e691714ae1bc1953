// Package node wires the parts of one site's node together, and does nothing else. The parts
// are the folders beneath it, and each imports only those that come after it here:
//
//	serve    gRPC, HTTP, /metrics and the page
//	alert    alerts, their notices, and incidents
//	query    the cache of answers, subscriptions, breakdowns and admission
//	history  past answers and their keepers, and kept flows
//	offline  analyze and doctor
//	input    captures, interfaces and flow exports, and the feed of a live site
//	site     what one site measures in a second
//	metric   specs, keys and predicates
//	rules    the rule language, its engine and its placement
//	cluster  gossip, the ledger, the store, the overlay, peers, relays and credentials
//	config   flags, files and units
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
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/cluster/relay"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/feed"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/metric/serves"
	"github.com/treeline-net/treeline/node/metric/trees"
	"github.com/treeline-net/treeline/node/query"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/serve"
	"github.com/treeline-net/treeline/node/site/flood"
	"github.com/treeline-net/treeline/node/site/flood/floods"
)

// A Node is one live site.
type Node struct {
	// It holds these open.
	grpc, http net.Listener
	store      *store.Store
	history    *history.Store
	kept       *kept.Store

	ledger *ledger.Ledger
	floods *query.FloodRelay
	server *serve.Server // which has every other part
}

// New checks the config, opens the node's store and binds its ports. Run releases them.
func New(config Config) (*Node, error) {
	config.Clock = cmp.Or(config.Clock, new(clock.Clock))
	config.Input = cmp.Or(config.Input, &input.Input{Start: time.Now()})
	n := &Node{}
	if err := n.open(&config); err != nil {
		for _, held := range []io.Closer{n.grpc, n.http, n.kept, n.history, n.store} {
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
	_, err := config.check(exports)
	return err
}

// open makes the parts, each from those before it.
func (n *Node) open(c *Config) error {
	given, err := c.check(c.Input.Exports() != nil)
	if err != nil {
		return err
	}
	if err := n.bind(given.addresses); err != nil {
		return err
	}
	if err := n.openFiles(c); err != nil {
		return err
	}
	if err := given.guard.Identity().Enrol(n.ledger); err != nil {
		return err
	}
	memory, err := feed.Recall(n.store, c.Input)
	if err != nil {
		return err
	}

	at, builtIns := given.addresses, builtin.Specs(c.Window)
	p := serve.Parts{Guard: given.guard, Ledger: n.ledger, Kept: n.kept, Log: c.Log}
	p.Address = netip.AddrPortFrom(cmp.Or(at.advertise, at.listen.Addr()), addressOf(n.grpc).Port())
	p.Rules = catalog.New(n.ledger, c.Log)
	p.Metrics = metric.NewCatalog(builtIns, n.ledger, p.Rules, c.keyFolder(), c.Log)
	p.Serves = serves.NewCatalog(n.ledger, c.Clock.Now, c.Log)
	p.Floods = floods.NewCatalog(n.ledger, c.Log)
	p.Router = relay.NewRouter(relay.Config{
		Site: c.Site, DialsOut: at.dialsOut, Guard: p.Guard, Network: c.Network,
		Membership: func() *gossip.Membership { return &p.Overlay.Snapshot().Membership },
	})
	dialer := link.Dialer{Guard: p.Guard, Connect: p.Router.Connect}
	p.Overlay, err = overlay.New(overlay.Config{
		Site: c.Site, Specs: p.Metrics.Current().Specs(), Rules: p.Rules.Current().NewHosts(),
		Dialer: dialer, Clock: c.Clock, Log: c.Log,
	})
	if err != nil {
		return err
	}
	membership := gossip.Config{
		Site: c.Site, Address: at.gossip, Advertise: at.advertise, Listen: p.Address, Seeds: at.seeds,
		Specs: aggregate.Digest(builtIns), DeclinesHosting: c.DeclinesHosting,
		Guard: p.Guard, Network: c.Network, Ledger: n.ledger, Clock: c.Clock, Log: c.Log,
	}
	if at.dialsOut {
		membership.Uplink = p.Router
	}
	// Nothing may fail after this, since only its Run releases gossip's port.
	p.Gossip, err = gossip.Listen(membership)
	if err != nil {
		return cannotListen("gossip", at.gossip, err)
	}
	p.Guard.SetVetter(p.Gossip.Vet)

	pool, cache := peers.NewPool(dialer, p.Overlay.Address), query.NewCache(p.Overlay, p.Rules)
	p.Trees = &trees.Follower{Metrics: p.Metrics, Rules: p.Rules, Overlay: p.Overlay}
	p.Feed = feed.New(feed.Config{
		Site: c.Site, Window: c.Window, KeepDuplicates: c.KeepDuplicates, Owns: given.owns, Input: c.Input,
		Judging: c.Judging, Memory: memory,
		Metrics: p.Metrics, Rules: p.Rules, Serves: p.Serves, Overlay: p.Overlay, Gossip: p.Gossip,
		Ledger: n.ledger, Store: n.store, Folder: c.Data, Keeper: n.kept.Keeper, Clock: c.Clock, Log: c.Log,
		Floods: p.Floods,
	})
	p.Keeper = &history.Keeper{
		Store: n.history, Overlay: p.Overlay, Peers: pool, Metrics: p.Metrics, Rules: p.Rules, Serves: p.Serves,
		Policy: func() privacy.Policy { return privacy.Of(n.ledger) }, Log: c.Log,
	}
	p.Queries = &query.Service{
		Overlay: p.Overlay, Peers: pool, Metrics: p.Metrics, Feed: p.Feed,
		Cache: cache, Admission: query.NewAdmission(given.gate),
		Flows: n.flows(c),
	}
	p.Page = cmp.Or(given.page, n.ownPageURL(p.Address.Addr()))
	explainer := incident.Explainer{Why: p.Queries.Why}
	if p.Guard.MayAsk() {
		explainer.Flows = p.Queries
	}
	p.Alerts = alert.New(alert.Config{
		Ledger: n.ledger, Overlay: p.Overlay, Peers: pool, Cache: cache, Metrics: p.Metrics, Rules: p.Rules, Log: c.Log,
		Records: p.Keeper, Explainer: explainer, Page: p.Page,
		FloodSettings: func() *flood.Settings { return p.Floods.Current().Settings },
	})
	p.Overlay.Observe(p.Keeper.Take)
	p.Overlay.Observe(cache.Take)
	n.floods = &query.FloodRelay{Site: c.Site, Cache: cache, Floods: p.Floods, Log: c.Log}
	n.server = serve.New(p)
	return nil
}

// Address is where the node serves gRPC.
func (n *Node) Address() netip.AddrPort { return n.server.Address }

// GossipAddress is what other nodes join.
func (n *Node) GossipAddress() netip.AddrPort { return n.server.Gossip.Address() }

// HTTPAddress is where the node serves HTTP, if it was asked to.
func (n *Node) HTTPAddress() netip.AddrPort { return addressOf(n.http) }

// Joined is closed once the node has tried to join its cluster.
func (n *Node) Joined() <-chan struct{} { return n.server.Gossip.Joined() }

// Run serves until ctx is done, which is no error.
func (n *Node) Run(parent context.Context) error {
	p := &n.server.Parts
	group, ctx := errgroup.WithContext(parent)
	start := func(tasks ...func(context.Context) error) {
		for _, task := range tasks {
			group.Go(func() error { return task(ctx) })
		}
	}
	start(p.Guard.Run, p.Gossip.Run, p.Overlay.Run, n.followGossip, p.Trees.Run, p.Serves.Run, p.Feed.KeepSaving)
	start(p.Keeper.Run, n.kept.Run, p.Queries.Peers.Run, p.Queries.Cache.Run, p.Floods.Run, p.Router.Run, n.serveHTTP)
	// Before it knows its cluster, a node would take itself for the whole of it.
	start(func(ctx context.Context) error {
		if err := n.awaitJoin(ctx); err != nil {
			return errors.Join(err, n.grpc.Close())
		}
		start(n.followPrivacy, p.Feed.Run, n.floods.Run, p.Alerts.Run, n.serveGRPC)
		return nil
	})
	err := group.Wait()
	if parent.Err() != nil {
		err = nil
	}
	return errors.Join(err, p.Feed.Save(), p.Keeper.Save(), n.kept.Close(), n.history.Close(), n.store.Close())
}

func (n *Node) followGossip(ctx context.Context) error {
	return n.server.Overlay.FollowGossip(ctx, n.server.Gossip)
}

// awaitJoin returns once the node has the cluster's sites, metrics, rules and serves.
func (n *Node) awaitJoin(ctx context.Context) error {
	p := &n.server.Parts
	select {
	case <-n.Joined():
		p.Serves.Refresh()
		p.Floods.Refresh()
		return cmp.Or(p.Overlay.RefreshMembership(ctx, p.Gossip), p.Trees.Refresh(ctx))
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *Node) serveGRPC(ctx context.Context) error { return n.server.RunGRPC(ctx, n.grpc) }

func (n *Node) serveHTTP(ctx context.Context) error {
	if n.http == nil {
		return nil
	}
	return n.server.RunHTTP(ctx, n.http)
}
