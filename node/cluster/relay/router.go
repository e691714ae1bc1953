package relay

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/cluster/secure"
)

// Config sets up a Router.
type Config struct {
	Site     dht.Site
	DialsOut bool
	Guard    *secure.Guard
	Network  gossip.Network // nil for the real one
	// Membership is the latest, and is not called before the first connection.
	Membership func() *gossip.Membership
}

// A Router finds the way from one node to any other. It is safe for concurrent use.
type Router struct {
	config Config
	inbox  *Inbox
	relays *peers.Pool // of the sites that this node calls
	spares spares      // of the sites that it carries
	uplink atomic.Pointer[uplink]
}

// NewRouter returns one that has no connection yet.
func NewRouter(config Config) *Router {
	r := &Router{config: config, inbox: newInbox()}
	r.relays = peers.NewPool(link.Dialer{Guard: config.Guard, Connect: r.direct}, r.addressOf)
	return r
}

// Run closes the idle connections to relays until ctx is done.
func (r *Router) Run(ctx context.Context) error { return r.relays.Run(ctx) }

// Inbox must be served as the gRPC port is.
func (r *Router) Inbox() *Inbox { return r.inbox }

func (r *Router) addressOf(site dht.Site) netip.AddrPort {
	return r.config.Membership().Addresses[site]
}

var errDetached = errors.New("this node has no relay at the moment")

// Connect opens a connection to a site's gRPC port, which is at the address unless the site dials out.
func (r *Router) Connect(ctx context.Context, site dht.Site, address netip.AddrPort) (net.Conn, error) {
	if site == r.config.Site {
		return r.inbox.dial(ctx)
	}
	if r.config.DialsOut {
		u := r.uplink.Load()
		if u == nil {
			return nil, errDetached
		}
		return open(ctx, u.client.Connect, r.config.Site, site)
	}
	switch relay := r.config.Membership().Relays[site]; relay {
	case "":
		return r.direct(ctx, site, address)
	case r.config.Site:
		return r.spares.take(ctx, site)
	default:
		return open(ctx, peerv1.NewRelayClient(r.relays.To(relay)).Connect, r.config.Site, site)
	}
}

func (r *Router) direct(ctx context.Context, _ dht.Site, address netip.AddrPort) (net.Conn, error) {
	return gossip.Dial(ctx, r.config.Network, address.String())
}
