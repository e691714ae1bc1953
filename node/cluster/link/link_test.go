package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/api/wire"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
)

var (
	hostAddress = netip.MustParseAddrPort("192.0.2.1:7400")
	toHost      = aggregate.Stream{Peer: "host"}
	fromChild   = aggregate.Stream{Peer: "child", Inbound: true}
)

// A network joins real gRPC clients to one host's server, in memory and in virtual time.
type network struct {
	peerv1.UnimplementedPeerServer
	t        *testing.T
	listener *bufconn.Listener
	host     *end
	conns    chan net.Conn // each that was dialled
	silent   bool          // dials hang
}

// An end is a table, with a transcript in place of its engine.
type end struct {
	*Table
	t      *testing.T
	told   []string
	frames []aggregate.Frame
	causes error
}

func run(t *testing.T, test func(t *testing.T, n *network, child, host *end)) {
	clocktest.Run(t, func(t *testing.T) {
		n := &network{t: t, listener: bufconn.Listen(window), conns: make(chan net.Conn, 8)}
		server := grpc.NewServer(ServerOptions()...)
		t.Cleanup(server.Stop)
		n.host = n.start("host")
		peerv1.RegisterPeerServer(server, n)
		go func() { _ = server.Serve(n.listener) }()
		test(t, n, n.start("child"), n.host)
	})
}

func (n *network) start(site dht.Site) *end {
	table := NewTable(Config{Site: site, Dialer: Dialer{Connect: n.connect}, Log: slog.New(slog.DiscardHandler)})
	table.Addresses = map[dht.Site]netip.AddrPort{"host": hostAddress, "former": hostAddress}
	n.t.Cleanup(table.Close)
	return &end{Table: table, t: n.t}
}

func (n *network) Link(stream peerv1.Peer_LinkServer) error { return n.host.Accept(stream) }

func (n *network) connect(ctx context.Context, _ dht.Site, _ netip.AddrPort) (net.Conn, error) {
	if n.silent {
		<-ctx.Done()
	}
	conn, err := n.listener.DialContext(ctx)
	if err == nil {
		n.conns <- conn
	}
	return conn, err
}

func (e *end) Receive(_ time.Time, stream aggregate.Stream, frame aggregate.Frame) {
	e.frames = append(e.frames, frame)
	e.told = append(e.told, fmt.Sprint(stream.Peer, " ", frame.Reports[0].Tick))
}

func (e *end) Lose(_ time.Time, stream aggregate.Stream) {
	e.told = append(e.told, fmt.Sprint("lost ", stream.Peer))
}

// report can be decoded only after the snapshot at tick 1, and those between.
func report(tick aggregate.Tick) aggregate.Frame {
	edge := aggregate.Edge{Tree: aggregate.Tree{Metric: "m"}, Child: "child", Parent: dht.Root}
	return aggregate.Frame{Reports: []aggregate.Report{{Edge: edge, Snapshot: tick == 1, Tick: tick}}}
}

func (e *end) send(stream aggregate.Stream, frames ...aggregate.Frame) {
	for _, frame := range frames {
		e.Dispatch(aggregate.Output{Send: []aggregate.Envelope{{Stream: stream, Frame: frame}}})
	}
}

func reports(first, last aggregate.Tick) (frames []aggregate.Frame) {
	for tick := first; tick <= last; tick++ {
		frames = append(frames, report(tick))
	}
	return frames
}

// drain delivers events until no goroutine has more to do, and returns the transcript of them.
func (e *end) drain() []string {
	e.told = nil
	for synctest.Wait(); len(e.Events()) > 0; synctest.Wait() {
		for range len(e.Events()) {
			e.causes = errors.Join(e.causes, e.Deliver(<-e.Events(), e, time.Now()))
		}
	}
	return e.told
}

func (e *end) expect(want ...string) {
	e.t.Helper()
	if got := e.drain(); !slices.Equal(got, want) {
		e.t.Fatalf("%s was told %q, want %q", e.config.Site, got, want)
	}
}

func (e *end) expectCause(want string) {
	e.t.Helper()
	if !strings.Contains(fmt.Sprint(e.causes), want) {
		e.t.Errorf("%s has the cause %v, want %q", e.config.Site, e.causes, want)
	}
}

func (e *end) status() *treelinev1.StatusResponse {
	status := &treelinev1.StatusResponse{}
	e.Describe(status)
	return status
}

func TestTheFirstFrameOpensAStreamThatKeepsItsOrderBothWays(t *testing.T) {
	run(t, func(t *testing.T, n *network, child, host *end) {
		large := report(2)
		large.Reports[0].Events = make([]byte, 2*wire.ChunkSize)
		child.send(toHost, report(1), large, report(3))
		host.expect("child 1", "child 2", "child 3")
		host.send(fromChild, reports(1, 2)...)
		child.expect("host 1", "host 2")

		if got := len(host.frames[1].Reports[0].Events); got != 2*wire.ChunkSize || len(n.conns) != 1 {
			t.Errorf("%d bytes of the large frame came, over %d connections", got, len(n.conns))
		}
		sent, received := child.status().GetTotal(), host.status().GetLinks()[0].GetTraffic()
		if sent.GetFramesSent() != 3 || received.GetFramesReceived() != 3 {
			t.Errorf("the frames are miscounted: %v and %v", sent, received)
		}
		if sent.GetBytesSent() != received.GetBytesReceived() || sent.GetBytesSent() < 2*wire.ChunkSize {
			t.Errorf("the bytes are miscounted: %v and %v", sent, received)
		}
	})
}

