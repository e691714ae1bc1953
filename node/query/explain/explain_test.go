package explain

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

var (
	ntp    = replies(60, anywhere, 123, "100.64.1.7/32")
	carpet = replies(40, anywhere, 53, "100.65.16.0/21")
	syns   = changed(replies(30, "100.64.1.9/32", 443, anywhere), func(d *flow.Delta, _ *rand.Rand) {
		d.Protocol, d.Up, d.Down = tcp, d.Down, flow.Counts{}
		d.UpMarks = flowkey.Marks{Known: flowkey.Captured, TCPFlags: 0x02}
	})
	sampled = changed(usual, func(d *flow.Delta, _ *rand.Rand) {
		d.Down, d.DownVariance = flow.Counts{Bytes: 1e6, Packets: 1000}, flow.Variance{Bytes: 1e12, Packets: 1e6}
	})
	// bursty has flows of a heavy tail, so that one of them is often a tenth of a period.
	bursty = changed(usual, func(d *flow.Delta, random *rand.Rand) {
		d.Down.Packets = uint64(min(math.Pow(1-random.Float64(), -1/1.1), 3000))
		d.Down.Bytes = 1000 * d.Down.Packets
	})
)

const (
	ntpWhere    = `dst == "100.64.1.7" and protocol == "udp" and src_port == 123`
	carpetWhere = `dst in "100.65.16.0/21" and protocol == "udp" and src_port == 53`
)

func TestCauses(t *testing.T) {
	oneFlow := changed(replies(20, "192.0.2.1/32", 5001, "100.64.1.7/32"), func(d *flow.Delta, _ *rand.Rand) {
		d.Client = netip.AddrPortFrom(d.Client.Addr(), 40000)
	})
	for name, c := range map[string]struct {
		sources []source
		request *treelinev1.ExplainRequest
		want    []string
	}{
		"calm":                {sources: []source{usual}},
		"calm under sampling": {sources: []source{sampled}},
		"calm with bursts":    {sources: []source{bursty}},
		"a tide":              {sources: []source{usual, during(usual, usual, usual)}},
		"a tide, asked in part": {
			sources: []source{usual, during(usual, usual, usual)},
			request: &treelinev1.ExplainRequest{Where: "src_port == 443"},
		},
		"one target":         {sources: []source{usual, during(ntp)}, want: []string{ntpWhere}},
		"a flood in a tide":  {sources: []source{usual, during(usual, usual, ntp)}, want: []string{ntpWhere}},
		"nothing but itself": {sources: []source{during(ntp)}, want: []string{ntpWhere}},
		"two vectors":        {sources: []source{usual, during(carpet, ntp)}, want: []string{ntpWhere, carpetWhere}},
		"one vector at two targets": {
			sources: []source{usual, during(ntp, replies(20, anywhere, 123, "100.64.1.200/32"))},
			want:    []string{ntpWhere, strings.Replace(ntpWhere, "1.7", "1.200", 1)},
		},
		"two vectors at one target": {
			sources: []source{usual, during(ntp, replies(20, anywhere, 1900, "100.64.1.7/32"))},
			want:    []string{ntpWhere, strings.Replace(ntpWhere, "123", "1900", 1)},
		},
		"SYNs": {
			sources: []source{usual, during(syns)},
			want:    []string{`dst == "100.64.1.9" and protocol == "tcp" and dst_port == 443 and tcp_flags == "syn"`},
		},
		"IPv6": {
			sources: []source{usual, during(replies(40, "2000::/3", 389, "2001:db8:40::/43"))},
			want:    []string{`dst in "2001:db8:40::/43" and protocol == "udp" and src_port == 389`},
		},
		"a crowd at one service": {
			sources: []source{usual, during(replies(40, "203.0.113.32/27", 443, clients))},
			want:    []string{`dst in "100.64.0.0/12" and src in "203.0.113.32/27" and protocol == "udp" and src_port == 443`},
		},
		"one flow": {
			sources: []source{usual, during(oneFlow)},
			want:    []string{`dst == "100.64.1.7" and src == "192.0.2.1" and protocol == "udp" and src_port == 5001 and dst_port == 40000`},
		},
		"two seconds": {
			sources: []source{usual, during(ntp)}, want: []string{ntpWhere},
			request: &treelinev1.ExplainRequest{Since: moment(onset), Until: moment(onset + 2)},
		},
		"long after it began": {
			sources: []source{usual, during(ntp)}, want: []string{ntpWhere},
			request: &treelinev1.ExplainRequest{Since: moment(onset + 7), Until: moment(seconds), Before: moment(onset)},
		},
		"under a mask": {
			sources: []source{usual, during(ntp)}, request: &treelinev1.ExplainRequest{Mask: "24,48"},
			want: []string{`dst in "100.64.1.0/24" and protocol == "udp" and src_port == 123`},
		},
		"asked for its target": {
			sources: []source{usual, during(carpet, ntp)}, want: []string{carpetWhere},
			request: &treelinev1.ExplainRequest{Where: `dst in "100.65.0.0/16"`},
		},
		"asked for a part of it": {
			sources: []source{usual, during(ntp)}, want: []string{"(dst_port < 40000) and " + ntpWhere},
			request: &treelinev1.ExplainRequest{Where: "dst_port < 40000"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, "a")
			l.keep("a", 0, c.sources...)
			if c.request == nil {
				c.request = &treelinev1.ExplainRequest{}
			}
			if e := l.explain(c.request); !e.GetCompared() || !slices.Equal(wheres(e), c.want) {
				t.Errorf("compared: %v; the causes are %q, want %q", e.GetCompared(), wheres(e), c.want)
			}
		})
	}
}

