package site

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// measuring returns a site with one metric, as written in a file, and no rules to switch its contexts.
func measuring(t *testing.T, text string, inbox *Inbox) (*Site, *metric.Metric) {
	specs, err := metric.Read("m.yaml", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	m, err := metric.Compile(specs[0])
	if err != nil {
		t.Fatal(err)
	}
	site, err := New(Config{Name: "a", Metrics: []*metric.Metric{m}, Inbox: inbox})
	if err != nil {
		t.Fatal(err)
	}
	return site, m
}

const firstTick = aggregate.Tick(packettest.Start / 1e9)

func TestASiteMeasuresOnlyInTheContext(t *testing.T) {
	site, m := measuring(t, "{name: m, value: packets, predicate: dst_port == 53, window: 2s, only_in: congested, in_context: {flooded: {tolerance: exact}}}", nil)
	asked := 0
	m.Where, _ = field.CompilePredicate(`client_group == "a"`, field.Files{Group: func(netip.Addr) string { asked++; return "a" }})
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
		site.windows.setContexts(strings.Fields(holding), strings.Fields(unsure))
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

func TestADormantSiteDropsPoints(t *testing.T) {
	inbox := NewInbox("a", time.Now)
	site, m := measuring(t, "{name: m, input: record, value: n, only_in: congested}", inbox)
	site.windows.setContexts([]string{"congested"}, nil)
	for i, n := range []uint64{100, 1} {
		if err := inbox.AddPoints(m, []metric.Point{{Numbers: []uint64{n}}}); err != nil {
			t.Fatal(err)
		}
		site.Tick(aggregate.Tick(time.Now().Unix() + int64(1+i)))
	}
	if got := counted(site.Window(m.Hash())); got != 1 {
		t.Errorf("got %v", got)
	}
}

// The rules see the first session end, and so wake a metric. A capture's runner does so as a node's rules do.
func TestRulesWakeAMetricWithOrWithoutACluster(t *testing.T) {
	const source = "CONTEXTS usual, busy; INITIATE CONTEXT busy PATTERN Session;"
	program, err := lang.Parse("default", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	deployment, err := placement.Deploy("default", source, placement.Policies[0], rules.Options{})
	if err != nil {
		t.Fatal(err)
	}
	_, m := measuring(t, "{name: m, value: packets, window: 1s, only_in: busy}", nil)
	for name, config := range map[string]Config{
		"node":    {Rules: &catalog.Set{Files: []*catalog.File{{Deployment: deployment}}}},
		"capture": {Runner: rules.NewRunner(program, rules.Options{}, func(*event.Event) {})},
	} {
		config.Name, config.Metrics = "a", []*metric.Metric{m}
		site, err := New(config)
		if err != nil {
			t.Fatal(err)
		}
		var c packettest.Capture
		c.AddDownload(packettest.Download{
			At: 2 * time.Second, RTT: time.Millisecond, Segments: 1,
			Client: netip.MustParseAddrPort("192.0.2.1:50000"), Server: netip.MustParseAddrPort("192.0.2.2:443"),
		})
		var running []bool
		for tick := firstTick + 1; tick <= firstTick+4; tick++ {
			for ; len(c.Frames) > 0 && c.Frames[0].Time < tick.Time().UnixNano(); c.Frames = c.Frames[1:] {
				site.Add(&c.Frames[0])
			}
			site.Tick(tick)
			running = append(running, site.Window(m.Hash()).Running())
		}
		if want := []bool{false, false, false, true}; !slices.Equal(running, want) {
			t.Errorf("%s: got %v, want %v", name, running, want)
		}
	}
}
