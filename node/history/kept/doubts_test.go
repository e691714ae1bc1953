package kept

import (
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/precision"
)

func exported(d flow.Doubt) func(*site.Second) {
	return func(s *site.Second) { *s = site.Exported(s.Since, s.Tick, d) }
}

func TestLossWidensEveryKeyInItsOwnStepsAlone(t *testing.T) {
	l := newLab(t)
	l.steady(15)
	l.tick(func(s *site.Second) {
		s.Misses = []site.Miss{{Name: "bytes", Loss: aggregate.Loss{Through: s.Tick + 1, Lost: 70, Spurious: 5}}}
	})
	l.steady(14)
	l.tick(func(s *site.Second) { s.Gap, s.Lost = "the ring was full", true })
	l.Flush()
	l.expect("bytes", 0, 31, 2895, 2970, gapOf(30, 31, "the ring was full"))
	l.expect("packets", 0, 30, 29, 29)

	q := question(t, "bytes", "dst", "", 0, 30)
	q.Step = 10
	a := l.ask(q)
	steps := a.Keys[string([]byte{198, 51, 100, 1})].Steps
	for i, want := range []precision.Range{{Lo: 1000, Hi: 1000}, {Lo: 895, Hi: 970}, {Lo: 1000, Hi: 1000}} {
		if got := a.Amount(&steps[i]); got != want || a.Floor.Hi != 70 || a.Wide != partial.ByLoss {
			t.Errorf("step %d has %v, want %v; the floor is %v, and the causes %b", i, got, want, a.Floor, a.Wide)
		}
	}
}

func TestALongRecordBelongsToItsSpan(t *testing.T) {
	l := newLab(t)
	for range 200 {
		if l.now == epoch+100 {
			l.keeper.Record(&flow.Record{Delta: *packet(6000), Arrived: l.now * 1e9, Age: 15 * time.Second, Duration: time.Minute})
		}
		l.tick(exported(flow.Doubt{}))
		if l.now%50 == 0 {
			l.Flush()
		}
	}
	l.expect("bytes", 20, 90, 6000, 6000)
	l.expect("bytes", 60, 120, 0, 6000)
	l.expect("bytes", 90, 150, 0, 0, gapOf(200-76, 150, NotReported))
	l.expect("sessions", 20, 90, 0, 0, gapOf(20, 90, "nothing of TCP"))
}

func TestSamplesGiveTheBoundOfAnyOtherAnswer(t *testing.T) {
	const rate, variance = 1000, 1e10 * (1 - 1e-3)
	l, doubt := newLab(t), flow.Doubt{Bytes: flow.Bound{Weight: 1500 * rate}, Packets: flow.Bound{Weight: rate}}
	for range 60 {
		d := packet(100 * rate)
		d.Up.Packets, d.UpVariance.Bytes = rate, variance
		l.keeper.Record(&flow.Record{Delta: *d, Arrived: l.now * 1e9, Sampled: true})
		l.tick(exported(doubt))
	}
	l.Flush()
	want := precision.Sampled(precision.Exactly(50*100*rate), 50*variance, 1500*rate)
	l.expect("bytes", 0, 50, want.Lo, want.Hi)
	l.expect("distinct:src", 0, 50, 1, precision.Unbounded)
	l.expect("flows", 0, 50, 50, 50, gapOf(0, 50, Sampled))
	a := l.ask(question(t, "bytes", "src", "", 0, 50))
	if got := a.Amount(&a.Keys[string([]byte{192, 0, 2, 1})].Whole); got != want || a.Traffic(a.Floor).Hi < 1500*rate {
		t.Errorf("the key has %v, want %v; the floor is %v", got, want, a.Traffic(a.Floor))
	}
}

// numbered is a packet from the nth of many addresses, which are all over the space.
func numbered(n uint32, size uint64) *flow.Delta {
	d, a := packet(size), n*2654435761
	d.Client = netip.AddrPortFrom(netip.AddrFrom4([4]byte{byte(a>>24)%100 + 1, byte(a >> 16), byte(a >> 8), byte(a)}), uint16(n))
	return d
}

func TestSitesThatShareFlowsAreToldApartAndCountEachKeyOnce(t *testing.T) {
	const each = 40_000
	var sum partial.Result
	var samples []overlap.Sample
	for i, first := range []uint32{0, each / 2, 2 * each} {
		l := newLab(t)
		for n := range uint32(each) {
			l.keeper.Packets(numbered(first+n, 100))
		}
		l.tick()
		q := question(t, "distinct:flow", "", "", 0, 1)
		q.Sampling = &scan.Sampling{Hasher: overlap.NewHasher(1)}
		own := l.ask(q)
		sum.Total.Whole.Merge(&own.Total.Whole)
		sum.Wide |= own.Wide
		samples = append(samples, q.Sampling.Sample(dht.Site(rune('a'+i)), 1))
	}
	const all = each * 5 / 2
	if got := sum.Amount(&sum.Total.Whole); !got.Contains(precision.Exactly(all)) || got.Width() > all/20 || sum.Wide != partial.Estimated {
		t.Errorf("%d flows are counted as %v, with the causes %b", all, got, sum.Wide)
	}
	pairs, _ := overlap.Match(samples)
	copies := overlap.Merge(samples...).Copies()
	if len(pairs) != 1 || pairs[0] != (overlap.Pair{0, 1}) || copies < 100*each/2 || copies > 100*each*3/4 {
		t.Errorf("the samples show the pairs %v, and %d bytes of copies", pairs, copies)
	}
}

func TestAFloodGetsCoarserFirstAndKeepsItsTarget(t *testing.T) {
	const flood = 20_000
	l, r := newLab(t), rand.New(rand.NewPCG(1, 1))
	l.steady(600)
	l.Flush()
	for range flood {
		d := numbered(r.Uint32(), 40)
		d.Server = netip.MustParseAddrPort("203.0.113.9:443")
		l.keeper.Packets(d)
	}
	l.file()
	l.config.MaxBytes = l.Status().Bytes / 2
	l.Upkeep(t.Context())
	if status := l.Status(); status.Bytes > status.MaxBytes || status.FineSince.Unix() != epoch {
		t.Errorf("got %+v, with the files %+v", status, l.files)
	}
	a := l.ask(question(t, "bytes", "dst,port", `port == 443`, 0, 610))
	for _, series := range a.Keys {
		if got := a.Amount(&series.Whole); got != precision.Exactly(40*flood) {
			t.Errorf("the target has %v", got)
		}
	}
	b := l.ask(question(t, "bytes", "src", "", 0, 610))
	usual := b.Amount(&b.Keys[string([]byte{192, 0, 2, 1})].Whole)
	if len(a.Keys) != 1 || usual != precision.Exactly(61_000) || b.Floor.Hi > 40*flood/50 {
		t.Errorf("%d targets; the usual source has %v, and the floor is %v", len(a.Keys), usual, b.Floor)
	}
}

func TestTheSilenceBeforeExportersAreGivenUpIsNotCovered(t *testing.T) {
	l := newLab(t)
	l.steady(10)
	for second := range 70 {
		l.tick(func(s *site.Second) {
			s.Heard = epoch + 10
			if second >= 60 {
				s.Gap = "no export has come"
			}
		})
	}
	l.expect("bytes", 0, 70, 1000, 1000, gapOf(10, 70, "no export has come"))
}