func TestACauseOverSitesHasItsRangesAndFields(t *testing.T) {
	l := newLab(t, "a", "b", "c")
	l.keep("a", 0, usual)
	l.keep("b", 0, usual, during(ntp, ntp))
	l.keep("c", 0, usual, during(ntp, carpet))
	e := l.explain(&treelinev1.ExplainRequest{Value: "packets"})
	if !slices.Equal(wheres(e), []string{ntpWhere, carpetWhere}) {
		t.Fatalf("the causes are %q", wheres(e))
	}
	c := e.GetCauses()[0]
	filter := &treelinev1.FlowFilter{
		Dst: new("100.64.1.7/32"), IpVersion: new(uint32(4)), Protocol: new(uint32(udp)), SrcPort: new(uint32(123)),
	}
	if !proto.Equal(c.GetFilter(), filter) || c.Site != nil || math.Abs(c.GetShare()-180.0/220) > 0.03 ||
		!proto.Equal(c.GetDuring().GetRate(), &treelinev1.Range{Lo: 180, Hi: 180}) || c.GetBefore().GetRate().GetHi() != 0 {
		t.Errorf("the first is %v", c)
	}
	if asked := len(l.questions); asked != 4+2*2 {
		t.Errorf("it asked %d questions", asked)
	}
}

func TestASiteIsNamedWhereNothingElseTellsTheRise(t *testing.T) {
	l := newLab(t, "a", "b")
	l.keep("a", 0, usual, usual)
	l.keep("b", 0, usual, during(usual, usual, usual))
	causes := l.explain(&treelinev1.ExplainRequest{}).GetCauses()
	if len(causes) == 0 || slices.ContainsFunc(causes, func(c *treelinev1.Cause) bool { return c.GetSite() != "b" }) {
		t.Errorf("the causes are %v", causes)
	}
}

func TestASiteThatWasDownBeforeIsNoRise(t *testing.T) {
	l := newLab(t, "a", "b", "c")
	l.keep("a", 0, usual)
	l.keep("b", onset, ntp)
	l.keep("c", onset-8, carpet)
	e := l.explain(&treelinev1.ExplainRequest{})
	if !e.GetCompared() || len(e.GetCauses()) > 0 || !slices.Equal(e.GetUncompared(), []string{"b"}) {
		t.Errorf("the zone: %v", e)
	}
	if e := l.explain(&treelinev1.ExplainRequest{Zone: "b"}); e.GetCompared() || len(e.GetCauses()) > 0 {
		t.Errorf("the site: %v", e)
	}
}

func TestASiteThatFallsSilentMakesNoFalseRangeOrCalm(t *testing.T) {
	l := newLab(t, "a", "b")
	l.keep("a", 0, during(ntp))
	l.keep("b", 0, during(ntp))
	l.silent = "b"
	causes := l.explain(&treelinev1.ExplainRequest{}).GetCauses()
	if len(causes) != 1 || !math.IsInf(causes[0].GetDuring().GetRange().GetHi(), 1) {
		t.Errorf("the causes are %v", causes)
	}
	l.questions = make(chan struct{}, 10)
	q := must(Parse(&treelinev1.ExplainRequest{Zone: "b", Since: moment(onset), Until: moment(seconds)}, time.Now()))
	if e, err := Explain(t.Context(), l, q); err == nil {
		t.Errorf("with no site left: %v", e)
	}
}

func TestAFloodInRemainders(t *testing.T) {
	l := newLab(t, "a")
	l.maxBytes = 60_000
	l.keep("a", 0, usual, during(replies(600, anywhere, 123, "100.64.1.7/32")))
	l.stores["a"].Flush()
	l.stores["a"].Upkeep(t.Context())
	request := &treelinev1.ExplainRequest{}
	e := l.explain(request)
	merged := must(Parse(request, time.Now())).Question
	merged.Where = ntpWhere + " and dst_port > 0"
	if !slices.Contains(must(l.Ask(t.Context(), &merged, nil)).GetWideBy(), "coarse") {
		t.Fatal("its rows were not merged")
	}
	if !slices.Equal(wheres(e), []string{ntpWhere}) {
		t.Errorf("the causes are %q", wheres(e))
	}
}

func TestBadQuestions(t *testing.T) {
	for want, request := range map[string]*treelinev1.ExplainRequest{
		"no sum":           {Value: "rtt", Since: "1m"},
		"no period":        {},
		"bad before":       {Since: "1m", Before: "soon"},
		"later than since": {Since: "10m", Before: "1m"},
	} {
		if _, err := Parse(request, time.Now()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v, want %q", request, err, want)
		}
	}
}
