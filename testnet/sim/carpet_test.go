package sim

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flood"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

const (
	carpetTarget = "100.127.16.0/20"
	carpetRate   = 16000 // packets a second, over all sites
)

// A carpet is the job of a cluster whose production sites are handed frames. In calm each has scans, and
// one-way streams that come and go, which are the dearest to watch. Then each packet of an attack takes any site.
type carpet struct {
	cluster *cluster
	rng     *rand.Rand
	begins  time.Duration
	streams float64 // that begin at a site each second
	sites   []*carpetSite
	tracker flood.Tracker
	raised  []flood.Attack
	at      time.Duration // when the root's host raised the first
}

type carpetSite struct {
	*site.Site
	streams []stream
}

type stream struct {
	to         uint32
	pps, until int
}

func (c *carpet) expect(int)                   {}
func (c *carpet) updates(*aggregate.Frame) int { return 0 }

func (c *carpet) take(a *aggregate.Answer) {
	if a.Metric != builtin.Floods || a.Zone != dht.Root {
		return
	}
	c.raised = append(c.raised, c.tracker.Observe(a, nil)...)
	if len(c.raised) == 0 {
		c.at = 0
	} else if c.at == 0 {
		c.at = c.cluster.clock.Now()
	}
}

func (c *carpet) feed(n *node) {
	n.windows = nil // the site has its own
	s, from := c.sites[n.index], time.Duration(n.closed-1)*time.Second
	send := func(pps float64, since time.Duration, frame func() []byte) {
		for at := max(from, since); ; {
			at += time.Duration(c.rng.ExpFloat64() / pps * float64(time.Second))
			if at >= from+time.Second {
				return
			}
			f := packet.Frame{Link: packet.LinkEthernet, Time: workload.Time(at).UnixNano(), Data: frame(), Length: 14 + 500}
			s.Add(&f)
		}
	}
	clients := 100<<24 | 64<<16 | uint32(n.index)<<10
	anyone := func() uint32 { return 1<<24 + c.rng.Uint32N(99<<24) }
	if c.rng.Float64() < c.streams {
		s.streams = append(s.streams, stream{clients | c.rng.Uint32N(1024), 10 + c.rng.IntN(90), n.closed + 1 + c.rng.IntN(10)})
	}
	s.streams = slices.DeleteFunc(s.streams, func(st stream) bool { return st.until <= n.closed })
	for _, st := range s.streams {
		send(float64(st.pps), 0, func() []byte { return datagram(st.to^1<<28, st.to, 40000) })
	}
	send(10, 0, func() []byte { return datagram(anyone(), clients|c.rng.Uint32N(1024), 40000) })
	send(carpetRate/float64(len(c.sites)), c.begins, func() []byte {
		return datagram(anyone(), 100<<24|127<<16|16<<8|c.rng.Uint32N(4096), 53)
	})
	for _, w := range s.Tick(workload.Tick(n.closed)).Windows {
		n.engine.Close(n.now(), w)
	}
}

func datagram(from, to uint32, fromPort uint16) []byte {
	be := binary.BigEndian
	b := append(make([]byte, 12, 42), 0x08, 0x00, 0x45, 0, 500>>8, 500&0xff, 0, 0, 0, 0, 64, packet.UDP, 0, 0)
	b = be.AppendUint16(be.AppendUint32(be.AppendUint32(b, from), to), fromPort)
	return be.AppendUint32(be.AppendUint16(b, 50000), 480<<16)
}

