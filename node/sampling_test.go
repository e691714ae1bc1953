package node_test

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/offline/doctor"
)

// A collecting node hears routers on 127.0.0.N, and keeps what they send.
type collecting struct {
	*running
	address netip.AddrPort
	routers map[byte]*net.UDPConn
	heard   []x.Arrival
}

func startCollecting(t *testing.T, data string, rates netflow.Rates) *collecting {
	in, err := input.OpenExports(anyPort, nil, netflow.Config{Rates: rates})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	config := configOf(t, "east/a", nil)
	config.Input, config.Data = in, data
	return &collecting{address: in.Exports().Address(), running: start(t, config), routers: map[byte]*net.UDPConn{}}
}

func (c *collecting) send(t *testing.T, router byte, datagrams ...[]byte) {
	if c.routers[router] == nil {
		conn, err := net.DialUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, router)}, net.UDPAddrFromAddrPort(c.address))
		if err != nil {
			t.Skipf("this system has one loopback address: %v", err)
		}
		t.Cleanup(func() { conn.Close() })
		c.routers[router] = conn
	}
	for _, datagram := range datagrams {
		if _, err := c.routers[router].Write(datagram); err != nil {
			t.Fatal(err)
		}
		from := c.routers[router].LocalAddr().(*net.UDPAddr).AddrPort()
		c.heard = append(c.heard, x.Arrival{From: from, Data: datagram})
	}
}

// status waits until the node has read all that was sent, and has counted this much as lost.
func (c *collecting) status(t *testing.T, lost uint64) *treelinev1.Input {
	ctx := aMinute(t)
	for _, err := range c.Watch(ctx, &treelinev1.QueryRequest{Metric: "traffic"}) {
		status, failed := c.Status(ctx, &treelinev1.StatusRequest{})
		if err != nil || failed != nil {
			t.Fatal(err, failed)
		}
		total := status.GetInput().GetExports().GetTotal()
		if total.GetDatagrams() == uint64(len(c.heard)) && total.GetLost() == lost {
			return status.GetInput()
		}
	}
	t.Fatal("the answers ended")
	return nil
}

func TestAnalyzeDoctorAndANodeAgreeOnRatesAndLoss(t *testing.T) {
	t.Parallel()
	var rates netflow.Rates
	if err := rates.Set("127.0.0.5=100"); err != nil {
		t.Fatal(err)
	}
	c, n := startCollecting(t, "", rates), x.Number
	v9 := func(sequence int) x.Stream { return x.Stream{Version: 9, Sequence: sequence} }
	states := func(sequence, rate int) []byte { return v9(sequence).Message(v9(0).Options(300, n(1, 0), n(34, rate))) }
	flow := func(sequence, port int, more ...x.Field) []byte {
		return v9(sequence).Whole(256, x.Flow(1000, 1, append(more, n(11, port))...))
	}
	// A rate changes and is turned off, two datagrams swap places, one is lost, and a relay repeats all.
	for _, datagram := range [][]byte{
		states(0, 10), flow(1, 1), states(2, 20), flow(4, 2), flow(3, 3), states(5, 0), flow(7, 4),
	} {
		c.send(t, 1, datagram)
		c.send(t, 2, datagram)
	}
	c.send(t, 3, x.NetFlow5(0, 0, 1))
	for i := range 3 { // an agent drops four samples of five
		source := x.Source{Sequence: 1 + i, Rate: 10, Pool: 50 * i, Drops: 4 * i}
		c.send(t, 4, x.SFlow(1+i, source.Sample(x.SampledIP(100))))
	}
	c.send(t, 5, flow(0, 5, n(34, 100<<24)))
	const bytes, lost, copies = 51_000 + 1000 + 11_000 + 100_000, 1, 6

	paths := loopbackCapture(t, c.heard)
	read, err := offline.Exports(t.Context(), paths, rates, offline.Options{})
	if err != nil {
		t.Fatal(err)
	}
	diagnosis, err := doctor.ExportFiles(t.Context(), paths, doctor.ExportOptions{Window: window, Rates: rates}, nil)
	if err != nil {
		t.Fatal(err)
	}
	live := c.status(t, lost)
	if live.GetIpBytes() != bytes || live.GetExports().GetTotal().GetCopies() != copies {
		t.Errorf("the node: %v", live)
	}
	if read.IPBytes != bytes || read.IPPackets != live.GetIpPackets() || read.Exports.Lost() != lost {
		t.Errorf("analyze: %d bytes, and %+v", read.IPBytes, read.Exports)
	}
	notes, checks := live.GetExports().GetNotes(), fmt.Sprint(diagnosis.Checks)
	if len(notes) != 3 || !slices.Equal(notes, read.Warnings[2:]) {
		t.Errorf("the node notes %q, and analyze %q", notes, read.Warnings)
	}
	for _, want := range []string{"127.0.0.2 sends the same", "127.0.0.3 states no sampling rate", "127.0.0.4 drops"} {
		if !strings.Contains(checks, want) || !strings.Contains(fmt.Sprint(notes), want) {
			t.Errorf("no %q in %s or %q", want, checks, notes)
		}
	}
	if !strings.Contains(checks, "1 sequence numbers were skipped") {
		t.Errorf("the doctor: %s", checks)
	}
}

func TestSamplingRatesAreWaitedForOnceAndThenStored(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	at := func(sequence int) x.Stream { return x.Stream{Version: 10, Sequence: 70_000 + sequence} }
	record := x.Flow(1000, 1)

	first := startCollecting(t, data, netflow.Rates{})
	first.send(t, 1, at(0).Whole(256, record))
	if in := first.status(t, 0); in.GetIpBytes() != 0 || in.GetState() != "blind" {
		t.Errorf("before the rate: %v", in)
	}
	first.send(t, 1, at(1).Message(at(1).Options(300, x.Number(149, 0), x.Number(34, 100))))
	first.status(t, 0)
	if err := first.stop(); err != nil {
		t.Fatal(err)
	}

	second := startCollecting(t, data, netflow.Rates{})
	second.send(t, 1, at(50).Whole(256, record))
	if in := second.status(t, 0); in.GetIpBytes() != 100_000 {
		t.Errorf("after the restart: %v", in)
	}
}
