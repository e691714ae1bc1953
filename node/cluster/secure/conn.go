package secure

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
)

const (
	// strangerTime is how long a caller may take over its handshake, and then stay
	// connected without a valid credential. It is time enough to be told why.
	strangerTime = 10 * time.Second
	// maxStrangers is how many a sweep leaves connected so, and how many may be in
	// their handshake.
	maxStrangers = 1024
	// A node renews with maxRenewing peers at once, and gives each renewTimeout.
	maxRenewing  = 16
	renewTimeout = 3 * time.Second
)

// A holder is a process that has shown certificates. What it proves in any
// handshake holds for all its connections, since they share its key.
type holder struct {
	secret.Identity
	authorities atomic.Pointer[[]secret.Authority]
	conns       int // under Guard.mu
}

// A conn is a gRPC connection, in either direction.
type conn struct {
	net.Conn
	guard  *Guard
	holder *holder              // nil without a certificate
	pass   atomic.Pointer[pass] // the last that was accepted
	dialed bool

	doubted time.Time // since when it has had no valid pass, if so; belongs to sweep
	shown   *secrets  // what a dialed peer has seen of ours; belongs to renew
}

// identify returns the holder of certificates that a secret of ours has signed.
func (g *Guard) identify(chain []*x509.Certificate) (*holder, error) {
	identity, authorities, err := secret.Identify(chain)
	if err != nil || !slices.ContainsFunc(authorities, g.secrets.Load().ring.Accepts) {
		return nil, errSecret
	}
	h := &holder{Identity: identity}
	h.authorities.Store(&authorities)
	return h, nil
}

// track has sweeps check a connection until it is closed.
func (g *Guard) track(c *conn) *conn {
	c.guard = g
	g.mu.Lock()
	defer g.mu.Unlock()
	g.conns[c] = struct{}{}
	if c.holder == nil {
		return c
	}
	if known := g.holders[c.holder.Identity]; known != nil {
		known.authorities.Store(c.holder.authorities.Load())
		c.holder = known
	}
	c.holder.conns++
	g.holders[c.holder.Identity] = c.holder
	c.pass.Store(&pass{holder: c.holder})
	return c
}

func (c *conn) Close() error {
	g := c.guard
	g.mu.Lock()
	if _, open := g.conns[c]; open && c.holder != nil {
		c.holder.conns--
		if c.holder.conns == 0 {
			delete(g.holders, c.holder.Identity)
		}
	}
	delete(g.conns, c)
	g.mu.Unlock()
	return c.Conn.Close()
}

func (g *Guard) snapshot() ([]*conn, []*call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.conns)), slices.Collect(maps.Keys(g.calls))
}

// sweep ends what has no valid credential.
func (g *Guard) sweep(now time.Time) {
	conns, calls := g.snapshot()
	inUse, strangers := map[*conn]bool{}, 0
	for _, c := range calls {
		if err := g.check(c.pass, now); err != nil {
			c.end(lapse{err})
		} else {
			inUse[c.conn] = true
		}
	}
	for _, c := range conns {
		if p := c.pass.Load(); inUse[c] || p != nil && g.check(p, now) == nil {
			c.doubted = time.Time{}
			continue
		}
		if c.doubted.IsZero() {
			c.doubted = now
		}
		strangers++
		if c.dialed || now.Sub(c.doubted) > strangerTime || strangers > maxStrangers {
			go c.Close() // TLS waits seconds to say goodbye to one who does not read
		}
	}
}

// dial makes a new connection to a site's node a trusted one.
func (g *Guard) dial(ctx context.Context, raw net.Conn, site dht.Site) (*conn, error) {
	current := g.secrets.Load()
	secured := tls.Client(raw, secret.ClientTLS(current.certificate, current.ring.Authorities(), site))
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	h, err := g.identify(secured.ConnectionState().PeerCertificates)
	if err != nil {
		return nil, err
	}
	return g.track(&conn{Conn: secured, holder: h, dialed: true, shown: current}), nil
}

// renew shakes hands once more with each dialed peer after the secrets have
// changed. Both ends so prove the new secret, and their streams outlive the old.
func (g *Guard) renew(ctx context.Context) {
	current := g.secrets.Load()
	conns, _ := g.snapshot()
	var group errgroup.Group
	group.SetLimit(maxRenewing)
	for _, c := range conns {
		if c.dialed && c.shown != current {
			group.Go(func() error {
				err := g.greet(ctx, c.RemoteAddr(), c.holder.Site)
				if err == nil {
					c.shown = current
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		g.config.Log.Debug("cannot show a peer the new secrets yet", "cause", err)
	}
}

func (g *Guard) greet(ctx context.Context, address net.Addr, site dht.Site) error {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, address.Network(), address.String())
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = raw.Close() })
	c, err := g.dial(ctx, raw, site)
	if err != nil {
		return err
	}
	defer c.Close()
	// A gRPC server speaks first, once it has taken in the certificates.
	_, err = c.Read(make([]byte, 1))
	return err
}
