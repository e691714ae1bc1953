package feed

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/meter"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// tunnelled puts a frame's packet in GTP-U, whose outer headers differ by direction.
func tunnelled(f packet.Frame) packet.Frame {
	inner, length := f.Data[14:], f.Length-14
	outer := x.Words(0x4500<<16|(36+length), 0, 64<<24|17<<16, int(inner[15]), 9, int(inner[21])<<16|2152, (16+length)<<16, 0x30ff<<16|length, 1)
	return packet.Frame{Time: f.Time, Link: packet.LinkRaw, Data: slices.Concat(outer, inner), Length: len(outer) + length}
}

func downloads(count int) []packet.Frame {
	var c packettest.Capture
	random := rand.New(rand.NewPCG(1, 1))
	for i := range count {
		c.AddDownload(packettest.Download{
			At: time.Duration(random.IntN(5e9)), RTT: time.Duration(random.IntN(1e8)), Segments: 1 + random.IntN(20), Resend: i%7 == 0, Vanish: i%9 == 0,
			Client: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), 50000), Server: netip.MustParseAddrPort("198.51.100.1:443"),
		})
	}
	c.Sort()
	return c.Frames
}

func TestShardsCountAFragmentedTunnelPacketOnce(t *testing.T) {
	many := startShards(5, meter.Config{}, func(*flow.Delta) {})
	defer many.stop()
	frames := downloads(100)
	var bytes uint64
	for i, f := range frames {
		bytes += uint64(binary.BigEndian.Uint16(f.Data[16:]))
		parts := packettest.Fragments(packettest.GTP(f, 1), uint16(i), 600)
		if i%2 == 0 {
			slices.Reverse(parts)
		}
		for _, part := range parts {
			many.add(&part)
		}
	}
	many.close(packettest.Start + 20e9)
	if got := many.stats; int(got.IPPackets) != len(frames) || got.IPBytes != bytes || got.TunnelFragments == 0 {
		t.Errorf("got %+v, want %d packets and %d bytes", got, len(frames), bytes)
	}
}

func TestShardsAgreeWithOneMeter(t *testing.T) {
	type key struct {
		second int64
		delta  flow.Delta
	}
	var second int64
	want, got := map[key]int{}, map[key]int{}
	one := meter.New(meter.Config{OnDelta: func(d *flow.Delta) { want[key{second, *d}]++ }})
	many := startShards(3, meter.Config{}, func(d *flow.Delta) { got[key{second, *d}]++ })
	defer many.stop()
	frames := downloads(500)
	for ; second < 20; second++ {
		end := packettest.Start + (second+1)*1e9
		for ; len(frames) > 0 && frames[0].Time < end; frames = frames[1:] {
			f := tunnelled(frames[0])
			for range 1 + len(frames)%2 { // a mirror's copy
				one.Add(&f)
				many.add(&f)
			}
			clear(f.Data) // as a ring takes its memory back
		}
		one.Close(end)
		many.close(end)
	}
	if !maps.Equal(got, want) || many.stats != one.Stats() || many.stats.Begun != 500 || many.stats.Duplicates == 0 {
		t.Errorf("%d deltas and %+v; want %d and %+v", len(got), many.stats, len(want), one.Stats())
	}
	for _, s := range many.all {
		if s.meter.Stats().Begun < 100 {
			t.Errorf("a shard had only %+v", s.meter.Stats())
		}
	}
}

func TestEveryCountOfAShardIsAdded(t *testing.T) {
	var one, sum meter.Stats
	for _, field := range reflect.ValueOf(&one).Elem().Fields() {
		field.SetUint(1)
	}
	if sum.Add(one); sum != one {
		t.Errorf("got %+v", sum)
	}
}

