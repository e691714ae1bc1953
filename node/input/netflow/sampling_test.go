package netflow_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/bits"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/site/flow"
)

// A listener is a decoder with a clock, and the sender of the next datagram.
type listener struct {
	*netflow.Decoder
	from  netip.AddrPort
	now   time.Duration
	sent  int
	last  netflow.Record
	bytes uint64
}

func listenWith(config netflow.Config) *listener {
	l := &listener{from: router, now: 1000 * time.Hour}
	config.OnRecord = l.take
	l.Decoder = netflow.NewDecoder(config)
	return l
}

func (l *listener) take(r *netflow.Record) {
	l.last = *r
	var d flow.Delta
	r.Delta(&d)
	l.bytes += d.Up.Bytes + d.Down.Bytes
}

func (l *listener) hear(datagrams ...[]byte) {
	for _, datagram := range datagrams {
		l.Add(l.from, int64(l.now), datagram)
	}
}

// next numbers the stream as one that began long ago.
func (l *listener) next(s x.Stream) x.Stream {
	l.sent++
	s.Sequence = 5000 + l.sent
	return s
}

func (l *listener) state(s x.Stream, option ...x.Field) {
	l.hear(l.next(s).Message(s.Options(300, option...)))
}

const unrated = 0

// wantRate sends a record, which is to get this rate.
func (l *listener) wantRate(t *testing.T, want float64, s x.Stream, fields ...x.Field) {
	t.Helper()
	l.last = netflow.Record{}
	l.hear(l.next(s).Whole(256, x.Flow(1000+l.sent, 1, fields...)))
	if l.last.Rate != max(want, 1) || l.last.Unrated != (want == unrated) {
		t.Errorf("version %d: rate %v and unrated %v, want %v", s.Version, l.last.Rate, l.last.Unrated, want)
	}
}

func (l *listener) notes() string { return fmt.Sprint(l.Notes()) }

func onPort(port uint16) netip.AddrPort { return netip.AddrPortFrom(router.Addr(), port) }

func eachVersion(t *testing.T, test func(t *testing.T, l *listener, s x.Stream)) {
	for _, s := range []x.Stream{v9, ipfix} {
		t.Run(fmt.Sprint(s.Version), func(t *testing.T) { test(t, listenWith(netflow.Config{}), s) })
	}
}

var (
	number = x.Number
	system = x.Number(1, 0) // the scope of an option record that is about all records
)

func TestEveryFormOfARate(t *testing.T) {
	eachVersion(t, func(t *testing.T, _ *listener, s x.Stream) {
		for want, form := range map[float64][]x.Field{
			10:  {number(34, 10)},
			20:  {number(50, 20)},
			30:  {number(305, 2), number(306, 58)},
			40:  {number(307, 10), number(308, 390)},
			50:  {number(309, 2), number(310, 100)},
			64:  {{ID: 311, Value: x.Uint(8, math.Float64bits(1.0/64))}},
			70:  {number(396, 1), number(397, 69)},
			80:  {number(398, 10), number(399, 790)},
			256: {number(329, 0), number(330, 65535), number(331, 256), number(332, 511)},
			500: {number(34, 100), number(396, 1), number(397, 4)},
		} {
			listenWith(netflow.Config{}).wantRate(t, want, s, form...)
			l := listenWith(netflow.Config{})
			l.state(s, append([]x.Field{system, number(302, 7)}, form...)...)
			l.wantRate(t, want, s, number(302, 7))
		}
	})
}

func TestANewRateFromANewPort(t *testing.T) {
	eachVersion(t, func(t *testing.T, _ *listener, s x.Stream) {
		for _, table := range []x.Stream{s, {Version: s.Version, Domain: 6}} {
			l := listenWith(netflow.Config{})
			for port, rate := range []int{100, 1000, 10} {
				l.from = onPort(uint16(50000 + port))
				l.state(table, system, number(48, 1), number(50, rate))
				l.wantRate(t, float64(rate), s, number(48, 1))
				l.from = onPort(60000) // a line card that states nothing itself
				l.wantRate(t, float64(rate), s, number(48, 1))
			}
			l.from = onPort(50000) // two processes on one host keep their own
			l.wantRate(t, 100, s, number(48, 1))
		}
	})
}

