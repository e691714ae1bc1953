package gossip

import (
	"bufio"
	"context"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

// bindAttempts is how often to ask for any free port: the one that TCP is given
// may be taken for UDP.
const bindAttempts = 10

// A Network stands between a node and its peers, to rehearse faults.
type Network interface {
	Dial(ctx context.Context, address string) (net.Conn, error)
	// Send passes a datagram on by calling send, at once, later or never.
	Send(address string, send func())
}

// A transport is memberlist's own, counting the bytes that it sends and setting apart
// the connections that begin an exchange. Shutdown ends every connection.
type transport struct {
	memberlist.NodeAwareTransport
	network   Network
	sent      atomic.Uint64
	streams   chan net.Conn // for memberlist
	exchanges chan net.Conn
	ctx       context.Context
	stop      context.CancelFunc
}

func listen(c Config) (*memberlist.NetTransport, error) {
	address := c.Address
	config := &memberlist.NetTransportConfig{
		BindAddrs: []string{address.Addr().String()}, BindPort: int(address.Port()),
		Logger: slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug),
	}
	inner, err := memberlist.NewNetTransport(config)
	for attempt := 1; err != nil && address.Port() == 0 && attempt < bindAttempts; attempt++ {
		inner, err = memberlist.NewNetTransport(config)
	}
	return inner, err
}

func newTransport(sockets memberlist.NodeAwareTransport, network Network) *transport {
	t := &transport{
		NodeAwareTransport: sockets, network: network, streams: make(chan net.Conn), exchanges: make(chan net.Conn),
	}
	t.ctx, t.stop = context.WithCancel(context.Background())
	go t.accept()
	return t
}

func (t *transport) accept() {
	for {
		select {
		case conn := <-t.NodeAwareTransport.StreamCh():
			go t.route(t.track(conn))
		case <-t.ctx.Done():
			return
		}
	}
}

// route hands a connection on by its first byte.
func (t *transport) route(conn *trackedConn) {
	_ = conn.SetReadDeadline(time.Now().Add(helloTimeout)) // the read fails if this did
	first, err := conn.reader.Peek(1)
	if err != nil {
		_ = conn.Close()
		return
	}
	taker := t.streams
	if first[0] == exchangeMark {
		taker = t.exchanges
	}
	select {
	case taker <- conn:
	case <-time.After(time.Second): // nobody listens any more
		_ = conn.Close()
	case <-t.ctx.Done():
	}
}

func (t *transport) StreamCh() <-chan net.Conn { return t.streams }

func (t *transport) Shutdown() error {
	defer t.stop()
	return t.NodeAwareTransport.Shutdown()
}

func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	t.sent.Add(uint64(len(packet)))
	if t.network == nil {
		return t.NodeAwareTransport.WriteToAddress(packet, to)
	}
	packet = slices.Clone(packet)
	t.network.Send(to.Addr, func() { _, _ = t.NodeAwareTransport.WriteToAddress(packet, to) })
	return time.Now(), nil
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	conn, err := Dial(ctx, t.network, to.Addr)
	if err != nil {
		return nil, err
	}
	return t.track(conn), nil
}

// Dial opens a TCP connection through a network, or directly if that is nil.
func Dial(ctx context.Context, network Network, address string) (net.Conn, error) {
	if network != nil {
		return network.Dial(ctx, address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

type trackedConn struct {
	net.Conn
	reader  *bufio.Reader
	sent    *atomic.Uint64
	untrack func() bool
}

func (t *transport) track(conn net.Conn) *trackedConn {
	return &trackedConn{conn, bufio.NewReader(conn), &t.sent, context.AfterFunc(t.ctx, func() { _ = conn.Close() })}
}

func (c *trackedConn) Read(data []byte) (int, error) { return c.reader.Read(data) }

func (c *trackedConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	c.sent.Add(uint64(n))
	return n, err
}

func (c *trackedConn) Close() error {
	c.untrack()
	return c.Conn.Close()
}
