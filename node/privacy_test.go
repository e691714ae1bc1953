package node_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// A tap has all the bytes that went one way, and is the network of the nodes that it listens to.
type tap struct {
	mu    sync.Mutex
	bytes []byte
}

func (t *tap) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes = append(t.bytes, data...)
	return len(data), nil
}

func (t *tap) read() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.bytes
}

func (t *tap) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return tapped{conn, t}, nil
}

type tapped struct {
	net.Conn
	tap *tap
}

func (c tapped) Write(data []byte) (int, error) {
	_, _ = c.tap.Write(data)
	return c.Conn.Write(data)
}

func (c tapped) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	_, _ = c.tap.Write(data[:n])
	return n, err
}

var (
	subscriber4 = netip.MustParseAddr("198.51.100.177") // with no zero byte, which the lengths of frames have
	subscriber6 = netip.MustParseAddr("2001:db8:1:2:a1b2:c3d4:e5f6:1789")
)

func hasSubscriber(data []byte) bool {
	forms := [][]byte{subscriber4.AsSlice(), subscriber6.AsSlice()[8:], []byte(subscriber4.String()), []byte("a1b2:c3d4")}
	return slices.ContainsFunc(forms, func(form []byte) bool { return bytes.Contains(data, form) })
}

// downloads has one by each subscriber in each second.
func downloads(port uint16) []byte {
	var c packettest.Capture
	for second := range uint16(150) {
		for client, server := range map[netip.Addr]string{subscriber4: "192.0.2.1:80", subscriber6: "[2001:db8:9::1]:80"} {
			c.AddDownload(packettest.Download{
				At: time.Duration(second) * time.Second, RTT: time.Millisecond, Segments: 1,
				Client: netip.AddrPortFrom(client, port+second), Server: netip.MustParseAddrPort(server),
			})
		}
	}
	c.Sort()
	return c.Pcap()
}

// cellsOf gives the numbers in a Parquet file, since its bytes are compressed.
func cellsOf(data []byte) (cells []byte) {
	reader := parquet.NewReader(bytes.NewReader(data))
	defer reader.Close()
	for row := make([]parquet.Row, 1); ; {
		if n, _ := reader.ReadRows(row); n == 0 {
			return cells
		}
		for _, cell := range row[0] {
			if cell.Kind() != parquet.ByteArray {
				cells = binary.BigEndian.AppendUint64(cells, cell.Uint64())
			}
		}
	}
}