func TestSamplingThatIsTurnedOff(t *testing.T) {
	eachVersion(t, func(t *testing.T, _ *listener, s x.Stream) {
		for _, given := range []uint32{0, 7} {
			l := listenWith(netflow.Config{Rates: netflow.Rates{Default: given}})
			l.state(s, system, number(34, 1000))
			l.wantRate(t, 1000, s)
			l.from = onPort(50001)
			l.state(s, system, number(34, 0))
			l.wantRate(t, 1, s)
		}
	})
}

func TestWhatIsNotSampledBesideWhatIs(t *testing.T) {
	eachVersion(t, func(t *testing.T, l *listener, s x.Stream) {
		l.state(s, system, number(48, 1), number(50, 1000))
		l.wantRate(t, 1000, s, number(48, 1))
		l.wantRate(t, 1, s, number(48, 0))
		l.state(s, system, number(48, 0), number(50, 20))
		l.wantRate(t, 20, s, number(48, 0))

		l = listenWith(netflow.Config{})
		scope := map[int]int{9: 2, 10: 10}[s.Version]
		l.state(s, number(scope, 3), number(34, 100))
		l.wantRate(t, unrated, s, number(10, 4)) // the table may go on in the next datagram
		l.now += time.Minute
		l.wantRate(t, 1, s, number(10, 4))
		l.wantRate(t, 100, s, number(10, 3))
		l.wantRate(t, 100, s, number(10, 4), number(14, 3), number(61, 1))
	})
}

func TestARateThatIsNotRenewedLapses(t *testing.T) {
	eachVersion(t, func(t *testing.T, l *listener, s x.Stream) {
		for range 5 {
			l.now += time.Minute
			l.state(s, system, number(34, 100))
		}
		l.now += 9 * time.Minute
		l.wantRate(t, 100, s)
		l.now += 2 * time.Minute
		l.wantRate(t, unrated, s)
		l.now += time.Hour
		l.wantRate(t, 1, s)
		if !strings.Contains(l.notes(), "203.0.113.1 has stated a sampling rate for only some") {
			t.Errorf("notes: %s", l.notes())
		}
		l.state(s, system, number(34, 50))
		l.wantRate(t, 50, s)

		// Stated once, it shows no pace, and nothing says that sampling has ended.
		l = listenWith(netflow.Config{})
		l.state(s, system, number(48, 1), number(34, 100))
		l.now += time.Hour
		l.wantRate(t, 100, s)
		for range 3 {
			l.now += time.Hour
			l.wantRate(t, unrated, s)
			l.wantRate(t, 100, s, number(48, 1))
		}
	})
}

func TestAbsurdRatesAreDoubted(t *testing.T) {
	eachVersion(t, func(t *testing.T, _ *listener, s x.Stream) {
		for _, rate := range []uint32{1, 100, 256, 1000, 1024, 4096} {
			reversed := number(34, int(bits.ReverseBytes32(rate)))
			l := listenWith(netflow.Config{})
			l.wantRate(t, unrated, s, reversed)
			if !strings.Contains(l.notes(), fmt.Sprintf("is %d with its bytes reversed", rate)) {
				t.Errorf("notes: %s", l.notes())
			}
			listenWith(netflow.Config{Rates: netflow.Rates{Default: 7}}).wantRate(t, 7, s, reversed)
		}
		l := listenWith(netflow.Config{})
		l.state(s, system, number(50, 65536))
		l.wantRate(t, 65536, s)
		l.state(s, system, number(50, math.MaxUint32))
		l.wantRate(t, unrated, s)
		l.state(s, system, number(309, 100), number(310, 1))
		l.wantRate(t, unrated, s)
	})
	l := listenWith(netflow.Config{})
	l.hear(x.SFlow(1, x.Sample(100<<24, x.SampledIP(100))))
	if !l.last.Unrated {
		t.Errorf("sFlow: %+v", l.last)
	}
}

