package input

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site"
)

const labWindow, labStart = 5, 1000

// A lab holds a site that is fed with exports to the traffic that passed its routers.
type lab struct {
	*testing.T
	*rand.Rand
	site    *site.Site
	exports *Exports
	tick    aggregate.Tick   // the open one
	passed  []map[string]int // in each second: "bytes", "packets", and the bytes to each address
	numbers map[int]int      // the next of each router

	// These are of the last tick.
	why        string
	total, top *aggregate.Answer
}

func newLab(t *testing.T) *lab {
	const window = labWindow * time.Second
	specs := []aggregate.Spec{
		{Name: "total", Values: []string{"bytes", "packets"}, Window: window, Every: time.Second},
		{
			Name: "top", Kind: aggregate.Keyed, Key: flowkey.Destination, Values: []string{"bytes"},
			Window: window, Every: time.Second, Threshold: 0.01,
		},
	}
	s, err := site.New(site.Config{Name: "a", Metrics: metric.Plain(specs), Window: window})
	if err != nil {
		t.Fatal(err)
	}
	return &lab{
		T: t, Rand: rand.New(rand.NewPCG(1, 2)), site: s, exports: NewExports(netflow.Config{Live: true}),
		tick: labStart, passed: []map[string]int{{}}, numbers: map[int]int{},
	}
}

func host(n int) string { return fmt.Sprintf("10.0.%d.%d", n/256, n%256) }

func (l *lab) pass(to, bytes, packets int) {
	now := l.passed[len(l.passed)-1]
	now["bytes"] += bytes
	now["packets"] += packets
	now[host(to)] += bytes
}

func record(to, port, bytes, packets int, more ...x.Field) []x.Field {
	ends := x.Ends(17, "192.0.2.1:443", fmt.Sprintf("%s:%d", host(to), 1024+port%60000))
	return slices.Concat(ends, []x.Field{x.Long(1, uint64(bytes)), x.Number(2, packets)}, more)
}

func (l *lab) deliver(router int, datagram []byte) {
	from := netip.AddrPortFrom(netip.AddrFrom4([4]byte{203, 0, 113, byte(router)}), 2055)
	l.exports.Take(l.site, from, l.tick.Time().UnixNano()-int64(time.Second/2), datagram)
}

// send has odd routers speak v9 and even ones IPFIX.
func (l *lab) send(router int, lost bool, records ...[]x.Field) {
	if len(records) == 0 {
		return
	}
	s := x.Stream{Version: 10 - router%2, Domain: router, Sequence: l.numbers[router]}
	l.numbers[router] += max(1, len(records)*(1-router%2))
	if !lost {
		l.deliver(router, s.Message(s.Template(256, records[0]), x.Data(256, records...)))
	}
}

func (l *lab) truth() map[string]int {
	sum := map[string]int{}
	for _, second := range l.passed[max(0, len(l.passed)-labWindow):] {
		for name, amount := range second {
			sum[name] += amount
		}
	}
	return sum
}

// close ends a second, and reports whether the site is covered. If so, all its ranges must be true.
func (l *lab) close() (covered bool) {
	l.Helper()
	l.why = l.exports.Look(l.site, l.tick)
	windows := l.site.Tick(l.tick).Windows
	l.total, l.top = windows[0].Answer("a"), windows[1].Answer("a")
	ranges := map[string][2]float64{}
	for _, v := range l.total.Values {
		ranges[v.Name] = [2]float64{v.Lo, v.Hi}
	}
	for _, k := range l.top.Top {
		ranges[k.Key] = [2]float64{float64(k.Lo), float64(k.Hi)}
	}
	covered = l.total.Sites == 1
	for name, want := range l.truth() {
		got, listed := ranges[name]
		if !listed {
			got[1] = float64(l.top.Floor)
		}
		if covered && (float64(want) < got[0] || float64(want) > got[1]) {
			l.Errorf("second %d: %s is %.0f, but %d passed", l.tick-labStart, name, got, want)
		}
	}
	l.tick++
	l.passed = append(l.passed, map[string]int{})
	return covered
}

