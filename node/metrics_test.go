package node_test

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

func (r *running) applySpecs(t *testing.T, text string) {
	t.Helper()
	specs, err := metric.Read("specs", strings.NewReader(text))
	if err == nil {
		_, err = r.ApplyMetrics(t.Context(), &treelinev1.ApplyRequest{Specs: specs})
	}
	if err != nil {
		t.Fatal(err)
	}
}

// awaitSummary asks until the answer's summary is as wanted.
func (r *running) awaitSummary(t *testing.T, request *treelinev1.QueryRequest, want string) (answer *treelinev1.Answer) {
	t.Helper()
	until(t, func() (any, bool) {
		var err error
		answer, err = r.Query(t.Context(), request)
		got := summaryOf(answer)
		return fmt.Sprintf("%v: got %q, %v, want %q", request, got, err, want), err == nil && got == want
	})
	return answer
}

// summaryOf gives an answer's missing sites, its keys or else its values, and its parts.
func summaryOf(a *treelinev1.Answer) string {
	span := func(lo, hi any) string { return strings.TrimSuffix(fmt.Sprint(lo, "..", hi), fmt.Sprint("..", lo)) }
	words := []string{a.GetZone()}
	for _, site := range a.GetCoverage().GetMissing() {
		words = append(words, "-"+site)
	}
	if a.GetCoverage().GetWarming() > 0 {
		words = append(words, "warming")
	}
	for _, v := range a.GetValues() {
		if r := v.GetRange(); r != nil && !a.GetKeyed() {
			words = append(words, span(r.GetLo(), r.GetHi()))
		}
	}
	for _, k := range a.GetTop() {
		words = append(words, k.GetKey()+"="+span(k.GetLo(), k.GetHi()))
	}
	for _, part := range a.GetParts() {
		if words = append(words, "("+summaryOf(part)+")"); !part.GetTime().AsTime().Equal(a.GetTime().AsTime()) {
			words = append(words, "of another tick")
		}
	}
	return strings.Join(words, " ")
}

