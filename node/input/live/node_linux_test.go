package live_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/input"
)

const serverAddress = "192.0.2.2:8080"

// A verdict takes several clients, so the one host browses from all these addresses.
const firstClient, clients = 100, 24

// tapped joins a client to a server by one link for each direction, as a tap shows them.
func tapped(t *testing.T) (client, server *host) {
	client, server = newHost(t), newHost(t)
	for _, h := range []*host{client, server} {
		for _, setting := range []string{"all", "default"} {
			inside(h, func() (any, error) {
				return nil, os.WriteFile("/proc/sys/net/ipv4/conf/"+setting+"/rp_filter", []byte("0"), 0)
			})
		}
	}
	client.wire("upload", server)
	client.wire("download", server)
	client.run("ip address add 192.0.2.1/24 dev upload")
	for i := range clients {
		client.run("ip address add 192.0.2.%d/24 dev upload", firstClient+i)
	}
	server.run("ip address add 192.0.2.2/24 dev download")
	client.run("tc qdisc add dev upload root tbf rate 4mbit burst 8kb latency 100ms")
	return client, server
}

// repeat calls f at a steady pace until stop is called, or patience runs out.
func repeat(t *testing.T, every time.Duration, f func()) (stop func()) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	var running sync.WaitGroup
	running.Go(func() {
		for pace := time.Tick(every); ctx.Err() == nil; <-pace {
			f()
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

// browse keeps short downloads going. It does not wait for each, so a slow link
// does not thin them out.
func browse(t *testing.T, client, server *host) {
	listener := inside(server, func() (net.Listener, error) { return net.Listen("tcp", serverAddress) })
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Write(make([]byte, 2000)) // the link may be down
			conn.Close()
		}
	}()
	turn := 0
	repeat(t, 10*time.Millisecond, func() {
		turn++
		_ = client.try(func() error {
			socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
			if err != nil {
				return err
			}
			if err := unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{192, 0, 2, byte(firstClient + turn%clients)}}); err != nil {
				return errors.Join(err, unix.Close(socket))
			}
			_ = unix.Connect(socket, &unix.SockaddrInet4{Addr: [4]byte{192, 0, 2, 2}, Port: 8080}) // it goes on in the kernel
			go func() {
				conn := os.NewFile(uintptr(socket), "download")
				defer conn.Close()
				_ = conn.SetDeadline(time.Now().Add(3 * time.Second))
				_, _ = io.Copy(io.Discard, conn)
			}()
			return nil
		})
	})
}

func startNode(t *testing.T, in *input.Input) *api.Client {
	t.Cleanup(in.Close)
	n, err := node.New(node.Config{
		Site: "lab/tap", Listen: "127.0.0.1:0", Gossip: "127.0.0.1:0", Window: 2 * time.Second, Input: in,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- n.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	client, err := api.Dial(n.Address().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func TestASiteSeesRealCongestionAndOutages(t *testing.T) {
	t.Parallel()
	client, server := tapped(t)
	site := startNode(t, inside(server, func() (*input.Input, error) { return input.OpenInterfaces([]string{"upload", "download"}, 3) }))
	browse(t, client, server)
	awaitStatus := func(what string, holds func(*treelinev1.StatusResponse) bool) {
		t.Helper()
		eventually(t, what, func() bool {
			status, err := site.Status(t.Context(), &treelinev1.StatusRequest{})
			return err == nil && holds(status)
		})
	}
	awaitState := func(state string) {
		t.Helper()
		awaitStatus(state, func(s *treelinev1.StatusResponse) bool {
			return s.GetCongestion().GetState() == state && s.GetCongestion().GetSigns()[0].Baseline != nil
		})
	}
	awaitTraffic := func(what string, sites, warming uint32) {
		t.Helper()
		eventually(t, what, func() bool {
			a, err := site.Query(t.Context(), &treelinev1.QueryRequest{Metric: "traffic"})
			return err == nil && a.GetCoverage().GetSites() == sites && a.GetCoverage().GetWarming() == warming && (api.Value(a, "bytes") != nil) == (sites > 0)
		})
	}
	awaitState("normal")

	flood := inside(client, func() (net.Conn, error) { return net.Dial("udp", serverAddress) })
	defer flood.Close()
	sink := inside(server, func() (net.PacketConn, error) { return net.ListenPacket("udp", serverAddress) })
	defer sink.Close()
	relent := repeat(t, 10*time.Millisecond, func() {
		for range 10 { // 11 Mbit/s
			_ = flood.SetDeadline(time.Now().Add(time.Second))
			_, _ = flood.Write(make([]byte, 1400)) // the link drops what it must
		}
	})
	awaitState("congested")
	relent()
	awaitState("normal")

	server.run("ip link set dev upload down")
	awaitStatus("one link is down", func(s *treelinev1.StatusResponse) bool {
		return s.GetInput().GetState() == "blind" && !s.GetInput().GetInterfaces()[0].GetUp()
	})
	server.run("ip link set dev download down")
	awaitTraffic("the site is missing", 0, 0)
	server.run("ip link set dev upload up")
	server.run("ip link set dev download up")
	awaitTraffic("the site is back, with a gap in its window", 1, 1)
	awaitTraffic("its window is full", 1, 0)
	awaitState("normal")
}
