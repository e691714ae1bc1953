package doctor

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/input/live"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

var be = binary.BigEndian

func healthy() *packettest.Capture {
	c := &packettest.Capture{}
	for n := range 20 {
		c.AddDownload(packettest.Download{
			Client: netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), uint16(40000+n)), Server: netip.MustParseAddrPort("198.51.100.1:443"),
			At: time.Duration(n) * time.Second, RTT: 30 * time.Millisecond, Segments: 5,
		})
	}
	return c
}

func write(t *testing.T, file []byte) []string {
	path := filepath.Join(t.TempDir(), "x.pcap")
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

// problems names those of a report, each of which must give advice about real metrics.
func problems(t *testing.T, r *Report, err error) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, c := range r.Checks {
		if c.Status != Problem {
			continue
		}
		if names = append(names, c.Name); c.Effect == "" || c.Change == "" {
			t.Errorf("no advice in %+v", c)
		}
		for _, metric := range c.Metrics {
			if !slices.ContainsFunc(builtin.Specs(time.Minute), func(s aggregate.Spec) bool { return s.Name == metric }) {
				t.Errorf("%s names the unknown metric %s", c.Name, metric)
			}
		}
	}
	return strings.Join(names, " ")
}

func TestEachFaultIsFoundAndNoOther(t *testing.T) {
	each := func(change func(*packet.Frame)) func(*packettest.Capture) {
		return func(c *packettest.Capture) {
			for i := range c.Frames {
				change(&c.Frames[i])
			}
		}
	}
	some := func(change func(*packet.Frame)) func(*packettest.Capture) {
		return func(c *packettest.Capture) {
			for range 50 {
				c.UDP(time.Minute, 1400)
				change(&c.Frames[len(c.Frames)-1])
			}
		}
	}
	for _, c := range []struct {
		want  string
		spoil func(*packettest.Capture)
	}{
		{"", func(*packettest.Capture) {}},
		{"", some(func(f *packet.Frame) { be.PutUint16(f.Data[12:], 0x0806) })},
		{"", func(c *packettest.Capture) { // a scan
			for n := range 400 {
				from := netip.AddrPortFrom(netip.MustParseAddr("203.0.113.1"), uint16(50000+n%100))
				c.Add(packettest.Segment{At: time.Minute, From: from, To: netip.MustParseAddrPort("192.0.2.9:22"), Flags: "S"})
			}
		}},
		{"traffic", func(c *packettest.Capture) { c.Frames = nil }},
		{"one_way", func(c *packettest.Capture) {
			c.Frames = slices.DeleteFunc(c.Frames, func(f packet.Frame) bool { return f.Data[26] == 192 })
		}},
		{"one_way", func(c *packettest.Capture) {
			c.Frames = slices.DeleteFunc(c.Frames, func(f packet.Frame) bool { return f.Data[26] != 192 })
		}},
		{"duplicates", func(c *packettest.Capture) { c.Frames = slices.Repeat(c.Frames, 2); c.Sort() }},
		{"snap_length", each(func(f *packet.Frame) { f.Data = f.Data[:40] })},
		{"undecoded", some(func(f *packet.Frame) { be.PutUint16(f.Data[12:], 0x88e5) })},
		{"undecoded", some(func(f *packet.Frame) { f.Data[14] = 0x41 })},
		{"sealed_tunnels", some(func(f *packet.Frame) { f.Data[23] = 50 })},
		{"round_trips", func(c *packettest.Capture) {
			for n := range 2000 {
				c.UDP(time.Minute+time.Duration(n)*time.Millisecond, 400+n%1000)
			}
		}},
		{"fragments", some(func(f *packet.Frame) { f.Data[21] = 185 })},
		{"", func(c *packettest.Capture) { // a tunnel's fragments
			var parts []packet.Frame
			for i, f := range c.Frames {
				parts = append(parts, packettest.Fragments(packettest.GTP(f, 1), uint16(i), 800)...)
			}
			c.Frames = parts
		}},
		{"round_trips offload", some(func(f *packet.Frame) { f.Data[16] = 0x80 })},
		{"timestamps", func(c *packettest.Capture) { c.UDP(0, 100) }},
	} {
		frames := healthy()
		c.spoil(frames)
		r, err := Files(t.Context(), write(t, frames.Pcap()), nil)
		if got := problems(t, r, err); got != c.want || int(r.Count) != len(frames.Frames) {
			t.Errorf("got %q, want %q: %+v", got, c.want, r)
		}
	}
	file := healthy().Pcap()
	r, err := Files(t.Context(), write(t, file[:len(file)-1]), nil)
	if got := problems(t, r, err); got != "input" {
		t.Errorf("a file that is cut short has the problems %q", got)
	}
}

