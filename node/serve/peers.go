package serve

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/dht"
)

const (
	// peerTimeout is how long a node waits when it asks another for a client. It allows
	// for the handshakes of a slow link.
	peerTimeout = 4 * time.Second
	// A connection to a peer is kept for peerIdle after its last call, unless there
	// are more than maxIdlePeers.
	peerIdle     = 30 * time.Second
	maxIdlePeers = 256
)

// A target is a node to call.
type target struct {
	site    dht.Site
	address netip.AddrPort
}

// peers holds the connections over which a node asks others for its clients. A
// handshake costs far more than a call.
type peers struct {
	node Node

	mu     sync.Mutex
	conns  map[target]*peerConn
	closed bool
}

type peerConn struct {
	*grpc.ClientConn
	calls int
	used  time.Time
}

// call runs f with a connection to the target, for at most peerTimeout.
func (p *peers) call(ctx context.Context, to target, f func(context.Context, grpc.ClientConnInterface) error) error {
	return p.callWithin(ctx, peerTimeout, to, f)
}

func (p *peers) callSite(ctx context.Context, limit time.Duration, site dht.Site, f func(context.Context, grpc.ClientConnInterface) error) error {
	to := target{site: site}
	if err := p.node.Inspect(ctx, func(s State) { to.address = s.Addresses[site] }); err != nil {
		return err
	}
	return p.callWithin(ctx, limit, to, f)
}

func (p *peers) callWithin(ctx context.Context, limit time.Duration, to target, f func(context.Context, grpc.ClientConnInterface) error) error {
	conn, err := p.take(to)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err = f(ctx, conn)
	// A new connection tries at once, where the old one would back off.
	p.release(to, conn, status.Code(err) == codes.Unavailable)
	return err
}

func (p *peers) take(to target) (*peerConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns[to] == nil {
		conn, err := p.node.Dial(to.site, to.address) // it connects on first use
		if err != nil {
			return nil, err
		}
		p.conns[to] = &peerConn{ClientConn: conn}
	}
	p.conns[to].calls++
	p.conns[to].used = time.Now()
	return p.conns[to], nil
}

func (p *peers) release(to target, conn *peerConn, broken bool) {
	p.mu.Lock()
	conn.calls--
	if p.conns[to] == conn && (broken || p.closed || len(p.conns) > maxIdlePeers) {
		delete(p.conns, to)
	}
	last := conn.calls == 0 && p.conns[to] != conn
	p.mu.Unlock()
	if last {
		_ = conn.Close() // it fails only if closed already
	}
}

// close keeps no connection from now on. The node's other tasks may yet make a last call.
func (p *peers) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.closeIdle(time.Now().Add(time.Hour))
}

// closeIdle lets go of the connections last used before a moment. One that is in
// use closes when its calls end.
func (p *peers) closeIdle(before time.Time) {
	var idle []*peerConn
	p.mu.Lock()
	for to, conn := range p.conns {
		if conn.used.Before(before) {
			if delete(p.conns, to); conn.calls == 0 {
				idle = append(idle, conn)
			}
		}
	}
	p.mu.Unlock()
	for _, conn := range idle {
		_ = conn.Close()
	}
}