func TestAForcedRate(t *testing.T) {
	var rates netflow.Rates
	if err := rates.Set("5, 203.0.113.0/24=20,::ffff:203.0.113.1 = 30"); err != nil {
		t.Fatal(err)
	}
	l := listenWith(netflow.Config{Rates: rates})
	l.wantRate(t, 30, v9, number(34, 1000))
	for _, datagram := range [][]byte{x.NetFlow5(0, 1000, 1), x.SFlow(1, x.Sample(1000, x.SampledIP(100)))} {
		if l.hear(datagram); l.last.Rate != 30 {
			t.Errorf("got %+v", l.last)
		}
	}
	l.from = netip.MustParseAddrPort("203.0.113.2:1")
	l.wantRate(t, 20, ipfix, number(34, 1000))
	l.from = netip.MustParseAddrPort("192.0.2.1:1")
	l.wantRate(t, 1000, ipfix, number(34, 1000))
	l.wantRate(t, 5, ipfix)
	for _, bad := range []string{"", "1:100", "-1", "192.0.2.1", "192.0.2.1=0", "edge=10", "203.0.113.1=31", "1,000", "192.0.2.9=1,024"} {
		if rates.Set(bad) == nil {
			t.Errorf("%q is taken", bad)
		}
	}
}

func TestAnExporterWithNoRateAmongOthersIsNamed(t *testing.T) {
	for _, order := range [][]int{{0, 1000}, {1000, 0}, {0, 0}, {1000, 1000}} {
		l := listenWith(netflow.Config{})
		for i, rate := range order {
			l.from = netip.MustParseAddrPort(fmt.Sprintf("203.0.113.%d:1", i))
			l.hear(x.NetFlow5(i, rate, 1))
		}
		named := strings.Contains(l.notes(), fmt.Sprintf("203.0.113.%d states no sampling rate", max(slices.Index(order, 0), 0)))
		if named != (order[0] != order[1]) {
			t.Errorf("%v: %s", order, l.notes())
		}
	}
}

// restarted returns a live decoder with l's memory, as it comes from the store.
func (l *listener) restarted(t *testing.T, after time.Duration) *listener {
	stored, err := json.Marshal(l.Memory())
	var memory netflow.Memory
	if err != nil || json.Unmarshal(stored, &memory) != nil {
		t.Fatalf("%s: %v", stored, err)
	}
	next := listenWith(netflow.Config{Live: true})
	next.now = l.now + after
	next.Recall(memory)
	return next
}

func TestRatesSurviveARestart(t *testing.T) {
	eachVersion(t, func(t *testing.T, l *listener, s x.Stream) {
		l.state(s, system, number(48, 1), number(50, 100))
		l.state(s, system, number(48, 2), number(50, 200))
		l = l.restarted(t, time.Minute).restarted(t, time.Minute)
		l.wantRate(t, 200, s, number(48, 2))
		l.state(s, system, number(48, 1), number(50, 300))
		l.restarted(t, time.Minute).wantRate(t, 300, s, number(48, 1))
		l.restarted(t, 24*time.Hour).wantRate(t, unrated, s, number(48, 1))
	})
}

func TestTheFirstStartWaitsForARate(t *testing.T) {
	eachVersion(t, func(t *testing.T, _ *listener, s x.Stream) {
		l := listenWith(netflow.Config{Live: true})
		l.wantRate(t, unrated, s)
		l.restarted(t, time.Second).wantRate(t, unrated, s)
		l.state(s, system, number(34, 100))
		l.wantRate(t, 100, s)

		l = listenWith(netflow.Config{Live: true})
		l.wantRate(t, unrated, s)
		l.now += 11 * time.Minute
		l.wantRate(t, 1, s)
		l.restarted(t, time.Hour).wantRate(t, 1, s)

		l = listenWith(netflow.Config{Live: true})
		l.hear(s.Message(s.Template(256, x.Flow(0, 0)))) // an exporter that has just started
		l.wantRate(t, 1, s)
	})
}