func saveGroups(t *testing.T, config node.Config, text string) {
	folder := filepath.Join(config.Data, "keys")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(folder, "groups"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOwnMetricsReachEveryNodeAndLast(t *testing.T) {
	t.Parallel()
	const groups = "192.0.2.0/24 acme\n"
	prepare := func(site dht.Site, join *running, size int, groups string) node.Config {
		config := configOf(t, site, join)
		config.Data, config.Input = t.TempDir(), steady(t, size)
		saveGroups(t, config, groups)
		return config
	}
	first := prepare("east/a", nil, 100, groups)
	a := start(t, first)
	b := start(t, prepare("east/b", a, 200, groups))
	a.applySpecs(t, `
- {name: dns, value: bytes, key: src, mask: 24, predicate: dst_port == 53, window: 2s, tolerance: exact}
- {name: customers, value: bytes, key: src_group, key_file: groups, window: 2s, tolerance: exact}`)
	dns, customers := &treelinev1.QueryRequest{Metric: "dns"}, &treelinev1.QueryRequest{Metric: "customers"}
	b.awaitSummary(t, dns, "/ 192.0.2.0/24=600")

	// The late joiner has another key file. It is left out, but can still be asked.
	late := prepare("west/c", b, 400, "192.0.2.0/24 rival\n")
	c := start(t, late)
	c.awaitSummary(t, dns, "/ 192.0.2.0/24=1400")
	c.awaitSummary(t, customers, "/ -west/c acme=600")
	a.awaitSummary(t, &treelinev1.QueryRequest{Metric: "customers", By: "zone"}, "/ -west/c acme=600 (east acme=600) (west -west/c)")
	if shown, err := c.ShowMetric(t.Context(), &treelinev1.ShowRequest{Name: "customers"}); err != nil || !strings.Contains(shown.GetProblem(), "is not the one") {
		t.Errorf("got %v, %v", shown, err)
	}
	saveGroups(t, late, "\ufeff192.0.2.0/24,ACME\r\n")
	a.awaitSummary(t, customers, "/ acme=1400")

	c.applySpecs(t, "{name: dns, value: packets, predicate: dst_port == 53, window: 2s}")
	if answer, err := c.Query(t.Context(), dns); err != nil || answer.GetKeyed() {
		t.Errorf("after the change: got %v, %v", answer, err)
	}
	a.awaitSummary(t, dns, "/ 6")

	deleted := false
	for _, err := range a.Watch(aMinute(t), customers) {
		if err == nil && !deleted {
			_, err = b.DeleteMetric(t.Context(), &treelinev1.DeleteRequest{Name: "customers"})
			deleted = true
		}
		if err != nil && status.Code(err) != codes.NotFound {
			t.Fatal(err)
		}
	}

	// With no other node running, all that it knows is from its store.
	for _, r := range []*running{a, b, c} {
		if err := r.stop(); err != nil {
			t.Fatal(err)
		}
	}
	first.Input = steady(t, 100)
	a = start(t, first)
	a.awaitSummary(t, dns, "/ -east/b -west/c 2")
	if _, err := a.Query(t.Context(), customers); status.Code(err) != codes.NotFound {
		t.Errorf("the deleted metric gives %v", err)
	}
}

// each is a capture with, in every second, a packet of each size from 192.0.2.N to 198.51.100.N.
// Sites that give the same port see the same flows.
func each(t *testing.T, port uint16, sizes map[byte]int) *input.Input {
	var c packettest.Capture
	for second := range 300 {
		for n, size := range sizes {
			c.Add(packettest.Segment{
				At: time.Duration(second) * time.Second, Flags: "udp", Payload: size - 28,
				From: netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, n}), port), To: netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 51, 100, n}), 53),
			})
		}
	}
	return open(t, c.Pcap())
}

func TestAskingTheSites(t *testing.T) {
	t.Parallel()
	// Host 1's packets cross all three sites, and east/a owns them. Host 2 is too
	// light at west/c for that site to list it unasked. Only the root is known to hold the owner.
	var a *running
	for i, site := range []struct {
		name  dht.Site
		owns  string
		sizes map[byte]int
	}{
		{"east/a", "", map[byte]int{1: 1000}},
		{"east/b", `src != "192.0.2.1"`, map[byte]int{1: 1000, 2: 30000}},
		{"west/c", `src not in "192.0.2.0/31"`, map[byte]int{1: 1000, 2: 30, 3: 50000}},
	} {
		config := configOf(t, site.name, a)
		config.Owns, config.Input = site.owns, each(t, uint16(50000+i), site.sizes)
		a = start(t, config)
	}
	a.applySpecs(t, "[{name: heavy, value: bytes, key: dst, threshold: 10%, window: 2s}, {name: slow, value: packets, window: 4s, every: 4s}]")
	wantBytes(t, a.await(t, "traffic", "/", 3), 162060)

	var asking sync.WaitGroup
	asked := map[string]*treelinev1.QueryRequest{
		"/ 162060 8 0":                {Metric: "traffic", Exact: true},
		"/ 16 (east 8..12) (west 12)": {Metric: "slow", By: "ZONE"},
		"east 62000..64000 4..6 0 (east/a 2000 2 0) (east/b 62000 4 0)":                                     {Metric: "traffic", Zone: "east", By: "zone"},
		"/ 198.51.100.3=100000 198.51.100.2=60060":                                                          {Metric: "heavy", Exact: true},
		"/ 198.51.100.2=60060 (east/a 198.51.100.2=0) (east/b 198.51.100.2=60000) (west/c 198.51.100.2=60)": {Metric: "heavy", Key: "198.51.100.2"},
	}
	for want, request := range asked {
		asking.Go(func() { t.Run(request.String(), func(t *testing.T) { a.awaitSummary(t, request, want) }) })
	}
	asking.Wait()
	for _, request := range []*treelinev1.QueryRequest{{Metric: "traffic", By: "port"}, {Metric: "traffic", Key: "a"}, {Metric: "top_dst", Key: "a"}} {
		if _, err := a.Query(t.Context(), request); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%v: got %v", request, err)
		}
	}
}

