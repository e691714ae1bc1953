package link

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/secure"
)

// window is gRPC's flow-control window. A fixed one stops the pings by which it
// estimates bandwidth, and those would cost more than a small frame.
const window = 1 << 20

// ServerOptions suit a server that accepts streams.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window)}
}

// DialOptions suit a client of such a server.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window)}
}

// A Dialer connects a node to its peers. The zero Dialer uses plain TCP.
type Dialer struct {
	Guard   *secure.Guard
	Connect func(context.Context, dht.Site, netip.AddrPort) (net.Conn, error)
}

// Dial returns a connection to a peer, which the caller must close.
func (d Dialer) Dial(site dht.Site, address netip.AddrPort) (*grpc.ClientConn, error) {
	if !address.IsValid() {
		return nil, status.Error(codes.Unavailable, "its address is not known")
	}
	route := func(ctx context.Context) (net.Conn, error) {
		if d.Connect == nil {
			return new(net.Dialer).DialContext(ctx, "tcp", address.String())
		}
		return d.Connect(ctx, site, address)
	}
	options := append(DialOptions(), d.Guard.DialOption(site, route), grpc.WithNoProxy(),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return route(ctx) }))
	return grpc.NewClient("passthrough:///"+address.String(), options...)
}

// dial runs an outbound stream. Each has its own connection, so that the engine
// alone decides when to try again.
func (t *Table) dial(l *link, address netip.AddrPort) {
	defer func() { t.post(Event{link: l, lost: context.Cause(l.ctx)}) }()
	conn, err := t.config.Dial(l.stream.Peer, address)
	if err != nil {
		l.cancel(err)
		return
	}
	defer conn.Close()
	ctx := Naming(l.ctx, t.config.Site, l.stream.Peer)
	stream, err := peerv1.NewPeerClient(conn).Link(ctx)
	if err != nil {
		l.cancel(err)
		return
	}
	var sender sync.WaitGroup
	sender.Go(func() {
		// EOF says only that the stream has ended. Why is for receive to find.
		if err := l.send(stream); !errors.Is(err, io.EOF) {
			l.cancel(err)
		}
	})
	l.cancel(l.receive(stream, t.events))
	sender.Wait()
}

// Accept runs a stream that a peer has opened, until either end drops it.
func (t *Table) Accept(stream peerv1.Peer_LinkServer) error {
	caller, callee, sound := Named(stream.Context())
	if !sound || callee != t.config.Site {
		return status.Errorf(codes.FailedPrecondition, "this is site %s; a stream must name it and its caller", t.config.Site)
	}
	open := t.inbound.Add(1)
	defer t.inbound.Add(-1)
	if open > MaxInbound {
		return status.Errorf(codes.ResourceExhausted, "site %s already has %d streams from peers", t.config.Site, MaxInbound)
	}
	l := t.newLink(aggregate.Stream{Peer: caller, Inbound: true})
	t.post(Event{link: l})
	// Only the return of this call unblocks Send and Recv, so it cannot wait for them.
	go func() { l.cancel(l.send(stream)) }()
	go func() { l.cancel(l.receive(stream, t.events)) }()
	<-l.ctx.Done()
	t.post(Event{link: l, lost: context.Cause(l.ctx)})
	return status.Error(codes.Aborted, context.Cause(l.ctx).Error())
}