// leaks runs two sites with every kind of output, and names those that have a subscriber's address.
func leaks(t *testing.T, mask string) []string {
	places := map[string]*tap{"peers": {}, "log": {}, "answers": {}, "history": {}, "events": {}, "node.db": {}, "flows": {}, "questions": {}}
	prepare := func(site dht.Site, join *running) node.Config {
		config := configOf(t, site, join)
		config.Data, config.HistoryMB, config.KeepMB, config.Network = t.TempDir(), 10, 10, places["peers"]
		config.Log = slog.New(slog.NewTextHandler(places["log"], &slog.HandlerOptions{Level: slog.LevelDebug}))
		return config
	}
	first := prepare("a", nil)
	a := start(t, first)
	if _, err := a.SetMask(t.Context(), &treelinev1.SetMaskRequest{Mask: mask}); err != nil {
		t.Fatal(err)
	}
	a.applySpecs(t, `
- {name: pairs, value: bytes, key: "client,flow", window: 2s, every: 1s}
- {name: rtts, value: rtt, key: client, edges: [5], window: 2s, every: 1s}
- {name: logins, input: record, value: n, key: who, window: 60s, every: 1s}`)
	a.applyRules(t, "who", `EVENT Login(who text);
		DERIVE Seen(s.client) PATTERN Session s WHERE s.client IN "198.51.0.0/16";
		DERIVE Logged(l.who) PATTERN Login l;`)

	// This one is new, and has traffic from its first moment.
	second := prepare("b", a)
	second.Input = open(t, downloads(2000))
	b := start(t, second)
	events := a.watchEvents(t, &treelinev1.WatchEventsRequest{Rules: "who"})
	seen := map[string]bool{}
	events.until(func(tick *treelinev1.EventTick) bool {
		who := subscriber4.String()
		login := &treelinev1.Event{Type: "Login", Fields: []*treelinev1.Field{api.NewField("who", who)}}
		_, _ = b.RecordEvents(t.Context(), &treelinev1.RecordEventsRequest{Events: []*treelinev1.Event{login}})
		_, _ = b.Record(t.Context(), &treelinev1.RecordRequest{Metric: "logins", Points: []*treelinev1.Point{{Key: who, Numbers: []float64{1}}}})
		fmt.Fprint(places["events"], tick)
		for _, e := range tick.GetEvents() {
			seen[e.GetType()] = true
		}
		return seen["Seen"] && seen["Logged"]
	})
	for _, name := range []string{"top_src", "top_dst", "top_flows", "pairs", "rtts", "logins"} {
		until(t, func() (any, bool) {
			answer, err := a.Query(t.Context(), &treelinev1.QueryRequest{Metric: name})
			fmt.Fprint(places["answers"], answer)
			return fmt.Sprint(answer, err), len(answer.GetTop()) > 0
		})
	}
	until(t, func() (any, bool) {
		past, err := b.History(t.Context(), &treelinev1.HistoryRequest{Metric: "top_dst", Zone: "b", Since: "1m"})
		fmt.Fprint(places["history"], past)
		return err, strings.Contains(past.String(), "198.51.")
	})
	until(t, func() (any, bool) {
		answer, err := a.Ask(t.Context(), &treelinev1.Question{By: "client,flow", Since: "1m"}, nil)
		fmt.Fprint(places["questions"], answer)
		return fmt.Sprint(answer, err), strings.Contains(answer.String(), "198.51.")
	})
	status, _ := b.Status(t.Context(), &treelinev1.StatusRequest{})
	fmt.Fprint(places["answers"], status)
	if b.stop() != nil || a.stop() != nil {
		t.Fatal("a node failed")
	}

	for _, data := range []string{first.Data, second.Data} {
		_ = filepath.WalkDir(data, func(path string, _ fs.DirEntry, _ error) error {
			stored, _ := os.ReadFile(path)
			switch {
			case filepath.Ext(path) == ".parquet":
				_, _ = places["flows"].Write(append(cellsOf(stored), stored...))
			case filepath.Base(path) == "node.db":
				_, _ = places["node.db"].Write(stored)
			default:
				_, _ = places["history"].Write(stored)
			}
			return nil
		})
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(places)), func(name string) bool { return !hasSubscriber(places[name].read()) })
}

func TestNoByteThatAMaskedClusterStoresOrSendsHasAWholeAddress(t *testing.T) {
	t.Parallel()
	for mask, want := range map[string][]string{
		"16,48": {},                                                              // a key of three bytes and the next byte could look like an address
		"none":  {"answers", "events", "flows", "history", "peers", "questions"}, // so the search can find one
	} {
		t.Run(mask, func(t *testing.T) {
			t.Parallel()
			if got := leaks(t, mask); !slices.Equal(got, want) {
				t.Errorf("a subscriber's address is in %q, want %q", got, want)
			}
		})
	}
}

