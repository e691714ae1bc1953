package netflow_test

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
)

// A sender makes a datagram with a sequence number and some records of 1,000 bytes.
type sender struct {
	name      string
	byRecords bool
	make      func(sequence, records int) []byte
}

func senders() []sender {
	templated := func(s x.Stream) func(int, int) []byte {
		return func(sequence, records int) []byte {
			s.Sequence = sequence
			record := x.Flow(1000, 2)
			return s.Message(s.Template(256, record), x.Data(256, slices.Repeat([][]x.Field{record}, records)...))
		}
	}
	return []sender{
		{"v5", true, func(sequence, records int) []byte { return x.NetFlow5(sequence, 0, records) }},
		{"v9", false, templated(v9)},
		{"IPFIX", true, templated(ipfix)},
		{"sFlow", false, func(sequence, records int) []byte {
			return x.SFlow(sequence, slices.Repeat([][]byte{x.Sample(1, x.SampledIP(1000))}, records)...)
		}},
	}
}

func (s sender) size(records int) int {
	if s.byRecords {
		return records
	}
	return 1
}

func (l *listener) lost() uint64 {
	l.Settle(math.MaxInt64)
	return l.Stats().Lost()
}

// Each datagram takes any of three paths or none, and each path delays it at random.
func TestEachDatagramCountsOnceAndEachLossIsNoticed(t *testing.T) {
	paths := []netip.AddrPort{router, onPort(50001), netip.MustParseAddrPort("203.0.113.9:2055")}
	type arrival struct {
		at       time.Duration
		from     netip.AddrPort
		datagram []byte
	}
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(senders()).Draw(t, "format")
		sequence := rapid.SampledFrom([]int{0, 70000, 1<<32 - 40}).Draw(t, "first")
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		var arrivals []arrival
		var bytes, lost, copies int
		const count, calm = 60, 4
		for i := range count {
			records, delivered := 1+random.IntN(20), 0
			rough := i >= calm && i < count-1
			for _, from := range paths {
				at := time.Duration(i) * time.Second
				if rough && random.IntN(2) == 0 {
					continue
				}
				if rough {
					at += time.Duration(random.Int64N(int64(5 * time.Second)))
				}
				arrivals = append(arrivals, arrival{at, from, s.make(sequence, records)})
				delivered++
			}
			if delivered == 0 {
				lost += s.size(records)
			} else {
				bytes, copies = bytes+1000*records, copies+delivered-1
			}
			sequence += s.size(records)
		}
		slices.SortStableFunc(arrivals, func(a, b arrival) int { return int(a.at - b.at) })
		l := listenWith(netflow.Config{})
		start := l.now
		for _, a := range arrivals {
			l.from, l.now = a.from, start+a.at
			l.hear(a.datagram)
		}
		if l.bytes != uint64(bytes) || l.lost() != uint64(lost) || l.Stats().Copies.Datagrams != uint64(copies) {
			t.Fatalf("%s: %d bytes of %d, %d lost of %d, and %d copies: %+v", s.name, l.bytes, bytes, l.lost(), lost, copies, l.Stats())
		}
	})
}

func TestLossesThatFitACountOfRecordsStayLosses(t *testing.T) {
	l, v9 := listenWith(netflow.Config{}), senders()[1]
	for _, sequence := range []int{0, 1, 6, 11, 16, 21} {
		l.now += time.Second
		l.hear(v9.make(sequence, 5))
	}
	if l.lost() != 16 {
		t.Errorf("%d datagrams were lost, want 16", l.lost())
	}
}

func TestNumbersThatRestartOrStandStillLoseNothing(t *testing.T) {
	for _, s := range senders() {
		for name, c := range map[string]struct{ numbers, records []int }{
			"restart":           {[]int{0, 1, 2, 0, 2}, []int{1, 1, 1, 2, 2}},
			"standing":          {[]int{0, 0, 0, 0, 0}, []int{1, 2, 1, 2, 2}},
			"standing and same": {[]int{0, 0, 0, 0, 0, 0, 0}, []int{1, 1, 1, 1, 1, 1, 1}},
		} {
			l, want := listenWith(netflow.Config{}), uint64(0)
			for i, sequence := range c.numbers {
				if name == "restart" && i == 4 {
					sequence = s.size(2)
				}
				l.now += time.Second
				l.hear(s.make(sequence, c.records[i]))
				want += 1000 * uint64(c.records[i])
			}
			if l.bytes != want || l.lost() != 0 || l.Stats().Copies != (netflow.Copies{}) {
				t.Errorf("%s, %s: %d bytes of %d: %+v", s.name, name, l.bytes, want, l.Stats())
			}
		}
	}
}

func TestACopyFromTheSameSender(t *testing.T) {
	for _, s := range senders() {
		l := listenWith(netflow.Config{})
		l.hear(s.make(0, 1), s.make(0, 1), s.make(1, 1))
		l.now += 5 * time.Minute
		l.hear(s.make(0, 1))
		if copies := l.Stats().Copies; l.bytes != 2000 || copies.Records != 2 || copies.Exported.Bytes != 2000 {
			t.Errorf("%s: %d bytes, and %+v", s.name, l.bytes, copies)
		}
	}
}

