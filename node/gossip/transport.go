package gossip

import (
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

// bindAttempts is how often to ask for any free port: the one that TCP is given
// may be taken for UDP.
const bindAttempts = 10

// A transport is memberlist's own, counting the bytes that it sends.
type transport struct {
	*memberlist.NetTransport
	sent    atomic.Uint64
	streams chan net.Conn
	done    chan struct{}
}

func listen(address netip.AddrPort, log *slog.Logger) (*transport, error) {
	config := &memberlist.NetTransportConfig{
		BindAddrs: []string{address.Addr().String()}, BindPort: int(address.Port()),
		Logger: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	inner, err := memberlist.NewNetTransport(config)
	for attempt := 1; err != nil && address.Port() == 0 && attempt < bindAttempts; attempt++ {
		inner, err = memberlist.NewNetTransport(config)
	}
	if err != nil {
		return nil, err
	}
	t := &transport{NetTransport: inner, streams: make(chan net.Conn), done: make(chan struct{})}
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
		case <-t.done:
			return
		}
	}
}

func (t *transport) StreamCh() <-chan net.Conn { return t.streams }

func (t *transport) Shutdown() error {
	defer close(t.done)
	return t.NetTransport.Shutdown()
}

func (t *transport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	t.sent.Add(uint64(len(packet)))
	return t.NetTransport.WriteToAddress(packet, to)
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := t.NetTransport.DialAddressTimeout(to, timeout)
	if err != nil {
		return nil, err
	}
	return countedConn{conn, &t.sent}, nil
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