func TestAMaskIsSetAndLiftedAtRunTime(t *testing.T) {
	t.Parallel()
	config := configOf(t, "a", nil)
	config.Data, config.HistoryMB, config.Input = t.TempDir(), 10, steady(t, 100)
	saveGroups(t, config, "192.0.2.0/25 low\n")
	a := start(t, config)
	a.applySpecs(t, `
- {name: one, value: bytes, predicate: 'src == "192.0.2.1"', window: 2s}
- {name: groups, value: bytes, key: src_group, key_file: groups, window: 2s}`)
	hashes := func() map[string]uint64 {
		all := map[string]uint64{}
		for _, m := range a.Parts().Metrics.Current().Metrics {
			all[m.Name] = m.Hash()
		}
		return all
	}
	src, before := &treelinev1.QueryRequest{Metric: "top_src"}, hashes()
	whole := a.awaitSummary(t, src, "/ 192.0.2.1=200")

	set, err := a.SetMask(t.Context(), &treelinev1.SetMaskRequest{Mask: "24"})
	if warned := strings.Join(set.GetWarnings(), "\n"); err != nil || len(set.GetWarnings()) != 2 || !strings.Contains(warned, "192.0.2.0/25 is finer") {
		t.Fatalf("got %v, %v", set, err)
	}
	for name, hash := range hashes() {
		if changes := slices.Contains([]string{"top_src", "top_dst", "top_flows", "floods", "groups"}, name); changes != (hash != before[name]) {
			t.Errorf("the hash of %s: want a change: %t", name, changes)
		}
	}
	a.awaitSummary(t, src, "/ 192.0.2.0/24=200")
	until(t, func() (any, bool) {
		answer, _ := a.Query(t.Context(), &treelinev1.QueryRequest{Metric: "top_flows"})
		return answer, regexp.MustCompile(`udp 192.0.2.0/24:\d+ > 198.51.100.0/24:53=`).MatchString(summaryOf(answer))
	})
	a.await(t, "one", "/", 1, "a")
	a.await(t, "groups", "/", 1, "a")
	past, err := a.History(t.Context(), &treelinev1.HistoryRequest{Metric: "top_src", At: whole.GetTime().AsTime().Format(time.RFC3339)})
	if err != nil || len(past.GetPoints()[0].GetAnswer().GetTop()) > 0 {
		t.Errorf("history has %v, %v", past, err)
	}

	specs, _ := metric.Read("specs", strings.NewReader(`{name: m, value: bytes, predicate: 'not (dst_nat in "2001:db8::/64")'}`))
	_, ofSpec := a.ApplyMetrics(t.Context(), &treelinev1.ApplyRequest{Specs: specs})
	_, ofKey := a.Query(t.Context(), &treelinev1.QueryRequest{Metric: "top_src", Key: "192.0.2.1"})
	_, ofRule := a.ApplyRules(t.Context(), &treelinev1.ApplyRulesRequest{Files: []*treelinev1.RuleFile{
		{Name: "r", Source: `DERIVE Seen(s.client) PATTERN Session s WHERE s.client IN "192.0.2.0/25";`},
	}})
	_, ofQuestion := a.Ask(t.Context(), &treelinev1.Question{Where: `flow == "udp 192.0.2.1:9 > 198.51.100.1:53"`, Since: "1m"}, nil)
	for i, err := range []error{ofSpec, ofKey, ofRule, ofQuestion} {
		if err == nil || !strings.Contains(err.Error(), "is finer than the mask /24,/48") {
			t.Errorf("probe %d: got %v", i, err)
		}
	}

	if _, err := a.SetMask(t.Context(), &treelinev1.SetMaskRequest{Mask: "none"}); err != nil || !maps.Equal(hashes(), before) {
		t.Errorf("got %v, or other hashes than before the mask", err)
	}
	a.awaitSummary(t, src, "/ 192.0.2.1=200")
}

func TestNewNodesShowNoAddressUntilTheirSeedAnswers(t *testing.T) {
	t.Parallel()
	founding := configOf(t, "a", nil)
	founding.Data = t.TempDir()
	a := start(t, founding)
	if _, err := a.SetMask(t.Context(), &treelinev1.SetMaskRequest{Mask: "16"}); err != nil || a.stop() != nil {
		t.Fatal(err)
	}

	// The second reaches the first, which knows no more than it does.
	b := start(t, configOf(t, "b", a))
	last := configOf(t, "c", b)
	last.Input = steady(t, 100)
	c := start(t, last)
	src := &treelinev1.QueryRequest{Metric: "top_src", Zone: "c"}
	c.awaitSummary(t, src, "c 0.0.0.0/0=200")
	c.await(t, "traffic", "/", 2)

	founding.Gossip, founding.Input = a.GossipAddress().String(), quiet(t)
	start(t, founding)
	c.awaitSummary(t, src, "c 192.0.0.0/16=200")
}