func TestRecordsWithNoByteCounterLeaveASiteBlind(t *testing.T) {
	site, err := NewSite(Config{Site: "a", Specs: builtin.Specs(time.Minute), Window: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	source := &Exports{}
	source.Decoder = netflow.NewDecoder(netflow.Config{OnRecord: source.take})
	natEvent, packetsAlone := []x.Field{x.Number(230, 1)}, []x.Field{x.Number(2, 7)}
	for i, c := range []struct {
		record []x.Field
		blind  bool
	}{{natEvent, true}, {packetsAlone, true}, {x.Flow(0, 1), false}, {natEvent, false}} {
		source.count(site, &packet.Frame{Data: x.Stream{Version: 9, Sequence: i}.Whole(256, c.record)})
		if why := source.look(site, aggregate.Tick(1000+i)); (why != "") != c.blind {
			t.Errorf("record %d: blind for %q, want %v", i, why, c.blind)
		}
	}
}

func TestRecordsWithNoPacketCounterKeepASiteOutForAWindow(t *testing.T) {
	const window, first = 4, 1000
	for _, spec := range []aggregate.Spec{
		{Kind: aggregate.Keyed, Key: flowkey.Source, Values: []string{"packets"}},
		{Kind: aggregate.Ratio, Values: []string{"bytes", "packets"}},
	} {
		spec.Name, spec.Window, spec.Every = "m", window*time.Second, 2*time.Second
		site, err := NewSite(Config{Site: "a", Specs: []aggregate.Spec{spec}, Window: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		source := &Exports{}
		source.Decoder = netflow.NewDecoder(netflow.Config{OnRecord: source.take})
		for i := range 2 * window {
			tick, packets := aggregate.Tick(first+1+i), min(i, 1)
			source.count(site, &packet.Frame{Data: x.Stream{Version: 9, Sequence: i}.Whole(256, x.Flow(1500, packets))})
			source.look(site, tick)
			for _, w := range site.Tick(tick) {
				if covered := len(w.Read("a", nil).Joined) > 0; covered != (tick > first+window) {
					t.Errorf("%v at tick %d: covered is %v", spec.Values, tick, covered)
				}
			}
		}
	}
}

func TestAShortWindowWithNoExportLeavesASiteOut(t *testing.T) {
	const window, first = 3, 1000
	spec := aggregate.Spec{Name: "m", Values: []string{"bytes"}, Window: window * time.Second, Every: time.Second}
	site, err := NewSite(Config{Site: "a", Specs: []aggregate.Spec{spec}, Window: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	source := &Exports{}
	source.Decoder = netflow.NewDecoder(netflow.Config{OnRecord: source.take})
	source.count(site, &packet.Frame{Data: x.Stream{Version: 9}.Whole(256, x.Flow(1500, 1))})
	for tick := aggregate.Tick(first + 1); tick <= first+2*window; tick++ {
		source.look(site, tick)
		if covered := len(site.Tick(tick)[0].Read("a", nil).Joined) > 0; covered != (tick <= first+window) {
			t.Errorf("at tick %d, covered is %v", tick, covered)
		}
	}
}

func TestRecordsThatCameBeforeTheirRateLeaveASiteOut(t *testing.T) {
	const window, first, stated = 3, 1000, 1006
	spec := aggregate.Spec{Name: "m", Values: []string{"bytes"}, Window: window * time.Second, Every: time.Second}
	site, err := NewSite(Config{Site: "a", Specs: []aggregate.Spec{spec}, Window: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	source := &Exports{}
	source.Decoder = netflow.NewDecoder(netflow.Config{Live: true, OnRecord: source.take})
	for tick := aggregate.Tick(first + 1); tick <= stated+2*window; tick++ {
		stream := x.Stream{Version: 9, Sequence: 2 * int(tick-first-1)}
		source.count(site, &packet.Frame{Data: stream.Whole(256, x.Flow(1500, 1))})
		if tick == stated {
			stream.Sequence++
			source.count(site, &packet.Frame{Data: stream.Message(stream.Options(300, x.Number(1, 0), x.Number(34, 100)))})
		}
		source.look(site, tick)
		covered := len(site.Tick(tick)[0].Read("a", nil).Joined) > 0
		if covered != (tick < stated || tick >= stated+window) {
			t.Errorf("at tick %d, covered is %v", tick, covered)
		}
	}
}

// BenchmarkExports takes sampled IPFIX records through to all the built-in
// windows, at 100,000 a tick. Each has a client of its own out of a million,
// and a server from a Zipf law.
func BenchmarkExports(b *testing.B) {
	const perDatagram, perTick = 20, 100_000
	random, stream := rand.New(rand.NewPCG(1, 1)), x.Stream{Version: 10}
	servers := rand.NewZipf(random, 1.1, 1, 1<<20)
	record := func() []x.Field {
		n := x.Number
		return []x.Field{
			n(8, 1<<30+int(servers.Uint64())), n(12, 10<<24+random.IntN(1<<20)), n(7, 443), n(11, 32768+random.IntN(1<<15)), n(4, 6),
			n(1, 40+random.IntN(1e5)), n(2, 9), n(22, 1), n(21, 900), n(10, 1), n(14, 2), n(16, 0), n(17, 0), n(6, 0x1b), n(302, 1),
		}
	}
	var datagrams [][]byte
	for range 1 << 15 {
		var records [][]x.Field
		for range perDatagram {
			records = append(records, record())
		}
		datagrams = append(datagrams, stream.Message(x.Data(256, records...)))
	}
	for _, name := range []string{"decode", "site"} {
		b.Run(name, func(b *testing.B) {
			site, err := NewSite(Config{Site: "a", Specs: builtin.Specs(time.Minute), Window: time.Minute})
			if err != nil {
				b.Fatal(err)
			}
			source, config := &Exports{}, netflow.Config{}
			if name == "site" {
				config.OnRecord = source.take
			}
			source.Decoder = netflow.NewDecoder(config)
			template, rate := stream.Options(300, x.Number(302, 1), x.Number(34, 100))
			source.count(site, &packet.Frame{Data: stream.Message(stream.Template(256, record()), template, rate)})
			for i := 1; b.Loop(); i++ {
				datagram := datagrams[i%len(datagrams)]
				binary.BigEndian.PutUint32(datagram[8:], uint32(1+(i-1)*perDatagram)) // or it would be a copy
				source.count(site, &packet.Frame{Data: datagram})
				if i*perDatagram%perTick == 0 {
					tick := aggregate.Tick(i * perDatagram / perTick)
					source.look(site, tick)
					site.Tick(tick)
				}
			}
			b.ReportMetric(float64(source.Stats().Sampled)/b.Elapsed().Seconds(), "records/s")
		})
	}
}
