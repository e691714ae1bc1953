package offline

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

func write(t testing.TB, c *packettest.Capture) []string {
	path := filepath.Join(t.TempDir(), "test.pcap")
	if err := os.WriteFile(path, c.Pcap(), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

func transcript(t *testing.T, text string) []string {
	c, err := packettest.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return write(t, c)
}

func analyze(t testing.TB, paths []string) *Report {
	report, err := Analyze(t.Context(), paths, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// host is the nth address of a network.
func host(network byte, n int, ipv6 bool) netip.Addr {
	if ipv6 {
		return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, network, 14: byte(n >> 8), byte(n)})
	}
	return netip.AddrFrom4([4]byte{10, network, byte(n >> 8), byte(n)})
}

func TestMinutes(t *testing.T) {
	var c packettest.Capture
	rtts := []int{10, 10, 200, 10, 12} // milliseconds
	for n := range 4*120 + 60 {        // two sessions a second; the last minute is half a one
		c.AddDownload(packettest.Download{
			Client: netip.AddrPortFrom(host(1, n, false), 50000), Server: netip.AddrPortFrom(host(2, 1, false), 443),
			At: time.Duration(n) * time.Second / 2, RTT: time.Duration(rtts[n/120]) * time.Millisecond, Segments: 1,
		})
	}
	c.Sort()
	report := analyze(t, write(t, &c))
	states := []congestion.State{congestion.Normal, congestion.Normal, congestion.Congested, congestion.Normal, congestion.Normal}
	if len(report.Minutes) != len(states) || report.Sessions != 540 {
		t.Fatalf("%d minutes and %d sessions", len(report.Minutes), report.Sessions)
	}
	for i, m := range report.Minutes {
		rtt := m.Signs[congestion.RTT]
		if m.Start != packettest.Start+int64(i)*minute || m.State != states[i] || math.Abs(rtt.Value-float64(rtts[i])) > 1e-9 || rtt.Samples != m.Sessions {
			t.Errorf("minute %d: %+v", i, m)
		}
	}
}

func TestGapsAndTheEnd(t *testing.T) {
	report := analyze(t, transcript(t, `
		0s        > udp
		59.9s     > udp
		1m        > udp
		5m54s     > A seq=1 ack=1
		5m55s     < FA seq=1 ack=1
		6m30s     > udp
		438000h   > A seq=1 ack=1
		438000h1s < FA seq=1 ack=1`))
	type row struct {
		start          time.Duration
		packets, ended uint64
	}
	var got []row
	for _, m := range report.Minutes {
		got = append(got, row{time.Duration(m.Start - packettest.Start), m.Traffic.Packets, m.Signs[congestion.FINNoACK].Samples})
	}
	// The first FIN is overdue in the minute after it. The last is never judged.
	want := []row{{0, 2, 0}, {time.Minute, 1, 0}, {5 * time.Minute, 2, 0}, {6 * time.Minute, 1, 1}, {438000 * time.Hour, 2, 0}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTopListsAgreeWithAMap(t *testing.T) {
	for limit, exact := range map[int]bool{64: false, 4096: true} {
		rng, talkers := rand.New(rand.NewPCG(1, 1)), newTalkers(limit)
		popular := rand.NewZipf(rng, 1.01, 20, 2000)
		want := [2]map[netip.Addr]uint64{{}, {}}
		for range 20_000 {
			addr, sent, received := host(1, int(popular.Uint64()), rng.IntN(2) == 0), rng.Uint64N(2)*1500, rng.Uint64N(100)
			talkers.add(addr, sent, received)
			want[0][addr] += sent
			want[1][addr] += received
		}
		src, dst := talkers.top()
		for i, top := range []Top{src, dst} {
			if top.Exact() != exact || len(top.Talkers) != topLength {
				t.Errorf("limit %d: exact is %v for %v", limit, top.Exact(), top)
			}
			for _, listed := range top.Talkers {
				if bytes := want[i][listed.Addr]; bytes < listed.Bytes.Lo || bytes > listed.Bytes.Hi {
					t.Errorf("limit %d: %v misses %d", limit, listed, bytes)
				}
				delete(want[i], listed.Addr)
			}
			for addr, bytes := range want[i] {
				if bytes > top.Floor {
					t.Errorf("limit %d: %v has %d, over the floor %d", limit, addr, bytes, top.Floor)
				}
			}
		}
	}
}

func TestStoppingEarly(t *testing.T) {
	var c packettest.Capture
	for n := range 2000 {
		c.Add(packettest.Segment{At: time.Duration(n) * time.Second, From: netip.AddrPortFrom(host(1, n, false), 1), To: netip.AddrPortFrom(host(2, 1, false), 1), Flags: "S"})
	}
	paths := write(t, &c)

	ctx, cancel := context.WithCancel(t.Context())
	report, err := Analyze(ctx, paths, Options{Progress: func(int64, int64) { cancel() }})
	if err == nil || !strings.Contains(err.Error(), "interrupted") || report.Frames == 0 || report.Frames == 2000 || report.Sessions != report.Frames {
		t.Errorf("when cancelled: %v, with %+v", err, report)
	}

	full, calls := errors.New("the disk is full"), 0
	_, err = Sessions(t.Context(), paths, Options{}, func(*flow.Session) error { calls++; return full })
	if !errors.Is(err, full) || calls != 1 {
		t.Errorf("when refused: %v after %d calls", err, calls)
	}
}
