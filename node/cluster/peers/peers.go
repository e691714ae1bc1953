// Package peers is the pool of connections over which a node makes single calls to
// other nodes, since a handshake costs far more than a call. The trees' streams have
// connections of their own, in package link.
package peers

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/cluster/secure"
)

// Timeout is how long a call may take by default. It allows for the handshakes of a slow link.
const Timeout = 4 * time.Second

// A connection is kept for idleTime after its last call, unless there are more than maxIdle.
const (
	idleTime      = 30 * time.Second
	maxIdle       = 256
	sweepInterval = time.Second
)

// A Pool holds a node's connections to its peers. It is safe for concurrent use.
type Pool struct {
	dialer  link.Dialer
	address func(dht.Site) netip.AddrPort

	mu     sync.Mutex
	conns  map[endpoint]*conn
	closed bool
}

// An endpoint has the address too, so that a site which has moved gets a new connection.
type endpoint struct {
	site    dht.Site
	address netip.AddrPort
}

type conn struct {
	*grpc.ClientConn
	calls int
	used  time.Time
}

// NewPool returns an empty pool. At each call it asks address where the site serves.
func NewPool(dialer link.Dialer, address func(dht.Site) netip.AddrPort) *Pool {
	return &Pool{dialer: dialer, address: address, conns: map[endpoint]*conn{}}
}

// To gives what a generated client needs to call a site's node, for at most Timeout:
//
//	peerv1.NewPeerClient(pool.To(site)).Children(ctx, request)
func (p *Pool) To(site dht.Site) Peer { return Peer{p, site, Timeout} }

// Guard is the one under which it calls.
func (p *Pool) Guard() *secure.Guard { return p.dialer.Guard }

// Ping fails unless the node of a site answers.
func (p *Pool) Ping(ctx context.Context, site dht.Site) error {
	_, err := grpc_health_v1.NewHealthClient(p.To(site)).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	return err
}

// A Peer is a grpc.ClientConnInterface that borrows a connection for each call.
type Peer struct {
	pool    *Pool
	site    dht.Site
	timeout time.Duration
}

// Within gives each call another timeout.
func (p Peer) Within(timeout time.Duration) Peer {
	p.timeout = timeout
	return p
}

// Invoke makes one call.
func (p Peer) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	to := endpoint{p.site, p.pool.address(p.site)}
	c, err := p.pool.take(to)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	err = c.Invoke(ctx, method, request, response, options...)
	// A new connection tries at once, where the old one would back off.
	p.pool.release(to, c, status.Code(err) == codes.Unavailable)
	return err
}

// NewStream borrows a connection until ctx is done, which the caller must see to. It has no timeout.
func (p Peer) NewStream(
	ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	to := endpoint{p.site, p.pool.address(p.site)}
	c, err := p.pool.take(to)
	if err != nil {
		return nil, err
	}
	stream, err := c.NewStream(ctx, desc, method, options...)
	if err != nil {
		p.pool.release(to, c, status.Code(err) == codes.Unavailable)
		return nil, err
	}
	context.AfterFunc(ctx, func() { p.pool.release(to, c, false) })
	return stream, nil
}

func (p *Pool) take(to endpoint) (*conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.conns[to]
	if c == nil {
		dialled, err := p.dialer.Dial(to.site, to.address) // it connects on first use
		if err != nil {
			return nil, err
		}
		c = &conn{ClientConn: dialled}
		p.conns[to] = c
	}
	c.calls++
	c.used = time.Now()
	return c, nil
}

func (p *Pool) release(to endpoint, c *conn, broken bool) {
	p.mu.Lock()
	c.calls--
	if p.conns[to] == c && (broken || p.closed || len(p.conns) > maxIdle) {
		delete(p.conns, to)
	}
	last := c.calls == 0 && p.conns[to] != c
	p.mu.Unlock()
	if last {
		_ = c.Close() // it fails only if closed already
	}
}

// Run closes idle connections until ctx is done, and then all. The node's other
// tasks may yet make a last call, whose connection is not kept.
func (p *Pool) Run(ctx context.Context) error {
	sweeps := time.Tick(sweepInterval)
	for {
		select {
		case now := <-sweeps:
			p.drop(func(c *conn) bool { return now.Sub(c.used) > idleTime })
		case <-ctx.Done():
			p.mu.Lock()
			p.closed = true
			p.mu.Unlock()
			p.drop(func(*conn) bool { return true })
			return nil
		}
	}
}

// drop lets go of some connections. One that is in use closes when its calls end.
func (p *Pool) drop(unwanted func(*conn) bool) {
	var idle []*conn
	p.mu.Lock()
	for to, c := range p.conns {
		if !unwanted(c) {
			continue
		}
		delete(p.conns, to)
		if c.calls == 0 {
			idle = append(idle, c)
		}
	}
	p.mu.Unlock()
	for _, c := range idle {
		_ = c.Close()
	}
}
