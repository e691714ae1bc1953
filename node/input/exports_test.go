package input

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/packet"
)

func TestRecordsWithNoByteCounterLeaveASiteBlind(t *testing.T) {
	s, err := site.New(site.Config{Name: "a", Metrics: metric.Plain(builtin.Specs(time.Minute)), Window: time.Minute})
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
		source.count(s, &packet.Frame{Data: x.Stream{Version: 9, Sequence: i}.Whole(256, c.record)})
		if why := source.look(s, aggregate.Tick(1000+i)); (why != "") != c.blind {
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
		s, err := site.New(site.Config{Name: "a", Metrics: metric.Plain([]aggregate.Spec{spec}), Window: time.Minute})
		if err != nil {
			t.Fatal(err)
		}
		source := &Exports{}
		source.Decoder = netflow.NewDecoder(netflow.Config{OnRecord: source.take})
		for i := range 2 * window {
			tick, packets := aggregate.Tick(first+1+i), min(i, 1)
			source.count(s, &packet.Frame{Data: x.Stream{Version: 9, Sequence: i}.Whole(256, x.Flow(1500, packets))})
			source.look(s, tick)
			for _, w := range s.Tick(tick).Windows {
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
	s, err := site.New(site.Config{Name: "a", Metrics: metric.Plain([]aggregate.Spec{spec}), Window: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	source := &Exports{}
	source.Decoder = netflow.NewDecoder(netflow.Config{OnRecord: source.take})
	source.count(s, &packet.Frame{Data: x.Stream{Version: 9}.Whole(256, x.Flow(1500, 1))})
	for tick := aggregate.Tick(first + 1); tick <= first+2*window; tick++ {
		source.look(s, tick)
		if covered := len(s.Tick(tick).Windows[0].Read("a", nil).Joined) > 0; covered != (tick <= first+window) {
			t.Errorf("at tick %d, covered is %v", tick, covered)
		}
	}
}

func TestRecordsThatCameBeforeTheirRateLeaveASiteOut(t *testing.T) {
	const window, first, stated = 3, 1000, 1006
	spec := aggregate.Spec{Name: "m", Values: []string{"bytes"}, Window: window * time.Second, Every: time.Second}
	s, err := site.New(site.Config{Name: "a", Metrics: metric.Plain([]aggregate.Spec{spec}), Window: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	source := &Exports{}
	source.Decoder = netflow.NewDecoder(netflow.Config{Live: true, OnRecord: source.take})
	stream := x.Stream{Version: 9}
	for tick := aggregate.Tick(first + 1); tick <= stated+2*window; tick++ {
		stream.Sequence++
		source.count(s, &packet.Frame{Data: stream.Whole(256, x.Flow(1500, 1))})
		if tick == stated {
			stream.Sequence++
			source.count(s, &packet.Frame{Data: stream.Message(stream.Options(300, x.Number(1, 0), x.Number(34, 100)))})
		}
		source.look(s, tick)
		covered := len(s.Tick(tick).Windows[0].Read("a", nil).Joined) > 0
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
			n(1, 40+random.IntN(1e5)), n(2, 9), n(22, 1), n(21, 400), n(10, 1), n(14, 2), n(16, 0), n(17, 0), n(6, 0x1b), n(302, 1),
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
	for _, name := range []string{"decode", "site", "played"} {
		b.Run(name, func(b *testing.B) {
			s, err := site.New(site.Config{Name: "a", Metrics: metric.Plain(builtin.Specs(time.Minute)), Window: time.Minute})
			if err != nil {
				b.Fatal(err)
			}
			source, config := &Exports{}, netflow.Config{}
			if name == "site" {
				config.OnRecord = source.take
			}
			if name == "played" { // a record then has up to 9 parts
				config.OnRecord = func(r *netflow.Record) {
					r.Duration = 9 * time.Second
					source.take(r)
				}
			}
			source.Decoder = netflow.NewDecoder(config)
			template, rate := stream.Options(300, x.Number(302, 1), x.Number(34, 100))
			source.count(s, &packet.Frame{Data: stream.Message(stream.Template(256, record()), template, rate)})
			for i := 1; b.Loop(); i++ {
				datagram := datagrams[i%len(datagrams)]
				binary.BigEndian.PutUint32(datagram[8:], uint32(1+(i-1)*perDatagram)) // or it would be a copy
				source.count(s, &packet.Frame{Data: datagram})
				if i*perDatagram%perTick == 0 {
					tick := aggregate.Tick(i * perDatagram / perTick)
					source.look(s, tick)
					s.Tick(tick)
				}
			}
			b.ReportMetric(float64(source.Stats().Sampled)/b.Elapsed().Seconds(), "records/s")
		})
	}
}

func TestCountersAloneGiveASiteAState(t *testing.T) {
	const first = 1000
	s, err := site.New(site.Config{Name: "a", Window: time.Minute, Since: first})
	if err != nil {
		t.Fatal(err)
	}
	source, port := NewExports(netflow.Config{}), x.Port{Index: 7, Speed: 8e6}
	var states []string
	for i := range 200 {
		tick := aggregate.Tick(first + 1 + i)
		if i%20 == 0 && i <= 60 { // the port is idle, then full, and then the agent stops
			port.Sequence, port.InOctets = i, uint64(max(i-20, 0))*1e6
			datagram := x.SFlowOf(1, i/20, time.Duration(i)*time.Second, port.Sample())
			source.Take(s, netip.MustParseAddrPort("192.0.2.1:6343"), tick.Time().UnixNano()-1, datagram)
		}
		source.Look(s, tick)
		s.Tick(tick)
		states = append(states, s.Congestion().State.String()+" "+s.Congestion().Link)
	}
	want := []string{"no_data ", "normal 192.0.2.1 7", "congested 192.0.2.1 7", "no_data "}
	if got := slices.Compact(states); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
