package kept

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

var seeds = flag.Uint64("seeds", 1, "how many stores to hold against their twin")

// A fact is what one direction of a flow truly did in one second. The twin is a list of them.
type fact struct {
	at     int64
	path   flowkey.Path
	counts map[string]uint64
	rtt    time.Duration // 0 for none
	left   flow.Left
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

var routes = []*flowkey.Route{
	nil, nil,
	{Exporter: netip.MustParseAddr("10.9.9.9"), In: 3, Out: 4, InName: "xe-0/0/1 to the long-haul ring", SrcAS: 64500},
	{
		Exporter: netip.MustParseAddr("2001:db8:9::9"), In: 5, InName: "ae0", DstAS: 4200000000,
		SrcTunnel: netip.MustParseAddr("2001:db8:7::1"), SrcNAT: netip.MustParseAddrPort("203.0.113.5:1025"),
	},
}

func randomDelta(r *rand.Rand) *flow.Delta {
	skewed := func(n int) byte { return byte(r.IntN(1 + r.IntN(n))) }
	client := netip.AddrFrom4([4]byte{100, 64 + skewed(2), skewed(3), skewed(20)})
	server := netip.AddrFrom4([4]byte{198 + skewed(3), 18, skewed(3), skewed(9)})
	if r.IntN(4) == 0 {
		client = netip.AddrFrom16([16]byte{0x20, 1, 0xd, 0xb8, 5: skewed(3), 15: skewed(20)})
		server = netip.AddrFrom16([16]byte{0xfd, 2: skewed(3), 15: skewed(9)})
	}
	counts := func() flow.Counts {
		packets := oneOf[uint64](r, 1, 1, 1, 2, 3, 500)
		return flow.Counts{Bytes: packets*oneOf[uint64](r, 60, 1400) + r.Uint64N(packets), Packets: packets}
	}
	d := &flow.Delta{
		Client: netip.AddrPortFrom(client, 40000+uint16(skewed(30))), Server: netip.AddrPortFrom(server, oneOf[uint16](r, 53, 443, 443)),
		Protocol: oneOf[uint8](r, 6, 17), Up: counts(), Down: oneOf(r, counts(), flow.Counts{}),
		UpBegins: r.IntN(2) == 0, Direction: oneOf(r, 0, flowkey.Out), UpLeft: oneOf[flow.Left](r, 0, 0, 0, 1, 2),
		UpRoute: oneOf(r, routes...), Sent: r.Uint32N(9), HasRTT: r.IntN(3) == 0, RTT: time.Duration(1+r.IntN(90_000)) * time.Microsecond,
	}
	d.Resent = r.Uint32N(d.Sent + 1)
	marks := func(c flow.Counts) flowkey.Marks {
		return flowkey.Marks{
			Known: flowkey.Optional, VLAN: oneOf[uint16](r, 0, 0, 7), TCPFlags: oneOf[uint8](r, 2, 16),
			Size: flowkey.MeanSize(c.Bytes, c.Packets),
		}
	}
	d.UpMarks, d.DownMarks = marks(d.Up), marks(d.Down)
	return d
}

const twinSeconds = 240

// fill keeps random traffic, the last of it in no file.
func (l *lab) fill(r *rand.Rand) (facts []fact) {
	var d *flow.Delta
	for second := range twinSeconds {
		for range 4 {
			if d == nil || r.IntN(4) > 0 {
				d = randomDelta(r)
			}
			l.keeper.Packets(d)
			up := fact{at: l.now, left: d.UpLeft, counts: map[string]uint64{
				"bytes": d.Up.Bytes, "packets": d.Up.Packets, "flows": count(d.UpBegins), "sent": uint64(d.Sent), "resent": uint64(d.Resent),
			}}
			down := fact{at: l.now, counts: map[string]uint64{"bytes": d.Down.Bytes, "packets": d.Down.Packets}}
			d.Paths(&up.path, &down.path)
			if d.HasRTT {
				up.rtt, up.counts["rtt"] = d.RTT, 1
			}
			facts = append(facts, up, down)
		}
		l.tick()
		if second%77 == 76 {
			l.Flush()
		}
	}
	return facts
}

func randomQuestion(t *testing.T, r *rand.Rand) (q *scan.Question, text string, aligned bool) {
	value := oneOf(r, "bytes", "bytes", "packets", "flows", "retransmits", "rtt", "rtt_p95", "distinct:dst", "distinct:src_prefix,port")
	by := oneOf(r, "", "src", "dst", "dst_prefix", "client", "port", "flow", "src,src_port", "server_prefix,protocol", "ip_version",
		"client_group", "tcp_flags", "packet_size", "in_interface_name,exporter", "src_nat,src_nat_port,dst_as,direction")
	where := oneOf(r, "", "", "src_port == 53", "port != 443", "client_port < 40003", `dst in "100.64.0.0/23"`, `not (src in "198.0.0.0/8")`,
		`client == "100.64.0.1" or server in "fd00::/24"`, `dst == "2001:db8::1"`, `tcp_flags == "syn" and vlan != 7`, "packet_size > 1000",
		`in_interface_name startsWith "xe-" or src_tunnel in "2001:db8::/32"`, `src_group == "a"`, "src_as == 64500 and ip_version == 6")
	since, until, step := r.Int64N(100), twinSeconds-r.Int64N(100), oneOf[int64](r, 0, 0, 25)
	aligned = r.IntN(2) == 0
	if aligned {
		since, until, step = since/60*60, until/60*60, step/25*60
	}
	q = question(t, value, by, where, since, until)
	q.Step, q.Owned, q.Depth, q.Top = step, r.IntN(4) == 0, r.IntN(3), oneOf(r, 1, 5)
	if r.IntN(4) == 0 {
		q.AtLeast = oneOf[uint64](r, 3, 1e6)
	}
	if q.Value.Kind == partial.Sum && step == 0 && q.AtLeast == 0 && r.IntN(3) == 0 {
		q.Memory = 4000
	}
	return q, fmt.Sprintf("%s by %q where %q: %+v", value, by, where, *q), aligned
}

// truth is a value of some facts, and the count by which it is ranked.
func truth(q *scan.Question, facts []fact) (value float64, rank uint64) {
	sums, keys := map[string]uint64{}, map[string]bool{}
	var rtts []time.Duration
	for _, f := range facts {
		for _, name := range q.Value.Counts {
			sums[name] += f.counts[name]
		}
		if f.rtt > 0 {
			rtts = append(rtts, f.rtt)
		}
		if q.Of != nil && f.counts["bytes"] > 0 {
			keys[string(q.Of.Append(nil, &f.path))] = true
		}
	}
	switch q.Value.Kind {
	case partial.Ratio:
		return float64(sums["resent"]) / float64(sums["sent"]), sums["resent"]
	case partial.DistinctKeys:
		return float64(len(keys)), uint64(len(keys))
	case partial.Percentile:
		if len(rtts) == 0 {
			return math.NaN(), 0
		}
		slices.Sort(rtts)
		at := int(math.Ceil(q.Value.Percent*float64(len(rtts))/100)) - 1
		return float64(rtts[at].Microseconds()) / 1000, uint64(len(rtts))
	}
	return float64(sums[q.Value.Name]), sums[q.Value.Name]
}

// judge holds a result against the facts. If sharp, it must be exact too.
func judge(q *scan.Question, got *partial.Result, facts []fact, sharp bool) error {
	facts = slices.DeleteFunc(slices.Clone(facts), func(f fact) bool {
		elsewhere := q.Owned && q.Depth < int(f.left)
		return f.at < q.Since || f.at >= q.Until || elsewhere || q.Where.Judge(&f.path) != field.Yes
	})
	var failure error
	holds := func(what string, tally *partial.Tally, facts []fact) {
		want, _ := truth(q, facts)
		lo, hi, ok := got.Bounds(q.Value, tally)
		narrow := lo == hi || q.Value.Kind == partial.Percentile && hi <= 1.02*lo
		if !math.IsNaN(want) && (!ok || want < lo || want > hi || sharp && !narrow) {
			failure = fmt.Errorf("%s is %v, and the answer has %v to %v", what, want, lo, hi)
		}
	}
	seriesHolds := func(what string, s *partial.Series, facts []fact) {
		holds(what, &s.Whole, facts)
		steps := make([][]fact, q.Steps())
		for _, f := range facts {
			if q.Step > 0 {
				steps[(f.at-q.Since)/q.Step] = append(steps[(f.at-q.Since)/q.Step], f)
			}
		}
		for step := range steps {
			holds(fmt.Sprint(what, " in step ", step), &s.Steps[step], steps[step])
		}
	}
	seriesHolds("the total", &got.Total, facts)
	if q.By == nil {
		return failure
	}
	byKey := map[string][]fact{}
	for _, f := range facts {
		key := string(q.By.Append(nil, &f.path))
		byKey[key] = append(byKey[key], f)
	}
	least := uint64(math.MaxUint64)
	for key, series := range got.Keys {
		seriesHolds(fmt.Sprint(q.By.Parts(key)), series, byKey[key])
		least = min(least, series.Whole.Counts[0].Hi)
	}
	for key, facts := range byKey {
		_, rank := truth(q, facts)
		due := rank > 0 && (rank > least || len(got.Keys) < q.Top || q.AtLeast > 0 && rank >= q.AtLeast)
		if got.Keys[key] == nil && (rank > got.Floor.Hi || sharp && due) {
			return fmt.Errorf("%v has %d, and is not listed; the floor is %d", q.By.Parts(key), rank, got.Floor.Hi)
		}
	}
	return failure
}

func TestAnswersHoldTheTrafficAtEveryGrade(t *testing.T) {
	for seed := range *seeds {
		r, l := rand.New(rand.NewPCG(seed, 0)), newLab(t)
		facts := l.fill(r)
		for stage, action := range []action{0, merge, coarsen, coarsen, coarsen} {
			if action != 0 {
				l.Flush()
				if err := l.do(t.Context(), job{files: l.files, action: action}); err != nil {
					t.Fatal(err)
				}
			}
			for range 25 {
				q, text, aligned := randomQuestion(t, r)
				a := l.ask(q)
				sharp := aligned && action != coarsen && q.Memory == 0 && (!q.Owned || q.Depth == 0)
				if err := judge(q, &a.Result, facts, sharp); err != nil || len(a.Gaps) > 0 {
					t.Fatalf("seed %d, stage %d, %s: %v; gaps %v", seed, stage, text, err, a.Gaps)
				}
			}
		}
	}
}
