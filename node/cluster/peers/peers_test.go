package peers

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/link"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startPeer(t *testing.T) (netip.AddrPort, *grpc.Server) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().(*net.TCPAddr).AddrPort(), server
}

func stop(t *testing.T, pool *Pool) {
	stopped, cancel := context.WithCancel(t.Context())
	cancel()
	check(t, pool.Run(stopped))
}

func TestAConnectionIsKeptUntilItBreaksOrItsSiteMoves(t *testing.T) {
	first, server := startPeer(t)
	address := first
	pool := NewPool(link.Dialer{}, func(dht.Site) netip.AddrPort { return address })
	defer stop(t, pool)
	check(t, pool.Ping(t.Context(), "a"))
	kept := pool.conns[endpoint{"a", first}]
	check(t, pool.Ping(t.Context(), "a"))
	if len(pool.conns) != 1 || pool.conns[endpoint{"a", first}] != kept {
		t.Errorf("two calls left %v", pool.conns)
	}

	server.Stop()
	err := pool.Ping(t.Context(), "a")
	if status.Code(err) != codes.Unavailable || kept.GetState() != connectivity.Shutdown {
		t.Errorf("a call to a stopped node gave %v, and left its connection %v", err, kept.GetState())
	}
	address, _ = startPeer(t)
	check(t, pool.Ping(t.Context(), "a"))
	address = netip.AddrPort{}
	if err := pool.Ping(t.Context(), "a"); status.Code(err) != codes.Unavailable {
		t.Errorf("a site with no address gave %v", err)
	}
}

func TestACallAsTheNodeStopsLeavesNoConnection(t *testing.T) {
	address, _ := startPeer(t)
	pool, to := NewPool(link.Dialer{}, nil), endpoint{"a", address}
	underWay, err := pool.take(to)
	check(t, err)
	stop(t, pool)
	if underWay.GetState() == connectivity.Shutdown {
		t.Error("a connection was closed under its call")
	}
	late, err := pool.take(to)
	check(t, err)
	for _, c := range []*conn{underWay, late} {
		pool.release(to, c, false)
		if state := c.GetState(); state != connectivity.Shutdown {
			t.Errorf("the connection is %v", state)
		}
	}
}
