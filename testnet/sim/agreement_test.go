package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/traffic"
)

// TestMain lets the test binary serve as a testnet's node.
func TestMain(m *testing.M) {
	if !slices.Equal(os.Args[1:], testnet.SiteCommand) {
		m.Run()
	} else if err := testnet.RunSite(context.Background(), os.Stdin, os.Stdout); err != nil {
		os.Exit(1)
	}
}

const agreedWindow, slowTick = 10 * time.Second, 5 * time.Second

// TestBytesAgreeWithATestnet plays the same packets through node processes and
// through the simulator, with all the built-in metrics.
func TestBytesAgreeWithATestnet(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}
	start, folder := time.Now().Truncate(slowTick), t.TempDir()
	generator := func(site int) *traffic.Generator {
		return traffic.New(traffic.Config{Seed: 1, Site: site, Start: start, Settings: traffic.Steady(traffic.Calm(50))})
	}
	config := testnet.Config{Window: agreedWindow, Start: start}
	for i, name := range []dht.Site{"east/a", "east/b", "east/c", "west/d", "west/e", "west/f"} {
		config.Sites = append(config.Sites, testnet.Site{Name: name, Feed: generator(i).Feed})
	}
	before, after := calmSpan(t, config)

	for i, site := range config.Sites {
		var pcap bytes.Buffer
		path := filepath.Join(folder, string(site.Name)+".pcap")
		err := errors.Join(generator(i).WriteUntil(&pcap, after.tick), os.MkdirAll(filepath.Dir(path), 0o700))
		if err := errors.Join(err, os.WriteFile(path, pcap.Bytes(), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	simulatedBy := func(tick time.Time) uint64 {
		duration := tick.Sub(start)
		const scenario = "{captures: %q, window: %v, duration: %v, links: datacentre, policies: [treeline]}"
		return simulate(t, 1, fmt.Sprintf(scenario, folder, agreedWindow, duration)).Policies["treeline"].Bytes
	}
	live, simulated := float64(after.since(before)), float64(simulatedBy(after.tick)-simulatedBy(before.tick))
	t.Logf("in %v the testnet sent %.0f bytes and the simulator %.0f: %+.2f%%", after.tick.Sub(before.tick), live, simulated, 100*(simulated/live-1))
	if simulated < 0.8*live || simulated > 1.2*live {
		t.Error("they differ by over 20%")
	}
}

// A census is what the nodes had sent once they had all closed a tick, and none the next.
type census struct {
	tick       time.Time
	sent       map[string]uint64 // by stream. The copies for history are on none, and are not simulated
	lastOpened time.Time         // of any stream
}

func (c census) since(earlier census) (bytes uint64) {
	for stream, sent := range c.sent {
		bytes += sent - earlier.sent[stream]
	}
	return bytes
}

// calmSpan runs a testnet until it has two censuses, a window or more apart, with no
// new stream between them or just before. A busy machine makes nodes fail over,
// which costs bytes that the simulated ones have no cause to send.
func calmSpan(t *testing.T, config testnet.Config) (before, after census) {
	cluster, err := testnet.Up(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	var clients []*api.Client
	for _, n := range cluster.Nodes() {
		client, err := api.Dial(n.Listen)
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		clients = append(clients, client)
	}
	// Late in a second, that tick's frames have been sent and the next one's have not.
	const lull, settling, patience = 800 * time.Millisecond, 2 * time.Second, 3 * time.Minute
	// The nodes begin some seconds after the start, so their windows are not full a window after it.
	for tick := config.Start.Add(2 * agreedWindow); tick.Sub(config.Start) < patience; tick = tick.Add(slowTick) {
		until, cancel := context.WithDeadline(t.Context(), tick.Add(lull))
		err := cluster.Wait(until)
		if cancel(); err != nil {
			t.Fatal(err)
		}
		first, _ := takeCensus(t, clients, tick)
		switch now, taken := takeCensus(t, clients, tick); {
		case !taken || !maps.Equal(now.sent, first.sent):
			t.Logf("at %v, some node is still sending, or at another tick", tick.Sub(config.Start))
		case now.lastOpened.Add(settling).After(before.tick):
			before = now
		case tick.Sub(before.tick) >= agreedWindow:
			return before, now
		}
	}
	t.Fatalf("the testnet was never calm for %v", agreedWindow)
	return before, after
}

func takeCensus(t *testing.T, clients []*api.Client, tick time.Time) (c census, taken bool) {
	statuses := make([]*treelinev1.StatusResponse, len(clients))
	var calls errgroup.Group
	for i, client := range clients {
		calls.Go(func() (err error) {
			statuses[i], err = client.Status(t.Context(), &treelinev1.StatusRequest{})
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		t.Fatal(err)
	}
	c.tick, c.sent = tick, map[string]uint64{}
	for _, status := range statuses {
		if !status.GetTick().AsTime().Equal(tick) {
			return c, false
		}
		for _, link := range status.GetLinks() {
			stream := fmt.Sprint(status.GetSite(), link.GetPeer(), link.GetInbound(), link.GetOpened().AsTime())
			c.sent[stream] = link.GetTraffic().GetBytesSent()
			if opened := link.GetOpened().AsTime(); opened.After(c.lastOpened) {
				c.lastOpened = opened
			}
		}
	}
	return c, true
}