func TestEqualDatagramsOfRoutersWithDifferentRatesBothCount(t *testing.T) {
	l := listenWith(netflow.Config{})
	for i, from := range []string{"203.0.113.1:1", "203.0.113.2:1"} {
		l.from = netip.MustParseAddrPort(from)
		l.hear(v9.Message(v9.Options(300, system, number(34, 10+i))), v9.Whole(256, x.Flow(1000, 1)))
	}
	if stats := l.Stats(); stats.Scaled.Bytes != 21000 || stats.Copies.Datagrams != 0 {
		t.Errorf("got %+v", stats)
	}
}

func TestAFasterRelayThatComesLater(t *testing.T) {
	relay := netip.MustParseAddrPort("203.0.113.9:2055")
	eachVersion(t, func(t *testing.T, l *listener, s x.Stream) {
		l.hear(s.Message(s.Options(300, system, number(34, 100))))
		for s.Sequence = 1; s.Sequence <= 6; s.Sequence++ {
			datagram := s.Message(x.Data(256, x.Flow(1000, 1)))
			if s.Sequence == 1 {
				datagram = s.Whole(256, x.Flow(1000, 1))
			}
			l.now += time.Second
			if s.Sequence >= 3 {
				l.from = relay
				l.hear(datagram)
			}
			if s.Sequence <= 4 { // and then the first path fails
				l.from = router
				l.hear(datagram)
			}
		}
		if l.bytes != 600_000 || l.lost() != 0 {
			t.Errorf("%d bytes: %+v", l.bytes, l.Stats())
		}
		l = l.restarted(t, time.Second)
		l.from = relay
		l.wantRate(t, 100, s)
	})
}

func TestSendersThatDifferAfterAllAreTwoExporters(t *testing.T) {
	l := listenWith(netflow.Config{})
	for sequence := range 3 {
		for i, from := range []string{"203.0.113.1:1", "203.0.113.2:1"} {
			l.from = netip.MustParseAddrPort(from)
			l.hear(x.Stream{Version: 9, Sequence: sequence}.Whole(256, x.Flow(1000, 1, number(11, 1+i*sequence))))
		}
	}
	if exporters := l.Exporters(); exporters[0].Records != 3 || exporters[1].Records != 2 {
		t.Errorf("got %+v", exporters)
	}
}

func TestAGapIsGivenASecondToFill(t *testing.T) {
	for _, s := range senders() {
		l := listenWith(netflow.Config{})
		l.hear(s.make(0, 1), s.make(3, 1))
		l.now += time.Second
		l.Settle(int64(l.now))
		l.hear(s.make(1, 1))
		early := l.Stats().Missed
		l.Settle(int64(l.now + time.Millisecond))
		due := l.Stats().Lost()
		if l.hear(s.make(2, 1)); early != 0 || due != 1 || l.lost() != 0 {
			t.Errorf("%s: lost %d, then %d, then %d", s.name, early, due, l.lost())
		}
	}
}

func TestLossInEachWayOfNumberingIPFIX(t *testing.T) {
	option := []x.Field{system, number(34, 1)}
	optionTemplate, _ := ipfix.Options(300, option...)
	for name, sizes := range map[string]func(flows, options int) (before, after int){
		"records before": func(flows, options int) (int, int) { return 0, flows + options },
		"flows before":   func(flows, _ int) (int, int) { return 0, flows },
		"records so far": func(flows, options int) (int, int) { return flows + options, 0 },
		"flows so far":   func(flows, _ int) (int, int) { return flows, 0 },
		"datagrams":      func(int, int) (int, int) { return 0, 1 },
	} {
		l, s := listenWith(netflow.Config{}), ipfix
		s.Sequence = 9000
		for i, flows := range []int{3, 9, 4, 20, 5, 7, 2, 1, 30, 2, 6} {
			options := 2 * (i % 2)
			if flows == 1 {
				options = 0
			}
			before, after := sizes(flows, options)
			s.Sequence += before
			if record := x.Flow(1000, 1); flows > 1 {
				l.hear(s.Message(s.Template(256, record), optionTemplate,
					x.Data(256, slices.Repeat([][]x.Field{record}, flows)...), x.Data(300, slices.Repeat([][]x.Field{option}, options)...)))
			}
			s.Sequence += after
		}
		if l.lost() != 1 {
			t.Errorf("%s: lost %d, want 1", name, l.lost())
		}
	}
}

func TestLossAroundASetWithNoTemplate(t *testing.T) {
	at := func(sequence int) x.Stream { return x.Stream{Version: 10, Sequence: sequence} }
	record := x.Flow(1000, 1)
	orphan := func(sequence int) []byte { return at(sequence).Message(x.Data(999, record, record)) }
	for name, c := range map[string]struct {
		datagrams   [][]byte
		least, most uint64
	}{
		"none":   {[][]byte{at(0).Whole(256, record), orphan(1), orphan(3), at(5).Whole(256, record)}, 0, 0},
		"before": {[][]byte{at(0).Whole(256, record), orphan(4), at(6).Whole(256, record)}, 3, 3},
		"after":  {[][]byte{at(0).Whole(256, record), orphan(1), at(33).Whole(256, record)}, 20, 30},
	} {
		l := listenWith(netflow.Config{})
		if l.hear(c.datagrams...); l.lost() < c.least || l.lost() > c.most {
			t.Errorf("%s: lost %d", name, l.lost())
		}
	}
}

func TestALongOutageIsLoss(t *testing.T) {
	l := listenWith(netflow.Config{})
	l.hear(x.NetFlow5(0, 0, 30))
	l.now += time.Minute
	if l.hear(x.NetFlow5(6_000_030, 0, 30)); l.lost() != 6_000_000 {
		t.Errorf("lost %d", l.lost())
	}
}
