package traffic_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/meter"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/testnet/traffic"
)

var start = time.Date(2012, 8, 2, 10, 30, 0, 0, time.UTC)

func at(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }

// eventful passes through calm, an upload to each kind of address, trouble and silence.
func eventful(elapsed time.Duration) traffic.Settings {
	s := traffic.Calm(150)
	switch elapsed / (4 * time.Second) {
	case 1:
		s.Uploads, s.Target = 0.1, netip.MustParseAddr("203.0.113.1")
	case 2:
		s.Uploads, s.Target, s.RTT = 0.1, netip.MustParseAddr("2001:db8:ffff::1"), 0
	case 3:
		s.RTT, s.Loss, s.Unanswered = time.Second, 0.3, 0.3
	case 4:
		s.Flows = 0
	}
	return s
}

func generate(t *testing.T, config traffic.Config, seconds int) (*traffic.Generator, []byte) {
	t.Helper()
	config.Start = start
	g := traffic.New(config)
	var file bytes.Buffer
	if err := g.WriteUntil(&file, at(seconds)); err != nil {
		t.Fatal(err)
	}
	return g, file.Bytes()
}

func sum(t *testing.T, from, to int, generators ...*traffic.Generator) *traffic.Totals {
	t.Helper()
	totals, err := traffic.Sum(at(from), at(to), generators...)
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(totals.RTTs)
	return totals
}

func noTotals() *traffic.Totals {
	return &traffic.Totals{ByDestination: map[netip.Addr]uint64{}, BySource: map[netip.Addr]uint64{}}
}

func TestGopacketReadsTheSameTotals(t *testing.T) {
	g, file := generate(t, traffic.Config{Seed: 1, Settings: eventful, History: time.Minute}, 15)
	reader, err := pcapgo.NewReader(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	got, last, kinds := noTotals(), start, map[string]bool{}
	for {
		data, info, err := reader.ReadPacketData()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil || info.Timestamp.Before(last) {
			t.Fatalf("packet %d at %v, after %v: %v", got.Packets, info.Timestamp, last, err)
		}
		last = info.Timestamp
		p := gopacket.NewPacket(append(data, make([]byte, info.Length-len(data))...), reader.LinkType(), gopacket.NoCopy)
		if p.TransportLayer() == nil || p.Metadata().Truncated && p.ErrorLayer() == nil {
			t.Fatalf("bad packet: %v", p)
		}
		network := p.NetworkLayer()
		if ip, ok := network.(*layers.IPv4); ok {
			if _, checksum := ip.VerifyChecksum(); !checksum.Valid {
				t.Fatalf("bad checksum: %v", p)
			}
		}
		kinds[fmt.Sprint(network.LayerType(), p.TransportLayer().LayerType())] = true
		length := uint64(len(network.LayerContents()) + len(network.LayerPayload()))
		got.Packets++
		got.Bytes += length
		got.BySource[netip.MustParseAddr(network.NetworkFlow().Src().String())] += length
		got.ByDestination[netip.MustParseAddr(network.NetworkFlow().Dst().String())] += length
	}
	want := sum(t, 0, 15, g)
	if got.Packets != want.Packets || got.Bytes != want.Bytes || !maps.Equal(got.BySource, want.BySource) || !maps.Equal(got.ByDestination, want.ByDestination) {
		t.Errorf("read %d packets of %d bytes, and the generator says %d of %d; or their addresses differ", got.Packets, got.Bytes, want.Packets, want.Bytes)
	}
	if len(kinds) != 4 {
		t.Errorf("saw %v, want TCP and UDP over IPv4 and IPv6", kinds)
	}
}

func TestASiteMeasuresTheSameTotalsEverySecond(t *testing.T) {
	const seconds = 32
	for seed := range uint64(2) {
		g, file := generate(t, traffic.Config{Seed: seed, Site: int(seed) * (traffic.MaxSites - 1), Settings: eventful, History: time.Minute}, seconds)
		reader, err := capture.NewReader(bytes.NewReader(file), "generated")
		if err != nil {
			t.Fatal(err)
		}
		var got *traffic.Totals
		m := meter.New(meter.Config{OnDelta: func(d *flow.Delta) { addDelta(got, d) }})
		var frame packet.Frame
		err = reader.Next(&frame)
		for second := range seconds {
			got = noTotals()
			end := at(second + 1).UnixNano()
			for ; err == nil && frame.Time < end; err = reader.Next(&frame) {
				m.Add(&frame)
			}
			m.Close(end)
			want := sum(t, second, second+1, g)
			got.Flows = want.Flows // a delta does not say that its flow is new
			if slices.Sort(got.RTTs); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, second %d:\nmeasured  %+v\ngenerated %+v", seed, second, got, want)
			}
		}
		if stats := m.Stats(); !errors.Is(err, io.EOF) || stats.IPPackets != stats.Frames || stats.BadTransport+stats.Late > 0 {
			t.Errorf("seed %d: ended with %v and %+v", seed, err, stats)
		}
	}
}