// run has the site covered in each of some seconds, and gives the last width of its bytes as a share.
func (l *lab) run(seconds int, each func(second int)) float64 {
	l.Helper()
	for second := range seconds {
		each(second)
		if !l.close() {
			l.Fatalf("second %d: the site is missing: %s", second, l.why)
		}
	}
	bytes := l.total.Values[0]
	return (bytes.Hi - bytes.Lo) / float64(l.truth()["bytes"])
}

// sample draws from a flow's packets, which have these sizes in turn.
func (l *lab) sample(rate, count int, sizes ...int) (bytes, packets int) {
	for i := range count {
		if l.IntN(rate) == 0 {
			bytes += sizes[i%len(sizes)]
			packets++
		}
	}
	return bytes, packets
}

// sampled sends a second of 40 flows, of 2,000 packets down to 2, past routers that sample at these rates.
func (l *lab) sampled(first, port int, rates map[int]int, small, large int) {
	records := map[int][][]x.Field{}
	for to := range 40 {
		count := 2 * (1 + 1000/(1+to*to))
		l.pass(first+to, count/2*(small+large), count)
		for router := range 5 {
			if rates[router] == 0 {
				continue
			}
			if bytes, packets := l.sample(rates[router], count, small, large); packets > 0 {
				records[router] = append(records[router], record(first+to, port, bytes, packets, x.Number(34, rates[router])))
			}
		}
	}
	for router := range 5 {
		l.send(router, false, records[router]...)
	}
}

func TestSampledRangesHoldTheTraffic(t *testing.T) {
	l := newLab(t)
	width := l.run(40, func(second int) {
		l.sampled(0, second, map[int]int{1: 1}, 40, 1500)
		l.sampled(100, second, map[int]int{2: 20}, 64, 9000)
		l.sampled(200, second, map[int]int{3: []int{10, 200, 50}[second/15]}, 40, 1500)
	})
	if width > 0.4 || l.total.Confidence != 0.999 || !slices.Equal(l.total.Causes, []aggregate.Cause{"sampling"}) {
		t.Errorf("the range is %.2f wide, with confidence %v, by %v", width, l.total.Confidence, l.total.Causes)
	}
}

func TestUnsampledExportsAreCertain(t *testing.T) {
	l := newLab(t)
	width := l.run(8, func(second int) { l.sampled(0, second, map[int]int{1: 1, 2: 1}, 40, 1500) })
	if width != 0 || !l.total.Certain() {
		t.Errorf("the range is %v wide, with confidence %v", width, l.total.Confidence)
	}
}

func TestASamplerWithNoSampleWidensTheRange(t *testing.T) {
	l := newLab(t)
	l.run(20, func(second int) {
		l.sampled(0, second, map[int]int{1: 1}, 40, 1500)
		l.pass(999, 1500*100, 100)
		if second == 0 {
			s := x.Stream{Version: 10}
			l.deliver(2, s.Message(s.Options(300, x.Number(302, 1), x.Number(34, 1000))))
		}
	})
}

func TestAWeightFallsWithItsRate(t *testing.T) {
	l := newLab(t)
	l.run(620, func(second int) {
		l.pass(0, 1500, 1)
		if second == 0 {
			l.send(1, false, record(0, 0, 0, 0, x.Number(34, 1000)))
		}
		l.send(1, false, record(0, second, 1500, 1, x.Number(34, 1)))
	})
	if !l.total.Certain() {
		t.Errorf("ten minutes after sampling has ended, the range is %v", l.total.Values[0])
	}
}

func TestASampledFlowIsOneSample(t *testing.T) {
	const rate, flows, lasts = 10, 300, 10
	l := newLab(t)
	var picked [flows]bool
	l.run(60, func(second int) {
		var records [][]x.Field
		for to := range picked {
			if second%lasts == 0 {
				picked[to] = l.IntN(rate) == 0
			}
			l.pass(to, 500_000, 500)
			if picked[to] {
				records = append(records, record(to, second/lasts, 500_000, 500, x.Number(396, 1), x.Number(397, rate-1)))
			}
		}
		l.send(2, false, records...)
	})
}

