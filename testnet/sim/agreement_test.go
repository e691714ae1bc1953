package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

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

// TestBytesAgreeWithATestnet plays the same packets through node processes and
// through the simulator, with all the built-in metrics.
func TestBytesAgreeWithATestnet(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}
	const window, duration, slowTick = 10 * time.Second, 20 * time.Second, 5 * time.Second
	start, folder := time.Now().Truncate(slowTick), t.TempDir()
	generator := func(site int) *traffic.Generator {
		return traffic.New(traffic.Config{Seed: 1, Site: site, Start: start, Settings: traffic.Steady(traffic.Calm(50))})
	}
	config := testnet.Config{Window: window, Start: start}
	for i, name := range []dht.Site{"east/a", "east/b", "east/c", "west/d", "west/e", "west/f"} {
		config.Sites = append(config.Sites, testnet.Site{Name: name, Feed: generator(i).Feed})
	}
	cluster, err := testnet.Up(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	// Late in a second, that tick's frames have been sent and the next one's have not.
	const lull = 900 * time.Millisecond
	before, after := sentBy(t, cluster, start.Add(window+lull)), sentBy(t, cluster, start.Add(duration+lull))

	for i, site := range config.Sites {
		var pcap bytes.Buffer
		path := filepath.Join(folder, string(site.Name)+".pcap")
		err := errors.Join(generator(i).WriteUntil(&pcap, start.Add(duration)), os.MkdirAll(filepath.Dir(path), 0o700))
		if err := errors.Join(err, os.WriteFile(path, pcap.Bytes(), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	result := simulate(t, 1, fmt.Sprintf("{captures: %q, window: %v, duration: %v, links: datacentre, policies: [treeline]}", folder, window, duration))

	live, simulated := float64(after-before), float64(result.Policies["treeline"].Bytes)
	t.Logf("the testnet sent %.0f bytes and the simulator %.0f: %+.2f%%", live, simulated, 100*(simulated/live-1))
	if simulated < 0.8*live || simulated > 1.2*live {
		t.Error("they differ by over 20%")
	}
}

// sentBy adds up the bytes that the nodes have sent by a moment on the wall clock.
func sentBy(t *testing.T, cluster *testnet.Cluster, moment time.Time) (sent uint64) {
	until, cancel := context.WithDeadline(t.Context(), moment)
	defer cancel()
	if err := cluster.Wait(until); err != nil {
		t.Fatal(err)
	}
	for _, n := range cluster.Nodes() {
		client, err := api.Dial(n.Listen)
		if err != nil {
			t.Fatal(err)
		}
		status, err := client.Status(t.Context(), &treelinev1.StatusRequest{})
		if err := errors.Join(err, client.Close()); err != nil {
			t.Fatal(err)
		}
		sent += status.GetTotal().GetBytesSent()
	}
	return sent
}