// runCarpet has the metrics of the given names.
func runCarpet(tb testing.TB, c *carpet, sites, seconds int, seed uint64, names ...string) *carpet {
	text := fmt.Sprintf("{base: scale, sites: %d, duration: %ds}", sites, seconds)
	s, err := scenario.Parse("carpet", strings.NewReader(text))
	if err != nil {
		tb.Fatal(err)
	}
	c.cluster, c.rng = layOut(s, seed), rand.New(rand.NewPCG(seed, 0))
	c.cluster.specs = slices.DeleteFunc(builtin.Specs(10*time.Second), func(spec aggregate.Spec) bool {
		return !slices.Contains(names, spec.Name)
	})
	roster := s.Roster().Sites()
	for _, name := range roster {
		one, err := site.New(site.Config{
			Name: name, Window: 10 * time.Second, Since: workload.Tick(0), Roster: roster, FlowKey: seed,
			Metrics: metric.Plain(c.cluster.specs), KeepDuplicates: true,
		})
		if err != nil {
			tb.Fatal(err)
		}
		c.sites = append(c.sites, &carpetSite{Site: one})
	}
	c.cluster.launch(c, nil)
	for _, m := range c.cluster.machines {
		if host, _ := m.node.engine.View().Host("traffic", dht.Root); host == m.site && len(names) > 1 {
			m.node.engine.Ask(aggregate.Topic{Metric: builtin.Floods, Zone: dht.Root})
		}
	}
	for second := 1; second <= seconds; second++ {
		if err := c.cluster.Advance(second); err != nil {
			tb.Fatal(err)
		}
	}
	return c
}

// raiseCarpet gives the time from an attack's first packet until the root's host has raised it.
func raiseCarpet(tb testing.TB, sites int, seed uint64, begins time.Duration) (time.Duration, flood.Rate) {
	c := runCarpet(tb, &carpet{begins: begins, streams: 0.2}, sites, int(begins.Seconds())+4, seed, "traffic", builtin.Floods)
	if len(c.raised) != 1 || c.raised[0].Name() != carpetTarget {
		tb.Fatalf("raised %+v", c.raised)
	}
	return c.at - begins, c.raised[0].Rates[floodkey.Packets]
}

func TestACarpetIsRaisedAtTheRoot(t *testing.T) {
	delay, rate := raiseCarpet(t, 20, 1, 7500*time.Millisecond)
	// The packets come at random, so a second has the mean to within 2%.
	if delay > 3*time.Second || rate.Lo > 1.02*carpetRate || rate.Hi < 0.98*carpetRate {
		t.Errorf("raised after %v, at %+v packets a second", delay, rate)
	}
}

// BenchmarkCarpet begins an attack at each fifth of a second.
func BenchmarkCarpet(b *testing.B) {
	var delays []time.Duration
	for b.Loop() {
		for i := range 5 {
			delay, rate := raiseCarpet(b, 1000, uint64(i+1), 20*time.Second+time.Duration(200*i+100)*time.Millisecond)
			b.Logf("after %v, at %+v", delay, rate)
			delays = append(delays, delay)
		}
	}
	b.ReportMetric(slices.Min(delays).Seconds(), "s-least")
	b.ReportMetric(slices.Max(delays).Seconds(), "s-most")
}

// BenchmarkFloodsInCalm gives what the metric adds to the frames of "traffic", which it rides in.
func BenchmarkFloodsInCalm(b *testing.B) {
	const sites, seconds, free = 300, 100, 10
	for _, streams := range []float64{0, 0.2, 1} {
		b.Run(fmt.Sprintf("streams_per_s=%v", streams), func(b *testing.B) {
			for b.Loop() {
				without := runCarpet(b, &carpet{begins: time.Hour, streams: streams}, sites, seconds, 1, "traffic")
				with := runCarpet(b, &carpet{begins: time.Hour, streams: streams}, sites, seconds, 1, "traffic", builtin.Floods)
				bytes := float64(with.cluster.Cost().Bytes) - float64(without.cluster.Cost().Bytes)
				b.ReportMetric(8*bytes/sites/(seconds-free), "bit/s/site")
				b.ReportMetric(float64(with.cluster.Cost().Messages)/float64(without.cluster.Cost().Messages), "x-frames")
				b.ReportMetric(float64(len(with.raised)), "raised")
			}
		})
	}
}
