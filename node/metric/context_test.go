package metric_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/feed"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

func TestContextsInFiles(t *testing.T) {
	const start = "name: a\nvalue: bytes\nkey: dst\n"
	const contexts = start + "only_in: [flooded, congested]\nin_context:\n  congested: {tolerance: {relative: 1%}}\n  flooded: {threshold: 0.05%}\n"
	want := read(t, contexts)[0]
	for _, text := range []string{metric.Text(want), strings.ToUpper(contexts), strings.Replace(contexts, "[flooded, congested]", "congested, flooded", 1)} {
		if got := read(t, text)[0]; !proto.Equal(got, want) {
			t.Errorf("%q gave %v", text, got)
		}
	}
	if got := fmt.Sprint(compile(t, contexts).Contexts); got != "[{congested {0 0 0.01} 0.001} {flooded {0 0.0001 0.02} 0.0005}]" {
		t.Errorf("got %s", got)
	}
	for rest, want := range map[string]string{
		"in_context: congested":                              "m.yaml:4: in_context: write it like",
		"in_context: [{congested: {tolerance: 1%}}]":         "m.yaml:4: in_context: write it like",
		"in_context:\n  congested: 1%":                       "m.yaml:5: in_context: write it like",
		"in_context:\n  congested: {}":                       "m.yaml:5: in_context.congested: it asks for nothing",
		"in_context:\n  congested:\n    every: 1s":           `m.yaml:6: unknown field of a context "every"`,
		"in_context:\n  congested:\n    tolerance: 1":        "m.yaml:6: tolerance: give a percentage",
		"in_context:\n  calm: {tolerance: 5%}":               "m.yaml:5: in_context.calm: a part of its tolerance is wider",
		"in_context:\n  calm: {threshold: 5%}":               "m.yaml:5: in_context.calm: its threshold is over",
		"in_context:\n  a: {threshold: 0%}":                  "m.yaml:5: in_context.a: threshold: give from 0.05%",
		"in_context: {a: {tolerance: 0}, A: {tolerance: 0}}": "m.yaml:4: in_context.a: it is named twice",
		"only_in: not calm":                                  `m.yaml:4: only_in: "not calm" will not do`,
		"only_in: [a, b, c, d, e, f, g, h, i]":               "m.yaml:4: only_in: name at most 8",
	} {
		if _, err := metric.Read("m.yaml", strings.NewReader(start+rest)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", rest, err, want)
		}
	}
}

func TestAContextsToleranceTunesAndOnlyInChanges(t *testing.T) {
	s := newShelf(t)
	s.want("{name: a, value: bytes}", "created")
	s.want("{name: a, value: bytes, in_context: {congested: {tolerance: 1%}}}", "tuned")
	s.want("{name: a, value: bytes, only_in: congested}", "changed")
}

func TestASiteMeasuresOnlyInTheContext(t *testing.T) {
	s := newShelf(t)
	s.want("{name: m, value: packets, predicate: dst_port == 53, window: 2s, only_in: congested, in_context: {flooded: {tolerance: exact}}}", "created")
	m, asked := s.Current().Find("m"), 0
	m.Where.Picks = func(*flowkey.Path) bool { asked++; return true }
	site := s.site("", nil)
	var c packettest.Capture
	for second, step := range []struct{ contexts, want string }{
		{"calm", "1 dormant, 1 warming, asked 0"}, // it has just started
		{"Congested", "1 dormant, 1 warming, asked 0"},
		{"congested", "1 packets, 1 warming, [], asked 1"},
		{"congested flooded", "2 packets, 0 warming, [{flooded 1}], asked 2"},
		{"flooded", "1 dormant, 0 warming, asked 3"},
		{"?flooded", "1 dormant, 0 warming, asked 3"}, // what follows ? is unsure
		{"?Congested", "1 dormant, 1 warming, asked 3"},
		{"", "1 dormant, 1 warming, asked 3"},
		{"", "1 dormant, 0 warming, asked 3"},
	} {
		c.Add(packettest.Segment{
			At: time.Duration(second) * time.Second, Flags: "udp", From: netip.MustParseAddrPort("192.0.2.1:50000"), To: netip.MustParseAddrPort("192.0.2.2:53"),
		})
		site.Add(&c.Frames[second])
		holding, unsure, _ := strings.Cut(step.contexts, "?")
		site.SetContexts(strings.Fields(holding), strings.Fields(unsure))
		site.Tick(firstTick + aggregate.Tick(second+1))
		w := site.Window(m.Hash())
		a, err := aggregate.Combine(m.Spec, dht.Root, w.Tick(), dht.Set{"a"}, []aggregate.Report{w.Read("a", nil)}, nil)
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprint(a.Dormant, " dormant, ", a.Warming, " warming")
		if a.Expected > 0 {
			got = fmt.Sprint(a.Values[0].Lo, " packets, ", a.Warming, " warming, ", a.Contexts)
		}
		if got = fmt.Sprint(got, ", asked ", asked); got != step.want {
			t.Errorf("second %d: got %s, want %s", second, got, step.want)
		}
	}
}

func TestADormantSiteDropsRecords(t *testing.T) {
	s, records := newShelf(t), &feed.Records{Clock: new(clock.Clock)}
	s.want("{name: m, input: record, value: n, only_in: congested}", "created")
	site := s.site("", records)
	site.SetContexts([]string{"congested"}, nil)
	for i, n := range []uint64{100, 1} {
		if err := records.Add(s.Current().Find("m"), []metric.Point{{Numbers: []uint64{n}}}); err != nil {
			t.Fatal(err)
		}
		site.Tick(aggregate.Tick(time.Now().Unix() + int64(1+i)))
	}
	if got := s.cells(site, "m"); got["n"] != 1 {
		t.Errorf("got %v", got)
	}
}
