package gossip

import (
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

// A transport is memberlist's own, counting the bytes that it sends.
type transport struct {
	*memberlist.NetTransport
	network Network
	sent    atomic.Uint64
	streams chan net.Conn
	ctx     context.Context
	stop    context.CancelFunc
}

func listen(c Config) (*transport, error) {
	address := c.Address
	config := &memberlist.NetTransportConfig{
		BindAddrs: []string{address.Addr().String()}, BindPort: int(address.Port()),
		Logger: slog.NewLogLogger(c.Log.Handler(), slog.LevelDebug),
	}
	inner, err := memberlist.NewNetTransport(config)
	for attempt := 1; err != nil && address.Port() == 0 && attempt < bindAttempts; attempt++ {
		inner, err = memberlist.NewNetTransport(config)
	}
	if err != nil {
		return nil, err
	}
	t := &transport{NetTransport: inner, network: c.Network, streams: make(chan net.Conn)}
	t.ctx, t.stop = context.WithCancel(context.Background())
	go t.accept()
	return t, nil
}

func (t *transport) accept() {
	for {
		select {
		case conn := <-t.NetTransport.StreamCh():
			select {
			case t.streams <- countedConn{conn, &t.sent}:
			case <-time.After(time.Second): // nobody listens any more
				_ = conn.Close()
			}
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *transport) StreamCh() <-chan net.Conn { return t.streams }

func (t *transport) Shutdown() error {
	defer t.stop()
	return t.NetTransport.Shutdown()
}

func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	t.sent.Add(uint64(len(packet)))
	if t.network == nil {
		return t.NetTransport.WriteToAddress(packet, to)
	}
	packet = slices.Clone(packet)
	t.network.Send(to.Addr, func() { _, _ = t.NetTransport.WriteToAddress(packet, to) })
	return time.Now(), nil
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	conn, err := Dial(ctx, t.network, to.Addr)
	if err != nil {
		return nil, err
	}
	return countedConn{conn, &t.sent}, nil
}

// Dial opens a TCP connection through a network, or directly if that is nil.
func Dial(ctx context.Context, network Network, address string) (net.Conn, error) {
	if network != nil {
		return network.Dial(ctx, address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

type countedConn struct {
	net.Conn
	sent *atomic.Uint64
}

func (c countedConn) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	c.sent.Add(uint64(n))
	return n, err
}