func TestTwoSamplersOfTheSameFlows(t *testing.T) {
	for _, rates := range []map[int]int{{1: 50, 2: 50}, {1: 1, 2: 50}, {1: 50, 2: 50, 3: 20}} {
		l := newLab(t)
		l.run(20, func(second int) {
			l.sampled(0, second, rates, 40, 1500)
			for router, rate := range rates { // and small flows, of which hardly any can be matched
				random := rand.New(rand.NewPCG(uint64(router), uint64(second)))
				var records [][]x.Field
				for port := range 600 {
					if rate == 1 || random.IntN(rate) < 5 {
						packets := 1 + 4/rate
						records = append(records, record(500+second, port, 1500*packets, packets, x.Number(34, rate)))
					}
				}
				l.send(router, false, records...)
			}
			l.pass(500+second, 600*5*1500, 600*5)
		})
		if lo, passed := l.total.Values[0].Lo, float64(l.truth()["bytes"]); lo < passed/2 {
			t.Errorf("%v: lo is only %.0f of %.0f", rates, lo, passed)
		}
		for _, a := range []*aggregate.Answer{l.total, l.top} {
			if !slices.Contains(a.Causes, aggregate.ByOverlap) || slices.Contains(a.Causes, aggregate.ByLoss) {
				t.Errorf("%v: nothing was lost, and the causes of %s are %v", rates, a.Metric, a.Causes)
			}
		}
	}
}

// heavy sends datagrams of 3 records with heavy-tailed sizes, and then one that is never lost.
func (l *lab) heavy(router, datagrams int, lost func(i int) bool) {
	for i := range datagrams + 1 {
		var records [][]x.Field
		for range 3 {
			to, packets := l.IntN(50), int(min(math.Pow(l.Float64(), -1/1.2), 1e6))
			l.pass(to, 1000*packets, packets)
			records = append(records, record(to, l.Int(), 1000*packets, packets, x.Number(34, 1)))
		}
		l.send(router, i < datagrams && lost(i), records...)
	}
}

func never(int) bool { return false }

func TestLostExportsWidenTheRange(t *testing.T) {
	for router, share := range map[int]float64{1: 0.05, 2: 0.05, 3: 0.01} {
		l := newLab(t)
		l.run(1, func(int) { l.heavy(router, 40, never) })
		l.run(30, func(int) { l.heavy(router, 40, func(int) bool { return l.Float64() < share }) })
		if l.total.Confidence != 0.999 || !slices.Equal(l.total.Causes, []aggregate.Cause{"loss"}) {
			t.Errorf("the confidence is %v, and the causes are %v", l.total.Confidence, l.total.Causes)
		}
	}
}

func TestALossThatNoNumberShowsYet(t *testing.T) {
	for _, known := range []int{5, 100} {
		l := newLab(t)
		l.heavy(1, known, func(i int) bool { return i == known-1 })
		for range labWindow {
			l.close()
		}
		l.run(2*labWindow, func(int) { l.heavy(1, 0, never) })
		l.run(1, func(int) {
			l.pass(0, 5000, 5)
			l.send(1, true, record(0, 0, 5000, 5))
		})
	}
}

func TestASteadyRouterThatFallsSilentMayBeCutOff(t *testing.T) {
	l := newLab(t)
	steady := func(router int, lost bool) {
		for range 2 {
			l.pass(router, 1000, 1)
			l.send(router, lost, record(router, l.Int(), 1000, 1, x.Number(34, 1)))
		}
	}
	l.run(70, func(int) { steady(1, false); steady(2, false) })
	// For twice its usual pause, nothing can tell.
	l.run(1, func(int) { steady(1, false); l.send(2, true, record(2, 0, 0, 0)) })
	l.run(30, func(int) { steady(1, false); steady(2, true) })
	l.run(300, func(int) { steady(1, false) })
	if !l.total.Certain() {
		t.Errorf("after five minutes it is not taken to be idle: %v", l.total.Values[0])
	}
}

