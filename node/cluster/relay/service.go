package relay

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/link"
)

const (
	// MaxTunnels is the most that one node carries at a time.
	MaxTunnels = 32 * gossip.MaxCarried
	// maxSpares is how many callers a site can take in one round trip to its relay.
	maxSpares = 8
	// connectTimeout is how long a tunnel may wait for its other end.
	connectTimeout = 5 * time.Second
)

// A Service is the relay's end of the tunnels.
type Service struct {
	peerv1.UnimplementedRelayServer
	router *Router
	gossip *gossip.Gossip
	open   atomic.Int64
}

// NewService serves a node whose gossip says which sites it carries.
func NewService(router *Router, g *gossip.Gossip) *Service {
	return &Service{router: router, gossip: g}
}

// carry checks a call, and joins its tunnel to the connection that find gives.
func (s *Service) carry(ctx context.Context, t tunnel, find func(from, to dht.Site) (net.Conn, error)) error {
	from, to, sound := link.Named(ctx)
	defer s.open.Add(-1)
	switch open := s.open.Add(1); {
	case s.router.config.DialsOut:
		return status.Errorf(codes.FailedPrecondition, "site %s dials out itself, and carries no other", s.router.config.Site)
	case !sound:
		return status.Error(codes.PermissionDenied, "a tunnel must name the site that opens it")
	case open > MaxTunnels:
		return status.Errorf(codes.ResourceExhausted, "site %s carries %d tunnels already", s.router.config.Site, MaxTunnels)
	}
	conn, err := find(from, to)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	join(t, conn)
	return nil
}

// Gossip implements the service.
func (s *Service) Gossip(stream peerv1.Relay_GossipServer) error {
	return s.carry(stream.Context(), stream, func(from, _ dht.Site) (net.Conn, error) {
		near, far := net.Pipe()
		go s.gossip.Serve(far, from)
		return near, nil
	})
}

// Connect serves only where one of the two ends is a site that this node carries, so no tunnel goes in a circle.
func (s *Service) Connect(stream peerv1.Relay_ConnectServer) error {
	return s.carry(stream.Context(), stream, func(from, to dht.Site) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(stream.Context(), connectTimeout)
		defer cancel()
		switch {
		case s.gossip.Carries(to):
			return s.router.spares.take(ctx, to)
		case s.gossip.Carries(from) && s.router.addressOf(to).IsValid():
			return s.router.Connect(ctx, to, s.router.addressOf(to))
		}
		return nil, status.Errorf(codes.Unavailable, "site %s carries neither end", s.router.config.Site)
	})
}

// Await implements the service.
func (s *Service) Await(stream peerv1.Relay_AwaitServer) error {
	return s.carry(stream.Context(), stream, func(from, _ dht.Site) (net.Conn, error) {
		conn, err := s.router.spares.offer(stream.Context(), from)
		if err != nil {
			return nil, err
		}
		_ = stream.Send(&peerv1.Bytes{}) // if it fails, so does the tunnel
		return conn, nil
	})
}

// spares holds the tunnels that await a caller. The zero value is ready.
type spares struct {
	mu      sync.Mutex
	waiting map[dht.Site][]chan net.Conn // newest last; each is sent its caller, or closed
	offered chan struct{}                // if not nil, closed by the next offer
}

// offer waits for a caller. A site's newer offers push out those from a connection that has died unnoticed.
func (s *spares) offer(ctx context.Context, site dht.Site) (net.Conn, error) {
	spare := make(chan net.Conn, 1)
	s.mu.Lock()
	list := s.waiting[site]
	list = append(list, spare)
	if len(list) > maxSpares {
		close(list[0])
		list = list[1:]
	}
	s.set(site, list)
	if s.offered != nil {
		close(s.offered)
		s.offered = nil
	}
	s.mu.Unlock()

	defer context.AfterFunc(ctx, func() { s.withdraw(site, spare) })()
	if conn, taken := <-spare; taken {
		return conn, nil
	}
	return nil, status.Error(codes.Aborted, "the site has opened newer tunnels")
}

func (s *spares) withdraw(site dht.Site, spare chan net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.waiting[site], spare); i >= 0 {
		s.set(site, slices.Delete(s.waiting[site], i, i+1))
		close(spare)
	}
}

func (s *spares) set(site dht.Site, list []chan net.Conn) {
	if s.waiting == nil {
		s.waiting = map[dht.Site][]chan net.Conn{}
	}
	s.waiting[site] = list
	if len(list) == 0 {
		delete(s.waiting, site)
	}
}

// take connects to a site through its newest spare.
func (s *spares) take(ctx context.Context, site dht.Site) (net.Conn, error) {
	for {
		conn, offered := s.tryToTake(site)
		if conn != nil {
			return conn, nil
		}
		select {
		case <-offered:
		case <-ctx.Done():
			return nil, status.Errorf(codes.Unavailable, "site %s has no tunnel open", site)
		}
	}
}

func (s *spares) tryToTake(site dht.Site) (net.Conn, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := s.waiting[site]
	if len(list) == 0 {
		if s.offered == nil {
			s.offered = make(chan struct{})
		}
		return nil, s.offered
	}
	near, far := net.Pipe()
	list[len(list)-1] <- far
	s.set(site, list[:len(list)-1])
	return near, nil
}