func addDelta(t *traffic.Totals, d *flow.Delta) {
	direction := func(from, to netip.AddrPort, c flow.Counts) {
		if c.Packets > 0 {
			t.Packets += c.Packets
			t.Bytes += c.Bytes
			t.BySource[from.Addr()] += c.Bytes
			t.ByDestination[to.Addr()] += c.Bytes
		}
	}
	direction(d.Client, d.Server, d.Up)
	direction(d.Server, d.Client, d.Down)
	t.Sessions += uint64(d.Opened)
	t.Sent += uint64(d.Sent)
	t.Resent += uint64(d.Resent)
	t.Ended += uint64(d.Ended)
	t.Unanswered += uint64(d.Unanswered)
	if d.HasRTT {
		t.RTTs = append(t.RTTs, d.RTT)
	}
}

func TestStationsAndACarpetAreAsASiteSeesThem(t *testing.T) {
	const site, seconds = 300, 3
	settings := traffic.Calm(300)
	settings.Stations, settings.Crowded, settings.CrowdedRTT, settings.Carpet = 5, 2, time.Second, 400
	g, file := generate(t, traffic.Config{Site: site, Settings: traffic.Steady(settings), History: time.Minute}, seconds)
	reader, err := capture.NewReader(bytes.NewReader(file), "generated")
	if err != nil {
		t.Fatal(err)
	}
	got, slow, reflected := noTotals(), map[netip.Addr]bool{}, uint64(0)
	m := meter.New(meter.Config{OnDelta: func(d *flow.Delta) {
		addDelta(got, d)
		station, _ := d.Station()
		slow[station] = slow[station] || d.RTT > 500*time.Millisecond
		if d.Server.Port() == 123 {
			reflected += d.Down.Packets
		}
		if !slices.ContainsFunc(traffic.Clients(site), func(p netip.Prefix) bool { return p.Contains(d.Client.Addr()) }) {
			t.Fatalf("%v is not in %v", d.Client, traffic.Clients(site))
		}
	}})
	for frame := new(packet.Frame); reader.Next(frame) == nil; {
		m.Add(frame)
	}
	m.Close(at(seconds).UnixNano())
	want := map[netip.Addr]bool{}
	for n := range settings.Stations {
		want[traffic.Station(site, n)] = n < settings.Crowded
	}
	if !reflect.DeepEqual(slow, want) || reflected < 1190 || reflected > 1200 || got.Bytes != sum(t, 0, seconds, g).Bytes {
		t.Errorf("slow stations %v, %d packets reflected, %d bytes", slow, reflected, got.Bytes)
	}
}

