package node_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

const (
	anyPort = "127.0.0.1:0"
	window  = 2 * time.Second
)

func TestMain(m *testing.M) {
	// memberlist's Shutdown does not wait for its last probe to time out.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

// A running node, with a client of it.
type running struct {
	*node.Node
	*api.Client
	stop func() error
}

// gossipAddress gives each test a loopback host of its own, where the system has many.
// Nodes go on calling one that has stopped, and would join whichever cluster took its port.
func gossipAddress(t *testing.T) string {
	if runtime.GOOS != "linux" {
		return anyPort
	}
	test, _, _ := strings.Cut(t.Name(), "/")
	n := crc32.ChecksumIEEE(fmt.Append(nil, os.Getpid(), test))
	return fmt.Sprintf("127.%d.%d.%d:0", 1+byte(n>>16)%254, byte(n>>8), byte(n))
}

func configOf(t *testing.T, site dht.Site, join *running) node.Config {
	config := node.Config{
		Site: site, Listen: anyPort, Gossip: gossipAddress(t), HTTP: anyPort, Window: window, Input: quiet(t),
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", site),
	}
	if join != nil {
		config.Join = []string{join.GossipAddress().String()}
	}
	return config
}

func start(t *testing.T, config node.Config) *running {
	t.Helper()
	n, err := node.New(config)
	if err != nil {
		t.Fatal(err)
	}
	client, err := api.Dial(n.Address().String())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- n.Run(ctx) }()
	r := &running{n, client, sync.OnceValue(func() error {
		cancel()
		client.Close()
		return <-ended
	})}
	t.Cleanup(func() { _ = r.stop() })
	select {
	case <-n.Joined():
	case err := <-ended:
		ended <- err
		t.Fatalf("%s ended before it joined: %v", config.Site, err)
	}
	return r
}

// steady is a capture of one packet of the given size each second.
func steady(t *testing.T, size int) *input.Input {
	var c packettest.Capture
	port := uint16(50000 + steadyFlows.Add(1)) // so that no two sites overlap
	for second := range 300 {
		c.UDPFrom(port, time.Duration(second)*time.Second, size)
	}
	return open(t, c.Pcap())
}

var steadyFlows atomic.Uint32

// quiet is the capture of a link that carries nothing but a frame a day, which is not IP.
func quiet(t *testing.T) *input.Input {
	var c packettest.Capture
	for day := range 2 {
		c.UDP(time.Duration(day)*24*time.Hour, 100)
		c.Frames[day].Data[13] = 6 // ARP
	}
	return open(t, c.Pcap())
}

func open(t *testing.T, pcap []byte) *input.Input {
	path := filepath.Join(t.TempDir(), "site.pcap")
	if err := os.WriteFile(path, pcap, 0o600); err != nil {
		t.Fatal(err)
	}
	in, err := input.OpenLive(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	return in
}

// await watches until an answer lacks just these sites, and has full windows.
func (r *running) await(t *testing.T, metric, zone string, expected uint32, missing ...string) *treelinev1.Answer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var last *treelinev1.Answer
	for {
		for answer, err := range r.Watch(ctx, &treelinev1.QueryRequest{Metric: metric, Zone: zone}) {
			if status.Code(err) == codes.NotFound {
				break // gossip has yet to bring the zone
			}
			if err != nil {
				t.Fatalf("%v, after %v", err, last)
			}
			last = answer
			if c := answer.GetCoverage(); c.GetExpected() == expected && c.GetWarming() == 0 && slices.Equal(c.GetMissing(), missing) {
				return answer
			}
		}
	}
}

func wantBytes(t *testing.T, answer *treelinev1.Answer, exact float64) {
	t.Helper()
	if r := api.Value(answer, "bytes"); r == nil || exact < r.GetLo() || r.GetHi() < exact || r.GetHi() > 1.03*exact {
		t.Errorf("the bytes miss %v, or are too wide: %v", exact, answer)
	}
}

