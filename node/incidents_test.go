package node_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// flooded is a capture with 200 replies a second from a reflector, for 90 s.
func flooded(t *testing.T) *input.Input {
	var c packettest.Capture
	for n := range 18_000 {
		c.Add(packettest.Segment{
			At: time.Duration(n) * 5 * time.Millisecond, Flags: "udp", Payload: 440,
			From: netip.MustParseAddrPort("203.0.113.9:123"), To: netip.AddrPortFrom(netip.MustParseAddr("100.64.0.7"), uint16(2000+n)),
		})
	}
	return open(t, c.Pcap())
}

// awaitFlood returns the cluster's one flood, once it is as wanted.
func (r *running) awaitFlood(t *testing.T, wanted func(*treelinev1.Incident) bool) (flood *treelinev1.Incident) {
	t.Helper()
	until(t, func() (any, bool) {
		list, err := r.ListIncidents(t.Context(), &treelinev1.ListIncidentsRequest{Kind: "flood"})
		if len(list.GetIncidents()) != 1 {
			return fmt.Sprint(list, err), false
		}
		flood = list.GetIncidents()[0]
		return flood, wanted(flood)
	})
	return flood
}

func TestAnIncidentOutlivesEveryNodeAndADisk(t *testing.T) {
	t.Parallel()
	sites := rankOf("a", "b", "c") // the first two are the keepers
	folders, nodes := map[dht.Site]string{}, map[dht.Site]*running{}
	launch := func(feedOfLast *input.Input) {
		var seed *running
		for _, site := range slices.Backward(sites) {
			if folders[site] == "" {
				folders[site] = t.TempDir()
			}
			config := configOf(t, site, seed)
			config.Data, config.HistoryMB, config.KeepMB, config.PageURL = folders[site], 10, 10, "https://noc.example.net/tl"
			if seed == nil {
				config.Input = feedOfLast
			}
			seed = start(t, config)
			nodes[site] = seed
		}
	}
	// The least rate is stored first, or the site would learn so small a flood as usual.
	folders[sites[2]] = t.TempDir()
	alone := configOf(t, sites[2], nil)
	alone.Data = folders[sites[2]]
	attacked := start(t, alone)
	low := &treelinev1.ApplyFloodRulesRequest{Rules: []*treelinev1.FloodRule{{Prefix: "all", PacketsPerS: new(100.0)}}}
	if _, err := attacked.ApplyFloodRules(t.Context(), low); err != nil {
		t.Fatal(err)
	}
	if err := attacked.stop(); err != nil {
		t.Fatal(err)
	}
	launch(flooded(t))
	raised := nodes[sites[2]].awaitFlood(t, func(i *treelinev1.Incident) bool { return i.GetZone() == string(sites[2]) })
	if raised.GetBlackhole() != "100.64.0.7/32" || !strings.HasPrefix(raised.GetLink(), "https://noc.example.net/tl/#ask=") {
		t.Errorf("got %v", raised)
	}
	until(t, func() (any, bool) {
		held := nodes[sites[1]].Parts().Keeper.Held(&peerv1.ListRequest{Kind: history.Incidents, Until: time.Now().Unix()})
		return held, strings.Contains(fmt.Sprint(held), raised.GetId())
	})

	for _, site := range sites {
		if err := nodes[site].stop(); err != nil {
			t.Fatal(err)
		}
	}
	delete(folders, sites[0])
	launch(quiet(t))
	for _, n := range nodes {
		n.awaitFlood(t, func(i *treelinev1.Incident) bool { return i.GetTarget() == "100.64.0.7" })
	}
	if _, err := nodes[sites[1]].SetMask(t.Context(), &treelinev1.SetMaskRequest{Mask: "24,48"}); err != nil {
		t.Fatal(err)
	}
	nodes[sites[0]].awaitHTTP(t, `200 "target":"100.64.0.0/24"`, "/api/v1/incidents?id="+raised.GetId())
	nodes[sites[0]].expectHTTP(t, "400 unknown kind", "/api/v1/incidents?kind=storm")
}
