package node_test

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// aMinute bounds a wait for what should take seconds.
func aMinute(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// until asks again until the condition holds.
func until(t *testing.T, condition func() (any, bool)) {
	t.Helper()
	ctx := aMinute(t)
	for seen, holds := condition(); !holds; seen, holds = condition() {
		select {
		case <-ctx.Done():
			t.Fatalf("still %v", seen)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (r *running) awaitStates(t *testing.T, want map[string]string) {
	t.Helper()
	until(t, func() (any, bool) {
		response, _ := r.Sites(t.Context(), &treelinev1.SitesRequest{})
		states := map[string]string{}
		for _, site := range response.GetSites() {
			states[site.GetSite()] = site.GetState()
		}
		return states, maps.Equal(states, want)
	})
}

func (r *running) status(t *testing.T) *treelinev1.StatusResponse {
	t.Helper()
	s, err := r.Status(t.Context(), &treelinev1.StatusRequest{})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func refusal(t *testing.T, config node.Config) string {
	t.Helper()
	n, err := node.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(n.Run(aMinute(t)))
}

// rankOf is the order in which these sites host the root of traffic.
func rankOf(sites ...dht.Site) []dht.Site {
	roster, _ := dht.NewRoster(sites...)
	return dht.NewShape(roster).Rank("traffic", dht.Root)
}

func TestRosterSurvivesARestartOfEveryNodeUntilASiteIsRetired(t *testing.T) {
	t.Parallel()
	configs, nodes := map[dht.Site]node.Config{}, map[dht.Site]*running{}
	for _, site := range []dht.Site{"a", "b", "c"} {
		config := configOf(t, site, nodes["a"])
		config.Data = t.TempDir()
		nodes[site] = start(t, config)
		config.Join = nil
		configs[site] = config
	}
	if _, err := nodes["a"].Retire(t.Context(), &treelinev1.RetireRequest{Site: "a"}); !strings.Contains(fmt.Sprint(err), "stop its node first") {
		t.Errorf("retiring a running site: %v", err)
	}
	_ = nodes["c"].stop()
	nodes["a"].awaitStates(t, map[string]string{"a": "live", "b": "live", "c": "left"})
	_ = nodes["b"].stop()
	_ = nodes["a"].stop()

	a := start(t, configs["a"])
	a.await(t, "traffic", "/", 3, "b", "c")
	withSeed := func(site dht.Site) node.Config {
		config := configs[site]
		config.Join = []string{a.GossipAddress().String()}
		return config
	}
	b := start(t, withSeed("b"))
	if _, err := a.Retire(t.Context(), &treelinev1.RetireRequest{Site: "C"}); err != nil {
		t.Fatal(err)
	}
	b.awaitStates(t, map[string]string{"a": "live", "b": "live"})
	if got := refusal(t, withSeed("c")); !strings.Contains(got, "has been retired") {
		t.Errorf("a retired site's node: %s", got)
	}
	if _, err := a.Retire(t.Context(), &treelinev1.RetireRequest{Site: "c", Undo: true}); err != nil {
		t.Fatal(err)
	}
	start(t, withSeed("c")).await(t, "traffic", "/", 3)
}

func TestBaselinesSurviveARestartUntilRelearnt(t *testing.T) {
	t.Parallel()
	var c packettest.Capture
	for i := range 6000 {
		c.AddDownload(packettest.Download{
			At: time.Duration(i) * 5 * time.Millisecond, RTT: 40 * time.Millisecond, Segments: 1,
			Client: netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(i % 100)}), uint16(10_000+i)), Server: netip.MustParseAddrPort("198.51.100.1:443"),
		})
	}
	c.Sort()
	config := configOf(t, "a", nil)
	config.Data, config.Input = t.TempDir(), open(t, c.Pcap())
	n := start(t, config)
	awaitBaseline := func(want float64) {
		until(t, func() (any, bool) {
			signs := n.status(t).GetCongestion().GetSigns()
			return signs, len(signs) > 0 && int(signs[0].GetBaseline()+0.5) == int(want)
		})
	}
	awaitBaseline(40)
	_ = n.stop()
	config.Input = nil
	n = start(t, config)
	awaitBaseline(40)
	if _, err := n.Relearn(t.Context(), &treelinev1.RelearnRequest{}); err != nil {
		t.Fatal(err)
	}
	awaitBaseline(0)
}

func TestSecondNodeOfOneNameIsRefused(t *testing.T) {
	t.Parallel()
	a := start(t, configOf(t, "a", nil))
	b := start(t, configOf(t, "b", a))
	a.await(t, "traffic", "/", 2)
	if got, want := refusal(t, configOf(t, "b", a)), "site b is already running at "+b.Address().String(); !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
	b.awaitStates(t, map[string]string{"a": "live", "b": "live"})
}

func TestUnfitSitesHostNothingAndSayWhy(t *testing.T) {
	t.Parallel()
	rank := rankOf("a", "b", "c", "d", "e")
	skewed, otherSpec, thin, wall := rank[0], rank[1], rank[2], new(clock.Clock)
	states := map[string]string{}
	var last *running
	for _, site := range slices.Backward(rank) {
		config := configOf(t, site, last)
		config.Input, config.DeclinesHosting, states[string(site)] = steady(t, 100), site == thin, "live"
		switch site {
		case skewed:
			config.Clock = wall
		case otherSpec:
			config.Window, states[string(site)] = 2*window, "other spec"
		}
		last = start(t, config)
	}
	missing := api.Strings[string](dht.NewSet(skewed, otherSpec))
	for _, skew := range []time.Duration{time.Hour, -3 * time.Second} {
		wall.Skew(skew)
		until(t, func() (any, bool) {
			offset := last.status(t).GetClockOffsetS()
			return offset, (time.Duration(offset*1e9) - skew).Abs() < clock.MaxSkew
		})
		states[string(skewed)] = "clock skew"
		last.awaitStates(t, states)
		// On a busy machine the other fit site may stand in for a while.
		until(t, func() (any, bool) {
			answer := last.await(t, "traffic", "/", 5, missing...)
			host := dht.Site(answer.GetHost())
			if wantBytes(t, answer, 2*300); !slices.Contains(rank[3:], host) || answer.GetTime().AsTime().After(time.Now()) {
				t.Fatalf("got %v, want it from %s", answer, rank[3])
			}
			return answer, host == rank[3]
		})
	}
	wall.Skew(0)
	wantBytes(t, last.await(t, "traffic", "/", 5, string(otherSpec)), 2*400)
}

func TestBadPeerLosesItsStreamAndIsCounted(t *testing.T) {
	t.Parallel()
	n := start(t, configOf(t, "a", nil))
	conn, err := link.Dialer{}.Dial("a", n.Address())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	edge := &peerv1.Edge{Metric: "traffic", Child: "/", Parent: "b"}
	for count, frame := range []*peerv1.Frame{
		{Reports: []*peerv1.Report{{Edge: 7}}},
		{Reports: []*peerv1.Report{{Snapshot: edge, Skip: 1}}},
		{Chunk: make([]byte, 5<<20)},
		{}, // sound, but far too often
	} {
		ctx := link.Naming(t.Context(), "b", "a")
		stream, err := peerv1.NewPeerClient(conn).Link(ctx)
		for sent := 0; err == nil && sent < 1_000_000; sent++ {
			err = stream.Send(frame)
		}
		until(t, func() (any, bool) {
			bad := n.status(t).GetBadFrames()
			return bad, int(bad) == count+1
		})
	}
	n.await(t, "traffic", "/", 1)
}

func TestAJoinToAnotherClusterShowsInBothStatuses(t *testing.T) {
	t.Parallel()
	found := func(config node.Config) *running {
		n := start(t, config)
		n.applyRules(t, "own", "EVENT Open(n int); CONTEXTS shut, ajar; INITIATE CONTEXT ajar PATTERN Open;")
		return n
	}
	config := configOf(t, "a", nil)
	config.Data = t.TempDir()
	if err := found(config).stop(); err != nil {
		t.Fatal(err)
	}
	other := found(configOf(t, "b", nil))
	config.Join, config.Input = []string{other.GossipAddress().String()}, quiet(t)
	for _, n := range []*running{start(t, config), other} {
		until(t, func() (any, bool) {
			warnings := n.status(t).GetClusterWarnings()
			return warnings, len(warnings) == 1
		})
	}
}
