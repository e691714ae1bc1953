package netflow_test

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// listen returns a collector that gives up after a minute.
func listen(t *testing.T, exporters ...string) *netflow.Collector {
	c, err := netflow.Listen("127.0.0.1:0", exporters)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(stop)
	go c.Run(ctx)
	return c
}

func TestOnlyNamedExportersAreHeard(t *testing.T) {
	c := listen(t, "2001:db8::/32", " 127.0.0.2")
	for _, sender := range []string{"127.0.0.1", "127.0.0.2"} {
		conn, err := net.DialUDP("udp", &net.UDPAddr{IP: net.ParseIP(sender)}, net.UDPAddrFromAddrPort(c.Address()))
		if err != nil {
			t.Skipf("this system has one loopback address: %v", err)
		}
		fmt.Fprint(conn, sender)
		conn.Close()
	}
	got := <-c.Datagrams()
	if count, last := c.Strangers(); string(got.Data) != "127.0.0.2" || count != 1 || last.String() != "127.0.0.1" {
		t.Errorf("heard %q, and refused %d from %v", got.Data, count, last)
	}
}

func TestSoftflowd(t *testing.T) {
	if _, err := exec.LookPath("softflowd"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("softflowd is not installed")
	}
	var c packettest.Capture
	for i := range 100 {
		c.AddDownload(packettest.Download{
			At: time.Duration(i) * time.Millisecond, RTT: 40 * time.Millisecond, Segments: 5,
			Client: netip.AddrPortFrom(netip.MustParseAddr("192.0.2.7"), uint16(40000+i)), Server: netip.MustParseAddrPort("198.51.100.1:443"),
		})
	}
	c.Sort()
	var exact flow.Counts
	for _, f := range c.Frames {
		const ethernet = 14 // softflowd counts all that follows it, padding too
		exact = flow.Counts{Bytes: exact.Bytes + uint64(f.Length-ethernet), Packets: exact.Packets + 1}
	}
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "in.pcap"), c.Pcap(), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, options := range []string{"-v 5", "-v 9", "-v 10", "-v 10 -b", "-v 10 -A nano", "-v 5 -s 10", "-v 9 -s 10", "-v 10 -s 10"} {
		t.Run(options, func(t *testing.T) {
			collector := listen(t)
			exporter := exec.CommandContext(t.Context(), "softflowd", strings.Fields("-d -r in.pcap -c none -p pid -n "+collector.Address().String()+" "+options)...)
			exporter.Dir = folder
			if out, err := exporter.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			var got flow.Counts
			d := netflow.NewDecoder(netflow.Config{OnRecord: func(r *netflow.Record) {
				var d flow.Delta
				if r.Delta(&d); d.Server.String() != "198.51.100.1:443" || r.Duration > time.Second {
					t.Errorf("got %+v", r)
				}
				got = flow.Counts{Bytes: got.Bytes + d.Up.Bytes + d.Down.Bytes, Packets: got.Packets + d.Up.Packets + d.Down.Packets}
			}})
			for datagram := range collector.Datagrams() {
				if d.Add(datagram.From, datagram.Time, datagram.Data); got.Packets >= exact.Packets {
					break
				}
			}
			d.Settle(math.MaxInt64)
			stats, sampled := d.Stats(), strings.Contains(options, "-s")
			if got.Packets != exact.Packets || !sampled && got != exact || (stats.Sampled > 0) != sampled || stats.Lost()+stats.Malformed+stats.UndecodedSets > 0 {
				t.Errorf("got %v, want %v: %+v", got, exact, stats)
			}
		})
	}
}