func TestDropsAreUnknownUnlessStated(t *testing.T) {
	for want, c := range map[Status][]Check{
		Unknown: {fileDrops(capture.Drops{}, 9)},
		OK:      {fileDrops(capture.Drops{Known: true}, 9), kernelDrops([]live.Interface{{}}, 9), linksUp([]live.Interface{{Up: true}})},
		Problem: {
			fileDrops(capture.Drops{Frames: 1, Known: true}, 9), kernelDrops([]live.Interface{{}, {Dropped: 1}}, 9),
			linksUp([]live.Interface{{}}), linksUp([]live.Interface{{Up: true, Frames: 9}, {Up: true}}),
		},
	} {
		for _, check := range c {
			if check.Status != want {
				t.Errorf("got %+v, want %s", check, want)
			}
		}
	}
}

// netflow5 is one record of a packet of 100 bytes.
func netflow5(sequence uint32, duration time.Duration, rate uint16) []byte {
	d := make([]byte, 24+48)
	copy(d, []byte{0, 5, 0, 1})
	be.PutUint32(d[16:], sequence)
	be.PutUint16(d[22:], rate)
	record := d[24:]
	record[19], record[23] = 1, 100
	be.PutUint32(record[28:], uint32(duration.Milliseconds()))
	return d
}

// orphanSet is IPFIX data for the template 300.
var orphanSet = []byte{0, 10, 0, 24, 16: 1, 17: 44, 19: 8, 23: 0}

func TestExports(t *testing.T) {
	for want, datagrams := range map[string][][]byte{
		"input":                    {[]byte("not an export at all")},
		"tcp_signs":                {netflow5(0, time.Second, 0), netflow5(1, 30*time.Minute, 0)},
		"export_timeout tcp_signs": {netflow5(0, 3*time.Hour, 0)},
		"sampling tcp_signs":       {netflow5(0, time.Second, 1000)},
		"drops tcp_signs":          {netflow5(0, time.Second, 0), netflow5(9, time.Second, 0)},
		"counters tcp_signs":       {x.Stream{Version: 9}.Whole(256, []x.Field{x.Number(230, 1)})},
		"templates tcp_signs":      {orphanSet},
	} {
		r, err := ExportFiles(t.Context(), write(t, exported(datagrams...)), ExportOptions{Window: time.Minute}, nil)
		if got := problems(t, r, err); got != want {
			t.Errorf("got %q, want %q: %+v", got, want, r)
		}
		if bytes.Equal(datagrams[0], orphanSet) && !strings.Contains(r.Checks[1].Saw, "300 of 192.0.2.1") {
			t.Errorf("the template is not named: %+v", r.Checks[1])
		}
	}
}

// exported is a capture of the datagrams.
func exported(datagrams ...[]byte) []byte {
	c := &packettest.Capture{}
	for _, d := range datagrams {
		c.UDP(0, 28+len(d))
		f := &c.Frames[len(c.Frames)-1]
		f.Data = append(f.Data[:14+28], d...)
	}
	return c.Pcap()
}

func TestACutCaptureOfExports(t *testing.T) {
	file := exported(netflow5(0, time.Second, 0), netflow5(1, time.Second, 0))
	r, err := ExportFiles(t.Context(), write(t, file[:len(file)-1]), ExportOptions{Window: time.Minute}, nil)
	if got := problems(t, r, err); got != "input tcp_signs" {
		t.Errorf("got %q: %+v", got, r)
	}
}

func TestCollectorHearsAnExporter(t *testing.T) {
	sender, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer sender.Close()
	free, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	address := free.LocalAddr()
	free.Close()
	// A look that a busy machine lets pass in silence is made again, for longer.
	for length := 50 * time.Millisecond; length < time.Minute; length *= 2 {
		var r *Report
		done := make(chan struct{})
		go func() {
			defer close(done)
			r, err = Collector(t.Context(), address.String(), length, ExportOptions{Window: time.Minute})
		}()
		for looking := true; looking; {
			select {
			case <-done:
				looking = false
			case <-time.After(5 * time.Millisecond):
				_, _ = sender.WriteTo(orphanSet, address)
			}
		}
		if got := problems(t, r, err); got != "input" {
			if got != "templates tcp_signs" || r.Kinds[0].Name != "127.0.0.1, IPFIX" {
				t.Errorf("got %q in %+v", got, r)
			}
			return
		}
	}
	t.Error("nothing was heard")
}
