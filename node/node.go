// Package node runs one site: it wires the site's input, the aggregation
// engine, gossip, the streams to its peers and the public service together.
//
// A Node runs live, by the wall clock. A Replay runs in capture time.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/feed"
	"github.com/treeline-net/treeline/node/gossip"
	"github.com/treeline-net/treeline/node/serve"
)

// MaxWindow is the longest window of the built-in metrics.
const MaxWindow = aggregate.MaxWindowTicks * time.Second

// Config describes a live node. Addresses must be on loopback; port 0 takes any.
type Config struct {
	Site           dht.Site
	Listen, Gossip string
	HTTP           string   // empty for none
	Join           []string // gossip addresses of other nodes
	Window         time.Duration
	KeepDuplicates bool
	Input          *feed.Input // nil for none; the caller closes it
	Log            *slog.Logger
}

// A Node is one live site.
type Node struct {
	config   Config
	started  time.Time
	specs    []aggregate.Spec
	site     *feed.Site
	overlay  *overlay
	gossip   *gossip.Gossip
	answers  *serve.Answers
	listener net.Listener
	http     net.Listener

	// These belong to the overlay's goroutine.
	membership gossip.Membership
	measured   *treelinev1.StatusResponse // as of the site's last tick
}

// CheckWindow says why the built-in metrics cannot have this window, or returns nil.
func CheckWindow(window time.Duration) error {
	if window < time.Second || window > MaxWindow || window%time.Second != 0 {
		return fmt.Errorf("bad --window %v; give whole seconds, from 1s to %v", window, MaxWindow)
	}
	return nil
}

// New checks the config and binds the node's ports, which Run releases.
func New(config Config) (*Node, error) {
	if err := CheckWindow(config.Window); err != nil {
		return nil, err
	}
	n := &Node{config: config, started: time.Now(), specs: aggregate.Builtins(config.Window)}
	if config.Input == nil {
		n.config.Input = &feed.Input{Start: n.started}
	}
	n.answers = serve.NewAnswers(n)
	var err error
	n.site, err = feed.NewSite(feed.Config{
		Site: config.Site, Specs: n.specs, Window: config.Window, KeepDuplicates: config.KeepDuplicates,
		Since: aggregate.Tick(n.config.Input.Start.Add(time.Second - 1).Unix()),
	})
	if err != nil {
		return nil, err
	}
	if n.overlay, err = newOverlay(aggregate.Config{Site: config.Site, Specs: n.specs}, config.Log, n.answers.Publish); err != nil {
		return nil, err
	}
	if err := n.bind(); err != nil {
		for _, listener := range []net.Listener{n.listener, n.http} {
			if listener != nil {
				_ = listener.Close() // the error to report is the first
			}
		}
		return nil, err
	}
	n.measured = describeSite(n.site, n.config.Input)
	n.setMembership(n.gossip.Membership())
	return n, nil
}

func (n *Node) bind() (err error) {
	config := gossip.Config{Site: n.config.Site, Log: n.config.Log}
	if config.Address, err = loopback("--gossip", n.config.Gossip); err != nil {
		return err
	}
	for _, text := range n.config.Join {
		seed, err := loopback("--join", text)
		if err != nil {
			return err
		}
		config.Seeds = append(config.Seeds, seed)
	}
	if n.listener, err = listen("--listen", n.config.Listen); err != nil {
		return err
	}
	if n.config.HTTP != "" {
		if n.http, err = listen("--http", n.config.HTTP); err != nil {
			return err
		}
	}
	config.Listen = n.Address()
	if n.gossip, err = gossip.Listen(config); err != nil {
		return cannotListen("--gossip", config.Address, err)
	}
	return nil
}

// Address is where the node serves gRPC.
func (n *Node) Address() netip.AddrPort { return addressOf(n.listener) }

// GossipAddress is what other nodes join.
func (n *Node) GossipAddress() netip.AddrPort { return n.gossip.Address() }

// HTTPAddress is where the node serves HTTP, if it was asked to.
func (n *Node) HTTPAddress() netip.AddrPort { return addressOf(n.http) }

// Joined is closed once the node has tried to join its cluster.
func (n *Node) Joined() <-chan struct{} { return n.gossip.Joined() }

// Run serves until ctx is done, which is no error.
func (n *Node) Run(parent context.Context) error {
	group, ctx := errgroup.WithContext(parent)
	group.Go(func() error { return n.overlay.run(ctx) })
	group.Go(func() error { return n.gossip.Run(ctx) })
	group.Go(func() error { return n.followMembership(ctx) })
	group.Go(func() error { return n.play(ctx) })
	group.Go(func() error { return n.answers.Run(ctx) })
	group.Go(func() error { return n.serve(ctx) })
	if n.http != nil {
		group.Go(func() error { return serveHealth(ctx, n.http) })
	}
	if err := group.Wait(); parent.Err() == nil {
		return err
	}
	return nil
}

func (n *Node) followMembership(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-n.gossip.Changed():
			if err := n.overlay.do(ctx, func() { n.setMembership(n.gossip.Membership()) }); err != nil {
				return err
			}
		}
	}
}

func (n *Node) setMembership(m gossip.Membership) {
	n.membership = m
	n.overlay.setMembership(m)
}

func (n *Node) play(ctx context.Context) error {
	input, noted := n.config.Input, false
	return feed.Play(ctx, input, n.site, func(tick aggregate.Tick, windows []*aggregate.Window) error {
		if ended, err := input.Ended(); ended && !noted {
			noteEnd(n.config.Log, input, err)
			noted = true
		}
		measured := describeSite(n.site, input)
		measured.Tick = timestamp(tick)
		return n.overlay.do(ctx, func() {
			n.measured = measured
			n.overlay.close(windows)
		})
	})
}

func noteEnd(log *slog.Logger, input *feed.Input, cause error) {
	if log = log.With("input", input.Name); cause != nil {
		log = log.With("cause", cause)
	}
	switch {
	case input.Failed():
		log.Error("the input is gone, so answers name this site as missing; restart the node with a working one")
	case cause != nil:
		log.Warn("the capture is cut short; the site is silent from here")
	default:
		log.Info("the capture has ended; the site is silent from here")
	}
}

// serve starts answering once the node has tried to join, since before that it
// would take itself for the whole cluster.
func (n *Node) serve(ctx context.Context) error {
	select {
	case <-n.Joined():
	case <-ctx.Done():
	}
	if ctx.Err() == nil {
		n.config.Log.Info("serving", "site", n.config.Site, "listen", n.Address(), "gossip", n.GossipAddress())
	}
	server := serve.NewServer(n.overlay.links, n)
	serve.Register(server, n, n.answers)
	return serve.Run(ctx, server, n.listener)
}

func serveHealth(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