func TestLostSFlowSamplesAreMadeUpFor(t *testing.T) {
	const rate = 100
	l := newLab(t)
	source, number := x.Source{Rate: rate}, 0
	var samples [][]byte
	width := l.run(30, func(int) {
		for range 40_000 {
			source.Pool++
			if l.IntN(rate) > 0 {
				continue
			}
			source.Sequence++
			samples = append(samples, source.Sample(x.SampledIP(1000)))
			if len(samples) < 4 {
				continue
			}
			number++
			if number < 50 || l.IntN(100) >= 15 {
				l.deliver(1, x.SFlow(number, samples...))
			}
			samples = nil
		}
		l.passed[len(l.passed)-1] = map[string]int{"bytes": 40e6, "packets": 40_000, "198.51.100.1": 40e6}
	})
	if width > 0.7 {
		t.Errorf("the range is %.2f wide", width)
	}
}

func TestWhatIsLeftOutIsBoundedOrLeavesTheSiteMissing(t *testing.T) {
	next := func(l *lab) x.Stream {
		l.numbers[1]++
		return x.Stream{Version: 9, Domain: 1, Sequence: l.numbers[1] - 1}
	}
	for name, c := range map[string]struct {
		before int // datagrams
		harm   func(*lab)
		why    string // or else the site is covered
	}{
		"too few known": {5, func(l *lab) { l.heavy(1, 5, func(i int) bool { return i == 1 }) }, "too few records"},
		"too many":      {50, func(l *lab) { l.heavy(1, 60, func(i int) bool { return i > 0 }) }, "too many to bound"},
		"an outage": {200, func(l *lab) {
			l.tick += 20
			l.passed = []map[string]int{{}}
			l.heavy(1, 10, func(int) bool { return true })
		}, "in an outage"},
		"no template": {50, func(l *lab) { l.deliver(1, next(l).Message(x.Data(999, x.Flow(1, 1)))) }, "template"},
		"no rate":     {50, func(l *lab) { l.send(1, false, x.Flow(1, 1, x.Number(48, 7))) }, "--sampling-rate 203.0.113.1"},
		"no bytes": {50, func(l *lab) {
			l.pass(0, 9e6, 1000)
			l.send(1, false, []x.Field{x.Number(2, 1000), x.Number(34, 1)})
		}, ""},
		"cut short": {50, func(l *lab) {
			l.pass(0, 3000, 3)
			datagram := next(l).Whole(256, record(0, 0, 3000, 3))
			l.deliver(1, datagram[:len(datagram)-8])
		}, ""},
		"a full socket": {50, func(l *lab) { l.pass(0, 9000, 9); l.exports.Dropped(3) }, ""},
		"a flood at it": {50, func(l *lab) { l.exports.Dropped(3000) }, "full socket, too many"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.run(1, func(int) { l.heavy(1, c.before, never) })
			c.harm(l)
			for second := range 2 * labWindow {
				covered, want := l.close(), c.why == "" || second >= labWindow
				if covered != want || !covered && !strings.Contains(l.why, c.why) {
					t.Fatalf("%d s later, covered is %v, for %q", second, covered, l.why)
				}
				l.heavy(1, 1, never)
			}
		})
	}
}

// A loss that is none would leave the site missing for good.
func TestOddNumberingsAreNoLoss(t *testing.T) {
	for name, c := range map[string]struct{ version, step, ports int }{
		"v9 numbers its records":     {9, 3, 1},
		"IPFIX numbers datagrams":    {10, 1, 1},
		"v9 comes from three ports":  {9, 1, 3},
		"IPFIX comes from two ports": {10, 3, 2},
	} {
		t.Run(name, func(t *testing.T) {
			l, s := newLab(t), x.Stream{Version: c.version, Sequence: 5000}
			l.run(2*labWindow, func(int) {
				for range 20 {
					var records [][]x.Field
					for range 3 {
						l.pass(0, 1000, 1)
						records = append(records, record(0, l.Int(), 1000, 1, x.Number(34, 1)))
					}
					s.Sequence += c.step
					from := netip.AddrPortFrom(netip.IPv6Loopback(), uint16(2000+l.IntN(c.ports)))
					datagram := s.Message(s.Template(256, records[0]), x.Data(256, records...))
					l.exports.Take(l.site, from, l.tick.Time().UnixNano()-1, datagram)
				}
			})
			if !l.total.Certain() {
				t.Errorf("the range is %v", l.total.Values[0])
			}
		})
	}
}