func TestAnAnswerNeverOpensAStream(t *testing.T) {
	run(t, func(t *testing.T, n *network, child, _ *end) {
		child.send(aggregate.Stream{Peer: "host", Inbound: true}, report(1))
		child.expect()
		if len(n.conns) > 0 {
			t.Error("it dialled")
		}
	})
}

func TestAStreamThatCannotOpenIsLost(t *testing.T) {
	for peer, cause := range map[dht.Site]string{
		"former":   "this is site host",
		"stranger": "its address is not known",
		"host":     "already has 16384 streams",
	} {
		run(t, func(_ *testing.T, _ *network, child, host *end) {
			host.inbound.Store(MaxInbound)
			child.send(aggregate.Stream{Peer: peer}, report(1))
			child.expect("lost " + string(peer))
			child.expectCause(cause)
			host.expect()
		})
	}
}

func TestABrokenStreamIsLostAtBothEndsAndStartsOver(t *testing.T) {
	run(t, func(t *testing.T, n *network, child, host *end) {
		child.send(toHost, reports(1, 2)...)
		host.expect("child 1", "child 2")
		_ = (<-n.conns).Close()
		child.expect("lost host")
		host.expect("lost child")

		time.Sleep(time.Hour)
		if len(n.conns) > 0 || host.inbound.Load() != 0 {
			t.Fatal("it dialled again unasked, or the host still counts the stream")
		}
		child.send(toHost, reports(1, 2)...)
		host.expect("child 1", "child 2")
		if bad := host.status().GetBadFrames(); bad != 0 {
			t.Errorf("a broken connection counts as %d bad frames", bad)
		}
	})
}

func TestNothingIsDeliveredOfAStreamThatTheEngineHasClosed(t *testing.T) {
	run(t, func(_ *testing.T, _ *network, child, host *end) {
		child.send(toHost, report(1))
		host.expect("child 1")
		host.send(fromChild, reports(1, 2)...)
		synctest.Wait() // they now wait for the child's engine

		child.Dispatch(aggregate.Output{Close: []aggregate.Closure{{Stream: toHost}}})
		host.expect("lost child")
		child.send(toHost, report(1))
		host.expect("child 1")
		host.send(fromChild, report(1))
		child.expect("host 1")
	})
}

func TestAPeerThatRestartsReplacesItsStream(t *testing.T) {
	run(t, func(_ *testing.T, n *network, child, host *end) {
		child.send(toHost, report(1))
		host.expect("child 1")

		restarted := n.start("child")
		restarted.send(toHost, report(1))
		synctest.Wait()
		child.send(toHost, report(2)) // still on its way from the life before
		host.expect("lost child", "child 1")
		child.expect("lost host")
		host.send(fromChild, report(1))
		restarted.expect("host 1")
	})
}

func TestAPeerThatTakesNothingLosesItsStreamAtTheLimit(t *testing.T) {
	run(t, func(_ *testing.T, n *network, child, _ *end) {
		n.silent = true
		child.send(toHost, reports(1, MaxQueued)...)
		child.expect()
		child.send(toHost, report(MaxQueued+1))
		child.expect("lost host")
		child.expectCause(errBacklog.Error())
	})
}

func TestFramesAreLimitedInRateUnlessUnpaced(t *testing.T) {
	const batch = MaxFrameRate / 2
	for _, unpaced := range []bool{false, true} {
		run(t, func(t *testing.T, _ *network, child, host *end) {
			host.config.Unpaced = unpaced
			var sent aggregate.Tick
			sendBatch := func() {
				child.send(toHost, reports(sent+1, sent+batch)...)
				sent += batch
				host.drain()
			}
			for range 2 * burst { // the whole burst at once
				sendBatch()
			}
			for range 4 { // and then at the full rate
				time.Sleep(time.Second / 2)
				sendBatch()
			}
			if len(host.frames) != int(sent) {
				t.Fatalf("%d of %d frames came within the limit: %v", len(host.frames), sent, host.causes)
			}
			child.send(toHost, report(sent+1))
			if unpaced {
				host.expect(fmt.Sprint("child ", sent+1))
				return
			}
			host.expect("lost child")
			host.expectCause("over 500 frames")
		})
	}
}

func TestBytesAreLimitedInRate(t *testing.T) {
	run(t, func(_ *testing.T, _ *network, child, host *end) {
		child.send(toHost, report(1))
		host.expect("child 1")
		host.open[fromChild].bytes.AllowN(time.Now(), burst*MaxByteRate-1000) // as if that much had come
		large := report(3)
		large.Reports[0].Events = make([]byte, 1000)
		child.send(toHost, report(2), large)
		host.expect("child 2", "lost child")
		host.expectCause("bytes a second")
	})
}

func TestABadFrameEndsItsStreamAndIsCounted(t *testing.T) {
	run(t, func(t *testing.T, _ *network, child, host *end) {
		conn, err := child.config.Dial("host", hostAddress)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		ctx := Naming(t.Context(), "child", "host")
		stream, err := peerv1.NewPeerClient(conn).Link(ctx)
		if err == nil {
			err = stream.Send(&peerv1.Frame{Reports: []*peerv1.Report{{Edge: 7}}})
		}
		if err != nil {
			t.Fatal(err)
		}
		host.expect("lost child")
		host.expectCause("edge 7 has no name")

		child.send(toHost, report(1))
		host.expect("child 1")
		host.Dispatch(aggregate.Output{Close: []aggregate.Closure{{Stream: fromChild, Fault: errors.New("unsound")}}})
		child.expect("lost host")
		if status := host.status(); status.GetBadFrames() != 2 || len(status.GetLinks()) != 0 {
			t.Errorf("got %v", status)
		}
	})
}