func TestClusterAnswersThroughDeathAndReturn(t *testing.T) {
	t.Parallel()
	sizes := map[dht.Site]int{"east/a": 100, "east/b": 200, "west/a": 400, "west/b": 800}
	nodes := map[string]*running{}
	var seed *running
	launch := func(site dht.Site) {
		config := configOf(t, site, seed)
		config.Input = steady(t, sizes[site])
		seed = start(t, config)
		nodes[string(site)] = seed
	}
	for site := range sizes {
		launch(site)
	}
	for _, n := range nodes {
		wantBytes(t, n.await(t, "traffic", "/", 4), 2*1500)
	}
	wantBytes(t, nodes["east/a"].await(t, "top_dst", "WEST/", 2), 2*1200)
	wantBytes(t, nodes["east/a"].await(t, "traffic", "west/b", 1), 2*800)

	// On a busy machine the next in rank may stand in for a while.
	root := string(rankOf(slices.Collect(maps.Keys(sizes))...)[0])
	until(t, func() (any, bool) {
		host := seed.await(t, "traffic", "/", 4).GetHost()
		return host, host == root
	})
	until(t, func() (any, bool) {
		tree, err := seed.Tree(t.Context(), &treelinev1.TreeRequest{Metric: "traffic"})
		if err != nil || len(tree.GetVertices()) != 7 {
			t.Fatalf("%v, %v", tree, err)
		}
		lacks := func(v *treelinev1.Vertex) bool {
			return v.GetSites() != v.GetExpected() || v.GetGrant().GetRelative() <= 0
		}
		return tree, tree.GetVertices()[0].GetHost() == root && !slices.ContainsFunc(tree.GetVertices()[1:], lacks)
	})
	if s, err := nodes["east/a"].Status(t.Context(), &treelinev1.StatusRequest{Site: "west/b"}); s.GetSite() != "west/b" ||
		s.GetInput().GetIpBytes() != 800*s.GetInput().GetIpPackets() || s.GetTotal().GetBytesSent() == 0 || len(s.GetLinks()) == 0 {
		t.Errorf("%v, %v", s, err)
	}

	if err := nodes[root].stop(); err != nil {
		t.Fatal(err)
	}
	delete(nodes, root)
	for _, n := range nodes {
		seed = n
		wantBytes(t, n.await(t, "traffic", "/", 4, root), float64(2*(1500-sizes[dht.Site(root)])))
	}
	// A site that never met the dead one still counts it as missing.
	late := start(t, configOf(t, "north", seed))
	sites, err := late.Sites(t.Context(), &treelinev1.SitesRequest{Zone: root})
	if err != nil || sites.GetSites()[0].GetState() == "live" {
		t.Errorf("%v, %v", sites, err)
	}
	launch(dht.Site(root))
	wantBytes(t, late.await(t, "traffic", "/", 5), 2*1500)
}

func TestSiteWhoseInputFailsIsMissingNotZero(t *testing.T) {
	t.Parallel()
	var c packettest.Capture
	c.UDP(0, 100)
	config := configOf(t, "a", nil)
	config.Input = open(t, append(c.Pcap(), strings.Repeat("\xff", 64)...))
	n := start(t, config)
	if answer := n.await(t, "traffic", "/", 1, "a"); api.Value(answer, "bytes") != nil {
		t.Errorf("a sum over no sites is %v", answer)
	}
	if s, _ := n.Status(t.Context(), &treelinev1.StatusRequest{}); s.GetInput().GetState() != "failed" {
		t.Errorf("the input is %v", s.GetInput())
	}
}

func TestMistakesNameTheWayOut(t *testing.T) {
	t.Parallel()
	n := start(t, configOf(t, "jp/a", nil))
	for want, request := range map[string]*treelinev1.QueryRequest{
		"the metrics are traffic, rtt": {Metric: "volume"},
		"the zones are /, jp":          {Metric: "traffic", Zone: "us"},
		"name it like jp/chubu":        {Metric: "traffic", Zone: "j p"},
	} {
		if _, err := n.Query(t.Context(), request); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, spoil := range map[string]func(*node.Config){
		"in use; choose another address with --listen": func(c *node.Config) { c.Listen = n.Address().String() },
		"in use; choose another address with --gossip": func(c *node.Config) { c.Gossip = n.GossipAddress().String() },
		"--http 0.0.0.0:0 is not on loopback":          func(c *node.Config) { c.HTTP = "0.0.0.0:0" },
		"--listen :0 is not on loopback":               func(c *node.Config) { c.Listen = ":0" },
		"a port, like 127.0.0.1:7400":                  func(c *node.Config) { c.Listen = "7400" },
		"have one port; give each its own":             func(c *node.Config) { c.Listen, c.HTTP = "127.0.0.1:7400", "localhost:7400" },
		`--gossip "7401" is no address`:                func(c *node.Config) { c.Gossip = "7401" },
		"give whole seconds":                           func(c *node.Config) { c.Window = time.Second / 2 },
	} {
		config := configOf(t, "jp/b", nil)
		spoil(&config)
		if _, err := node.New(config); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	clashing, err := node.New(configOf(t, "jp", n))
	if err != nil {
		t.Fatal(err)
	}
	if err := clashing.Run(t.Context()); !strings.Contains(fmt.Sprint(err), "both a site and the zone of site jp/a") {
		t.Errorf("got %v", err)
	}
}

func TestHealthOverHTTP(t *testing.T) {
	t.Parallel()
	n := start(t, configOf(t, "a", nil))
	response, err := http.Get(fmt.Sprintf("http://%s/healthz", n.HTTPAddress()))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "ok\n" {
		t.Errorf("got %q", body)
	}
}

func TestGrpcurl(t *testing.T) {
	t.Parallel()
	grpcurl, err := exec.LookPath("grpcurl")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("grpcurl is not installed")
	}
	address := start(t, configOf(t, "a", nil)).Address().String()
	for want, args := range map[string][]string{
		"treeline.v1.Treeline.Watch": {address, "list", "treeline.v1.Treeline"},
		"SERVING":                    {address, "grpc.health.v1.Health/Check"},
		`"host": "a"`:                {"-d", `{"metric": "traffic"}`, address, "treeline.v1.Treeline/Query"},
	} {
		output, err := exec.CommandContext(t.Context(), grpcurl, append([]string{"-plaintext"}, args...)...).CombinedOutput()
		if err != nil || !strings.Contains(string(output), want) {
			t.Errorf("grpcurl %v: %v: %s", args, err, output)
		}
	}
}
