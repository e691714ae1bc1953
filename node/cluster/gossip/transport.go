package gossip

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/sleep"
)

// All gossip goes over TCP and, where the cluster has a secret, over TLS between two sites' own
// keys. So there is no key that all share, and shutting one site out disturbs no other.
// The first byte on a connection is a mark, which says what it is for.
const (
	exchangeMark    = 'T'
	channelMark     = 'P'
	memberlistMark  = 'M'
	callBackMark    = 'C'
	attachMark      = 'A'
	revocationsMark = 'R'
)

const (
	dialTimeout = 3 * time.Second
	// A node that has taken a connection may be slow to answer on it, as when a hundred join it at once.
	answerTimeout = 10 * time.Second
	// maxAccepted bounds the connections that other nodes have open to this one's gossip.
	maxAccepted = 4096
	acceptPause = 100 * time.Millisecond
)

// errHungUp says that something took the connection, but does not speak as this node does.
var errHungUp = errors.New("it hung up: it has another secret or none, or is of an earlier release")

// A Network stands between a node and its peers, to rehearse faults.
type Network interface {
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// Dial opens a TCP connection through a network, or directly if that is nil. It has no
// keep-alives: whoever uses one notices silence sooner, and hundreds of them would add up.
func Dial(ctx context.Context, network Network, address string) (net.Conn, error) {
	if network != nil {
		return network.Dial(ctx, address)
	}
	dialer := net.Dialer{KeepAlive: -1}
	return dialer.DialContext(ctx, "tcp", address)
}

// A transport makes and takes a node's gossip connections, and counts the bytes that it sends on
// them. Shutdown ends them all.
type transport struct {
	listener net.Listener // nil at a node that dials out
	guard    *secure.Guard
	network  Network
	sent     atomic.Uint64
	accepted atomic.Int64
	ctx      context.Context
	stop     context.CancelFunc
}

func newTransport(listener net.Listener, config Config) *transport {
	t := &transport{listener: listener, guard: config.Guard, network: config.Network}
	t.ctx, t.stop = context.WithCancel(context.Background())
	return t
}

func (t *transport) Shutdown() error {
	t.stop()
	if t.listener == nil {
		return nil
	}
	return t.listener.Close()
}

// accept has each caller that the guard admits served, until Shutdown.
func (t *transport) accept(serve func(net.Conn, dht.Site)) {
	for t.ctx.Err() == nil {
		raw, err := t.listener.Accept()
		if err != nil {
			sleep.For(t.ctx, acceptPause) // the process may be out of files
			continue
		}
		go func() {
			defer raw.Close()
			defer context.AfterFunc(t.ctx, func() { _ = raw.Close() })()
			defer t.accepted.Add(-1)
			if t.accepted.Add(1) > maxAccepted {
				return
			}
			if secured, err := t.guard.Server(raw); err == nil {
				serve(secured, secured.Site())
			}
		}()
	}
}

func (t *transport) route(address string) secure.Route {
	return func(ctx context.Context) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		return Dial(ctx, t.network, address)
	}
}

// dial calls a site's node, or any if site is empty.
func (t *transport) dial(site dht.Site, route secure.Route, mark byte) (*conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, answerTimeout)
	defer cancel()
	secured, err := t.guard.Dial(ctx, route, site)
	if err != nil {
		return nil, err
	}
	return t.open(secured, secured.Site(), mark), nil
}

// A conn is a connection of gossip.
type conn struct {
	net.Conn
	site    dht.Site // at the other end; empty without a secret
	reader  *bufio.Reader
	mark    []byte // until it has gone out with the first write
	sent    *atomic.Uint64
	closed  context.Context
	release context.CancelFunc
}

// open makes a conn for the one who has called.
func (t *transport) open(inner net.Conn, site dht.Site, mark byte) *conn {
	c := t.track(inner, site)
	c.mark = []byte{mark}
	return c
}

func (t *transport) track(inner net.Conn, site dht.Site) *conn {
	c := &conn{Conn: inner, site: site, reader: bufio.NewReader(inner), sent: &t.sent}
	c.closed, c.release = context.WithCancel(t.ctx)
	context.AfterFunc(c.closed, func() { _ = inner.Close() })
	return c
}

func (c *conn) Read(data []byte) (int, error) { return c.reader.Read(data) }

func (c *conn) Write(data []byte) (int, error) {
	marked := len(c.mark)
	if marked > 0 {
		data, c.mark = append(c.mark, data...), nil
	}
	n, err := c.Conn.Write(data)
	c.sent.Add(uint64(n))
	return max(n-marked, 0), err
}

// Close does not wait, as TLS would for a peer that does not read.
func (c *conn) Close() error {
	c.release()
	return nil
}

// Serve answers a connection from a site's node, and returns when that has ended.
func (g *Gossip) Serve(inner net.Conn, site dht.Site) {
	c := g.transport.track(inner, site)
	defer inner.Close() // at once, so that it comes before the closing of what lies beneath
	defer c.Close()
	_ = c.SetReadDeadline(time.Now().Add(answerTimeout)) // the read fails if this did
	mark, err := c.reader.ReadByte()
	if err != nil {
		return
	}
	if mark == revocationsMark {
		g.tellRevocations(c) // to anybody, or two nodes could each wait for the other
		return
	}
	if !g.admits(site) {
		return
	}
	switch mark {
	case exchangeMark:
		_ = g.converse(c, false, false) // the caller tries again
	case channelMark:
		g.channels.accept(c)
	case memberlistMark:
		g.channels.hand(c)
	case callBackMark:
		g.callBack(c)
	case attachMark:
		g.carry(c)
	}
}

// hungUp marks the error of a first message, or of a handshake, that met no node like this one.
func hungUp(err error) error {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	if notTLS || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, proto.Error) {
		return errors.Join(errHungUp, err)
	}
	return err
}
