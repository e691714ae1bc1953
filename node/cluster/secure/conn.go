package secure

import (
	"context"
	"crypto/x509"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/identity"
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
	renewTimeout = 6 * time.Second
)

// A holder is a process that has shown papers. What it proves in any
// handshake holds for all its connections, since they share its key.
type holder struct {
	holderName
	shown atomic.Pointer[[]secret.Claims]
	conns int // under Guard.mu
}

type holderName struct {
	site dht.Site
	key  secret.PublicKey
}

func newHolder(shown []secret.Claims) *holder {
	h := &holder{holderName: holderName{shown[0].Site, shown[0].Key}}
	h.shown.Store(&shown)
	return h
}

// A Conn is a connection that a guard watches, in either direction.
type Conn struct {
	net.Conn
	guard  *Guard
	holder *holder              // nil without a certificate
	pass   atomic.Pointer[pass] // the last that was accepted
	dialed bool
	route  Route // by which it was dialed, if that can be done again
	ofSite bool  // a node has called, and has had its verdict

	doubted time.Time         // since when it has had no valid pass, if so; belongs to sweep
	shown   *identity.Version // what a dialed peer has seen of ours; belongs to renew
}

// Site is the one at the other end. It is empty for a client, and without a secret.
func (c *Conn) Site() dht.Site {
	if c.holder == nil {
		return ""
	}
	return c.holder.site
}

// identify returns the holder of papers that rest on a trusted secret.
func (g *Guard) identify(certificates []*x509.Certificate) (*holder, error) {
	shown, err := secret.Identify(certificates)
	if err != nil || !slices.ContainsFunc(shown, g.trusts) {
		return nil, errSecret
	}
	return newHolder(shown), nil
}

func (g *Guard) trusts(c secret.Claims) bool { return g.config.Identity.Accepts(c.Authority) }

// judge returns the claims by which a holder is admitted now, or why it is not.
func (g *Guard) judge(h *holder, now time.Time, dialed bool) (secret.Claims, error) {
	shown := *h.shown.Load()
	i := slices.IndexFunc(shown, g.trusts)
	if i < 0 {
		return secret.Claims{}, errSecret
	}
	if h.site != "" {
		if refusal := g.config.Identity.Judge(shown[i], now, dialed); refusal != nil {
			return secret.Claims{}, refusal
		}
	}
	return shown[i], nil
}

// track has sweeps check a connection until it is closed.
func (g *Guard) track(c *Conn) *Conn {
	c.guard = g
	g.mu.Lock()
	defer g.mu.Unlock()
	g.conns[c] = struct{}{}
	if c.holder == nil {
		return c
	}
	if known := g.holders[c.holder.holderName]; known != nil {
		known.shown.Store(c.holder.shown.Load())
		c.holder = known
	}
	c.holder.conns++
	g.holders[c.holder.holderName] = c.holder
	c.pass.Store(&pass{holder: c.holder, dialed: c.dialed})
	return c
}

// Close ends the connection, and its watching.
func (c *Conn) Close() error {
	if c.guard != nil {
		c.guard.untrack(c)
	}
	return c.Conn.Close()
}

func (g *Guard) untrack(c *Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, open := g.conns[c]; open && c.holder != nil {
		c.holder.conns--
		if c.holder.conns == 0 {
			delete(g.holders, c.holder.holderName)
		}
	}
	delete(g.conns, c)
}

func (g *Guard) snapshot() ([]*Conn, []*call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.conns)), slices.Collect(maps.Keys(g.calls))
}

// sweep ends what has no valid credential. A client is left some time to be told why.
func (g *Guard) sweep(now time.Time) {
	conns, calls := g.snapshot()
	inUse, strangers := map[*Conn]bool{}, 0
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
		if c.Site() != "" || now.Sub(c.doubted) > strangerTime || strangers > maxStrangers {
			go c.Close() // TLS waits seconds to say goodbye to one who does not read
		}
	}
}

// renew shakes hands once more with each dialed peer after the secrets have
// changed. Both ends so prove the new secret, and their streams outlive the old.
func (g *Guard) renew(ctx context.Context) {
	current := g.config.Identity.Current()
	conns, _ := g.snapshot()
	var group errgroup.Group
	group.SetLimit(maxRenewing)
	for _, c := range conns {
		if c.route != nil && c.shown != current {
			group.Go(func() error {
				err := g.greet(ctx, c.route, c.Site())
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

func (g *Guard) greet(ctx context.Context, route Route, site dht.Site) error {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	c, err := g.Dial(ctx, route, site)
	if err != nil {
		return err
	}
	return c.Close()
}