func TestRecordedNumbersAddUpOverSites(t *testing.T) {
	t.Parallel()
	a := start(t, configOf(t, "east/a", nil))
	b := start(t, configOf(t, "west/b", a))
	a.applySpecs(t, "{name: sold, input: record, value: items, key: shop, window: 5m, every: 1s}")
	record := func(r *running, points ...*treelinev1.Point) error {
		_, err := r.Record(t.Context(), &treelinev1.RecordRequest{Metric: "sold", Points: points})
		return err
	}
	point := func(shop string, items float64) *treelinev1.Point {
		return &treelinev1.Point{Key: shop, Numbers: []float64{items}}
	}
	if err := record(a, point("Tōkyō", 3), point("Ōsaka", 4)); err != nil {
		t.Fatal(err)
	}
	sold := &treelinev1.QueryRequest{Metric: "sold"}
	b.awaitSummary(t, sold, "/ warming Ōsaka=4 Tōkyō=3")
	if err := record(b, point("Tōkyō", 100), point("Tōkyō", -1)); status.Code(err) != codes.InvalidArgument {
		t.Errorf("got %v", err)
	}
	// A new tolerance keeps what has been recorded.
	b.applySpecs(t, "{name: sold, input: record, value: items, key: shop, window: 5m, every: 1s, tolerance: exact}")
	if err := record(b, point("Tōkyō", 2)); err != nil {
		t.Fatal(err)
	}
	if answer := a.awaitSummary(t, sold, "/ warming Tōkyō=5 Ōsaka=4"); api.Value(answer, "items").GetLo() != 9 {
		t.Errorf("got %v", answer)
	}
}

func TestPercentilesByKey(t *testing.T) {
	t.Parallel()
	a := start(t, configOf(t, "east/a", nil))
	b := start(t, configOf(t, "west/b", a))
	const spec = "{name: waits, input: record, kind: distribution, value: wait, unit: ms, key: page, edges: [10, 50], every: 1s}"
	for r, waits := range map[*running][]float64{a: {3, 20, 20}, b: {30, 70}} {
		r.applySpecs(t, spec)
		request := &treelinev1.RecordRequest{Metric: "waits"}
		for _, wait := range waits {
			request.Points = append(request.Points, &treelinev1.Point{Key: "/a", Numbers: []float64{wait}})
		}
		if _, err := r.Record(t.Context(), request); err != nil {
			t.Fatal(err)
		}
	}
	a.awaitSummary(t, &treelinev1.QueryRequest{Metric: "waits"}, "/ warming /a: 10 to 50 ms=3 /a: over 50 ms=1 /a: up to 10 ms=1")
	const want = `200 "distributions":[{"key":"/a","values":{"p50_ms":{"lo":10,"hi":50},"p95_ms":{"lo":50,"hi":null},"p99_ms":{"lo":50,"hi":null},"samples":{"lo":5,"hi":5}}}]`
	for _, more := range []string{"", "&limit=1", "&key=/a", "&exact=true"} {
		a.awaitHTTP(t, want, "/api/v1/query?metric=waits"+more)
	}

	hash := fmt.Sprintf(`200 "spec_hash":"%016x"`, a.Parts().Metrics.Current().Find("waits").Hash())
	for _, call := range []string{"query?metric=waits", "metric/show?name=Waits", "metric/list"} {
		b.expectHTTP(t, hash, "/api/v1/"+call)
	}
	b.expectHTTP(t, "404 did you mean", "/api/v1/metric/show?name=wait")
	b.expectHTTP(t, "400 this call takes none", "/api/v1/metric/list?name=waits")
}