func TestSettingsAreMet(t *testing.T) {
	settings := traffic.Settings{Flows: 1000, RTT: 70 * time.Millisecond, Loss: 0.05, Unanswered: 0.2}
	g, _ := generate(t, traffic.Config{Settings: traffic.Steady(settings), History: time.Minute}, 22)
	got := sum(t, 12, 22, g)
	for name, pair := range map[string][2]float64{
		"flows":      {float64(got.Flows) / 10, settings.Flows},
		"RTT":        {got.RTTs[len(got.RTTs)/2].Seconds(), settings.RTT.Seconds()},
		"loss":       {float64(got.Resent) / float64(got.Sent-got.Resent), settings.Loss},
		"unanswered": {float64(got.Unanswered) / float64(got.Ended), settings.Unanswered},
	} {
		if math.Abs(pair[0]/pair[1]-1) > 0.07 {
			t.Errorf("%s is %g, want about %g", name, pair[0], pair[1])
		}
	}
}

func TestTheConfigAloneDecidesTheBytes(t *testing.T) {
	config := traffic.Config{Seed: 7, Start: start, Settings: eventful}
	_, want := generate(t, config, 6)

	var got bytes.Buffer
	g := traffic.New(config)
	for _, second := range []int{2, 2, 1, 6} {
		if err := g.WriteUntil(&got, at(second)); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(got.Bytes(), want) {
		t.Error("writing in parts gave other bytes")
	}
	for _, other := range []traffic.Config{{Seed: 8, Settings: eventful}, {Seed: 7, Site: 1, Settings: eventful}} {
		if _, file := generate(t, other, 6); bytes.Equal(file, want) {
			t.Errorf("seed %d and site %d gave the same bytes", other.Seed, other.Site)
		}
	}
}

func TestSumRefusesWhatItDoesNotHold(t *testing.T) {
	g, _ := generate(t, traffic.Config{Settings: eventful, History: 3 * time.Second}, 5)
	for _, c := range []struct {
		from, to int
		held     bool
	}{{2, 5, true}, {1, 5, false}, {2, 6, false}, {-9, 0, true}, {-9, 3, false}} {
		if _, err := traffic.Sum(at(c.from), at(c.to), g); (err == nil) != c.held {
			t.Errorf("from %d to %d: %v", c.from, c.to, err)
		}
	}
	if one, two := sum(t, 2, 5, g), sum(t, 2, 5, g, g); one.Bytes == 0 || two.Bytes != 2*one.Bytes {
		t.Errorf("one generator has %d bytes, and two of it %d", one.Bytes, two.Bytes)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for want, s := range map[string]traffic.Settings{
		"NaN new flows": {Flows: math.NaN()}, "20001 new flows": {Flows: traffic.MaxFlows + 1},
		"RTT of -1ns": {RTT: -1}, "shares 2, 0 and 0": {Loss: 2}, "no target": {Uploads: 0.5},
	} {
		err := traffic.New(traffic.Config{Start: start, Settings: traffic.Steady(s)}).WriteUntil(io.Discard, at(1))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", s, err, want)
		}
	}
}

func TestFeedEndsWithItsContextOrItsReader(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	g := traffic.New(traffic.Config{Start: start, Settings: func(elapsed time.Duration) traffic.Settings {
		if elapsed == 3*time.Second {
			cancel()
		}
		return traffic.Calm(10)
	}})
	if err := g.Feed(ctx, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancel: %v", err)
	}
	r, w := io.Pipe()
	r.Close()
	if err := g.Feed(t.Context(), w); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("into a closed pipe: %v", err)
	}
}

// BenchmarkSecond writes one second of a site with 1,000 new flows in it.
func BenchmarkSecond(b *testing.B) {
	g := traffic.New(traffic.Config{Start: start, Settings: traffic.Steady(traffic.Calm(1000)), History: 30 * time.Second})
	for second := 1; b.Loop(); second++ {
		if err := g.WriteUntil(io.Discard, at(second)); err != nil {
			b.Fatal(err)
		}
	}
}
