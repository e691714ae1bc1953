package web_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

const anyPort = "127.0.0.1:0"

// A running is a real node.
type running struct {
	*node.Node
	client *api.Client
	stop   func()
}

func startNode(t *testing.T, config node.Config) *running {
	config.Listen, config.Gossip, config.HTTP = anyPort, anyPort, anyPort
	config.Window, config.Log = 2*time.Second, slog.New(slog.DiscardHandler)
	n := must(node.New(config))
	ctx, cancel := context.WithCancel(context.Background())
	ended, client := make(chan error), must(api.Dial(n.Address().String()))
	go func() { ended <- n.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		client.Close()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return &running{n, client, stop}
}

// growing has a packet each second, each larger than the last, so no two ticks are alike.
func growing(t *testing.T) *input.Input {
	var c packettest.Capture
	for second := range 300 {
		c.UDP(time.Duration(second)*time.Second, 100+second)
	}
	file := filepath.Join(t.TempDir(), "site.pcap")
	if err := os.WriteFile(file, c.Pcap(), 0o600); err != nil {
		t.Fatal(err)
	}
	in := must(input.OpenLive(t.Context(), file))
	t.Cleanup(in.Close)
	return in
}

func (r *running) page(place string) string {
	return fmt.Sprintf("http://%s/#%s", r.HTTPAddress(), place)
}

func (r *running) apply(t *testing.T, spec string) {
	specs := must(metric.Read("m.yaml", strings.NewReader(spec)))
	must(r.client.ApplyMetrics(t.Context(), &treelinev1.ApplyRequest{Specs: specs}))
}

// record waits until the site's windows take the metric.
func (r *running) record(t *testing.T, name string, points ...*treelinev1.Point) {
	until(t, name+" takes points", func() bool {
		_, err := r.client.Record(t.Context(), &treelinev1.RecordRequest{Metric: name, Points: points})
		return err == nil
	})
}

// A cluster has the node that serves the page, and one that alone keeps the history of its own site.
type cluster struct {
	server, keeper *running
	startKeeper    func()
	started        time.Time
}

// testCluster shares two real nodes.
func testCluster(t *testing.T, b *browser) {
	c, folder := &cluster{}, t.TempDir()
	c.server = startNode(t, node.Config{Site: "jp/a", Input: growing(t), KeepIn: t.TempDir(), KeepMB: 10})
	const slow = "DERIVE Busy(count(t) AS ticks) PATTERN Tick t WITHIN 20m HAVING count(t) = 1000000;" // for testGap
	must(c.server.client.ApplyRules(t.Context(), &treelinev1.ApplyRulesRequest{Files: []*treelinev1.RuleFile{{Name: "slow", Source: slow}}}))
	c.startKeeper = func() {
		c.keeper = startNode(t, node.Config{
			Site: "jp/b", Join: []string{c.server.GossipAddress().String()}, Data: folder, HistoryMB: 10, Input: growing(t),
		})
	}
	c.startKeeper()
	<-c.keeper.Joined()
	c.started = time.Now()
	b.resize(1280, 900)
	run := func(name string, test func(*testing.T, *browser)) {
		t.Run(name, func(inner *testing.T) {
			b.t = inner
			defer func() { b.t = t }()
			test(inner, b)
		})
	}
	run("prints values in their units", c.testUnits)
	run("gives a distribution's percentiles", c.testPercentiles)
	run("keeps to a metric as others come, and says when it goes", c.testChangingMetrics)
	run("says why it cannot show a time", c.testBadTime)
	run("gives a gap its real start in any zone", c.testGap)
	run("leads from a heavy hitter to its peers and ports", c.testExploring)
	run("says why it cannot ask", c.testRefusedQuestions)
	run("opens an old link as query --at, also once its keeper is back", c.testOldLink)
}

func (c *cluster) testUnits(t *testing.T, b *browser) {
	c.server.apply(t, "{name: app, input: record, value: [retransmits, bytes], every: 1s, tolerance: exact}")
	c.server.record(t, "app", &treelinev1.Point{Numbers: []float64{5, 5120}})
	b.visit(c.server.page("metric=app"))
	b.awaitText("#metric", "retransmits 0.0830 ")
	b.awaitText("#metric", " 5 in 60 s")
	b.awaitText("#metric", " 5,120 in 60 s")
}

func (c *cluster) testPercentiles(t *testing.T, b *browser) {
	c.server.apply(t, "{name: waits, input: record, kind: distribution, value: wait, unit: ms, key: page,"+
		" edges: [10, 50], every: 1s, tolerance: exact}")
	points := []*treelinev1.Point{{Key: "/few", Numbers: []float64{3}}}
	for _, wait := range []float64{5, 20, 30, 40, 900} {
		points = append(points, &treelinev1.Point{Key: markup, Numbers: []float64{wait}})
	}
	c.server.record(t, "waits", points...)
	b.visit(c.server.page("metric=waits"))
	b.awaitText("#metric", "Key p50_ms p95_ms p99_ms samples "+markup+
		" 10.0 to 50.0 ms 50.0 ms or more 50.0 ms or more 5 /few 0.0 to 10.0 ms")
}

func (c *cluster) testChangingMetrics(t *testing.T, b *browser) {
	const spec = "{name: %s, value: packets, every: 1s}"
	c.server.apply(t, fmt.Sprintf(spec, "zebra"))
	b.visit(c.server.page("metric=zebra"))
	b.awaitText("#metric", "packets")
	b.focus("#choice")
	c.server.apply(t, fmt.Sprintf(spec, "aardvark"))
	b.await(`[...document.querySelector("#choice").options].map(option => option.value).join()`, "aardvark")
	b.await(`document.activeElement.selectedOptions[0].text`, "zebra")

	must(c.server.client.DeleteMetric(t.Context(), &treelinev1.DeleteRequest{Name: "zebra"}))
	b.awaitText("#metric", "There is no metric “zebra”. It has been deleted")
	b.throughout(2, `document.querySelector("#view").innerText.includes("Not live")`, "false")
	c.server.apply(t, fmt.Sprintf(spec, "zebra"))
	b.awaitText("#metric", "packets")
}

func (c *cluster) testBadTime(_ *testing.T, b *browser) {
	b.visit(c.server.page("at=yesterday"))
	b.awaitUncut("#notices", `bad at "yesterday"; give how long ago`)
	b.awaitText("#signs", "Traffic no answer")
	b.visit(c.server.page("at=2999-01-01T00:00:00Z"))
	b.awaitText("#notices", "is in the future")
	b.visit(c.server.page("zone=jp/b&at=3s"))
	b.await("location.hash", "&at=20")
}

// ago gives how long before a moment a time of day in UTC last was.
func ago(clock string, moment time.Time) time.Duration {
	const day = 24 * time.Hour
	then := must(time.Parse(time.TimeOnly, clock))
	return (moment.Sub(moment.Truncate(day)) - then.Sub(then.Truncate(day)) + day) % day
}

// Rules that have just started are in a gap.
func (c *cluster) testGap(t *testing.T, b *browser) {
	const gap = `document.querySelector("#events-state").innerText.match(/missing after (?:\S+ )?(\S+) UTC/)?.[1] ?? "none"`
	var last time.Time
	until(t, "the gap has lasted", func() bool {
		answer, _ := c.server.client.Query(t.Context(), &treelinev1.QueryRequest{Metric: "traffic"})
		last = answer.GetTime().AsTime()
		return last.Sub(c.started) > 10*time.Second
	})
	for _, zone := range []string{"/", "jp", "jp/b"} {
		b.visit(c.server.page("zone=" + zone))
		b.awaitText("#path [aria-current]", strings.Replace(path.Base(zone), "/", "All sites", 1))
		b.awaitText("#events-state", "may be missing after")
		began := b.eval(gap)
		if age := ago(began, last); age < 3*time.Second || age > time.Hour {
			t.Errorf("at %v the gap in %s is from %s; the nodes started at %v", last, zone, began, c.started)
		}
	}
}

// A chart of 24 hours has a point for ten minutes, so it does not hold the link's tick.
func (c *cluster) testOldLink(t *testing.T, b *browser) {
	request := &treelinev1.HistoryRequest{Metric: "top_dst", Zone: "jp/b", Since: "5m", Points: 1000}
	var kept []*treelinev1.Moment
	until(t, "history has some answers", func() bool {
		response, _ := c.server.client.History(t.Context(), request)
		kept = response.GetPoints()
		return len(kept) >= 8
	})
	request.Since, request.Points = "", 0
	request.At = kept[len(kept)-3].GetAnswer().GetTime().AsTime().Format(time.RFC3339)
	then := must(c.server.client.History(t.Context(), request)).GetPoints()[0].GetAnswer()
	key, link := then.GetTop()[0], c.server.page("zone=jp/b&since=24h&at="+request.At)
	bytes := fmt.Sprint(key.GetHi())
	if key.GetLo() < key.GetHi() {
		bytes = fmt.Sprint(key.GetLo(), " to ", bytes)
	}
	showsIt := func() {
		b.awaitText("#metric", then.GetTime().AsTime().Format(time.TimeOnly)+" UTC. Total")
		b.awaitText("#metric", key.GetKey()+" ")
		b.awaitText("#metric", " "+bytes+" B ")
	}
	b.visitAnew(link)
	showsIt()

	c.keeper.stop()
	b.visitAnew(link)
	b.awaitText("#metric", "1 of its sites could not be asked")
	b.awaitText("#notices", "History 1 site could not be asked, and may keep more.")
	c.startKeeper()
	showsIt()
	b.await(`document.querySelector("#notices").innerText.includes("could not be asked")`, "false")
}