func TestQueryBeforeTheFirstTick(t *testing.T) {
	t.Parallel()
	// The clocks stand just after a whole minute.
	behind := time.Since(time.Now().Truncate(time.Minute)) - 2*time.Second
	var a, b *running
	for _, site := range []dht.Site{"east/a", "west/b"} {
		config := configOf(t, site, a)
		config.Clock = new(clock.Clock)
		config.Clock.Skew(-behind)
		a, b = start(t, config), a
	}
	for _, r := range []*running{a, b} {
		r.applySpecs(t, "[{name: slow, value: bytes, every: 1m}, {name: soon, value: bytes, every: 4s}]")
	}
	first := a.Parts().Overlay.Now().Truncate(time.Minute).Add(time.Minute).UTC().Format(time.RFC3339)
	var asking sync.WaitGroup
	queries := []string{"", "&zone=east", "&zone=west/b", "&by=site"}
	for _, query := range queries {
		asking.Go(func() {
			a.expectHTTP(t, "503 slow has no answer before its first tick, at "+first, "/api/v1/query?metric=slow"+query)
		})
		asking.Go(func() { a.expectHTTP(t, `200 "metric":"soon"`, "/api/v1/query?metric=soon"+query) })
	}
	asking.Wait()
	for _, query := range queries {
		a.awaitHTTP(t, `200 "bytes":{"lo":0`, "/api/v1/query?metric=soon"+query)
	}
}

func TestDormantSitesAreNoFault(t *testing.T) {
	t.Parallel()
	a := start(t, configOf(t, "east/a", nil))
	b := start(t, configOf(t, "west/b", a))
	a.applySpecs(t, "{name: rare, value: bytes, window: 2s, every: 1s, only_in: congested}")
	b.awaitSummary(t, &treelinev1.QueryRequest{Metric: "rare", By: "site"}, "/ (east/a) (west/b)")
	b.awaitSummary(t, &treelinev1.QueryRequest{Metric: "rare"}, "/")
	for call, want := range map[string]string{
		"query?metric=rare": `"dormant":2,"contexts":[],`, "query?metric=rare&zone=east": `"values":{"bytes":null}`,
		"sites?metric=rare": `"site":"east/a","state":"dormant"`, "tree?metric=rare": `"expected":0,"sites":0,"grant":null`,
	} {
		b.awaitHTTP(t, "200 "+want, "/api/v1/"+call)
	}
}

func TestFlowExportsGiveNoVLAN(t *testing.T) {
	t.Parallel()
	in, err := input.OpenExports(anyPort, nil, netflow.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	config := configOf(t, "a", nil)
	config.Input, config.Owns = in, "vlan == 7"
	if _, err := node.New(config); !strings.Contains(fmt.Sprint(err), "bad --owns") {
		t.Errorf("got %v", err)
	}
	config.Owns = ""
	a := start(t, config)
	a.applySpecs(t, "[{name: tags, value: bytes, key: vlan, every: 1s}, {name: ports, value: bytes, key: port, every: 1s}]")
	router, err := net.Dial("udp", in.Exports().Address().String())
	if err != nil {
		t.Fatal(err)
	}
	defer router.Close()
	stream := x.Stream{Version: 9}
	for answer, err := range a.Watch(aMinute(t), &treelinev1.QueryRequest{Metric: "ports"}) {
		if _, sent := router.Write(stream.Whole(256, x.Flow(1000, 2))); err != nil || sent != nil {
			t.Fatal(err, sent)
		}
		if len(answer.GetTop()) > 0 {
			break
		}
	}
	if answer, err := a.Query(t.Context(), &treelinev1.QueryRequest{Metric: "tags"}); err != nil || summaryOf(answer) != "/ -a" {
		t.Errorf("got %v, %v", answer, err)
	}
}
