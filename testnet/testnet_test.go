package testnet_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/traffic"
)

// TestMain makes the test binary serve as a testnet's processes too.
func TestMain(m *testing.M) {
	if !slices.Equal(os.Args[1:], testnet.SiteCommand) {
		m.Run()
	} else if err := testnet.RunSite(context.Background(), os.Stdin, os.Stdout); err != nil {
		os.Exit(1)
	}
}

func folderOf(t *testing.T, files map[string][]byte) string {
	folder := t.TempDir()
	for name, data := range files {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func replay(t *testing.T, folder string, align bool) (answers []*aggregate.Answer, warnings []string, err error) {
	captures, err := testnet.FindCaptures(folder)
	if err != nil {
		return nil, nil, err
	}
	err = testnet.Replay(t.Context(), testnet.ReplayConfig{
		Captures: captures, Window: 10 * time.Second, Align: align,
		Answers: func(more []*aggregate.Answer) error { answers = append(answers, more...); return nil },
		Warn:    func(text string) { warnings = append(warnings, text) },
	})
	return answers, warnings, err
}

func TestReplayHoldsThePromiseAndRepeatsItself(t *testing.T) {
	t.Parallel()
	start := time.Unix(1_343_903_400, 0)
	end := start.Add(25 * time.Second)
	generators, files := map[dht.Site]*traffic.Generator{}, map[string][]byte{}
	for i, site := range []dht.Site{"jp/chubu/a", "jp/chubu/b", "jp/c", "us/d"} {
		generators[site] = traffic.New(traffic.Config{
			Seed: 1, Site: i, Start: start, History: time.Minute, Settings: traffic.Steady(traffic.Calm(float64(10 + 40*i))),
		})
		var file bytes.Buffer
		if err := generators[site].WriteUntil(&file, end); err != nil {
			t.Fatal(err)
		}
		files[string(site)+".pcap"] = file.Bytes()
	}
	folder := folderOf(t, files)
	answers, _, err := replay(t, folder, false)
	if err != nil {
		t.Fatal(err)
	}
	judged := 0
	for _, a := range answers {
		if a.Tick.Time().After(end) || strings.HasPrefix(a.Metric, "congested_") {
			continue
		}
		var covered []*traffic.Generator
		for _, site := range a.Coverage {
			covered = append(covered, generators[site])
		}
		exact, err := traffic.Sum(a.Tick.Time().Add(-a.Window), a.Tick.Time(), covered...)
		if err != nil || a.Sites != a.Expected {
			t.Fatalf("%+v: %v", a, err)
		}
		judge(t, a, exact)
		judged++
	}
	if want := 4 * (3*25 + 7*5); judged != want {
		t.Errorf("%d answers, want %d: one for each zone, metric and tick", judged, want)
	}
	if last := answers[len(answers)-1]; last.Metric != "traffic" || last.Values[0].Hi != 0 {
		t.Errorf("the replay ends before the windows drain: %+v", last)
	}
	if again, _, _ := replay(t, folder, false); !reflect.DeepEqual(again, answers) {
		t.Error("a second replay gave other answers")
	}
}

func judge(t *testing.T, a *aggregate.Answer, exact *traffic.Totals) {
	counts := map[string]uint64{
		"bytes": exact.Bytes, "packets": exact.Packets, "sessions": exact.Sessions, "samples": uint64(len(exact.RTTs)),
		"sent": exact.Sent, "resent": exact.Resent, "ended": exact.Ended, "unanswered": exact.Unanswered,
	}
	for _, v := range a.Values {
		if count, known := counts[v.Name]; known && (float64(count) < v.Lo || v.Hi < float64(count)) {
			t.Errorf("%v at %d: %v misses %d", a.Topic, a.Tick, v, count)
		}
	}
	for address, amount := range map[string]map[netip.Addr]uint64{"top_dst": exact.ByDestination, "top_src": exact.BySource}[a.Metric] {
		lo, hi := uint64(0), a.Floor
		if i := slices.IndexFunc(a.Top, func(k aggregate.KeyRange) bool { return k.Key == address.String() }); i >= 0 {
			lo, hi = a.Top[i].Lo, a.Top[i].Hi
		}
		if amount < lo || hi < amount {
			t.Errorf("%v at %d: %s has %d, outside %d to %d", a.Topic, a.Tick, address, amount, lo, hi)
		}
	}
}

func packetsAt(times ...time.Duration) []byte {
	var c packettest.Capture
	for _, at := range times {
		c.UDP(at, 40)
	}
	return c.Pcap()
}

func TestReplaySkipsSilenceAndLosesNothing(t *testing.T) {
	t.Parallel()
	const year = 365 * 24 * time.Hour
	cut := packetsAt(2*year, 2*year+time.Second)
	folder := folderOf(t, map[string][]byte{
		"A.PCAP": packetsAt(0, year), "z/b.pcapng": cut[:len(cut)-1], "z/silent.pcap": packetsAt(), "notes.txt": nil, "._A.PCAP": nil,
	})
	for align, most := range map[bool]float64{false: 1, true: 2} {
		answers, warnings, err := replay(t, folder, align)
		if err != nil || len(warnings) != 1 || len(answers) > 5000 {
			t.Fatalf("%d answers, warnings %q, %v", len(answers), warnings, err)
		}
		var packets, peak float64
		for _, a := range answers {
			if a.Metric == "traffic" && a.Zone == dht.Root && a.Tick%10 == 0 { // these windows tile the time line
				packets, peak = packets+a.Values[1].Hi, max(peak, a.Values[1].Hi) // aligned, the sites seem to share a flow
			}
		}
		if packets != 3 || peak != most {
			t.Errorf("aligned %t: %v packets, %v at once", align, packets, peak)
		}
	}
}

func TestBadFolders(t *testing.T) {
	t.Parallel()
	good := packetsAt(0)
	for want, files := range map[string]map[string][]byte{
		"holds no .pcap":        {"a.txt": good},
		"are both site a":       {"a.pcap": good, "a.pcap.gz": good},
		"bad site name":         {"a b.pcap": good},
		"both a site and":       {"a.pcap": good, "a/b.pcap": good},
		"site b: ":              {"a.pcap": good, "b.pcap": []byte("this is no capture at all")},
		"site damaged-midway: ": {"a.pcap": good, "damaged-midway.pcap": append(packetsAt(0, time.Minute), strings.Repeat("\xff", 64)...)},
	} {
		if _, _, err := replay(t, folderOf(t, files), false); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDeathOfANodeEndsTheTestnet(t *testing.T) {
	t.Parallel()
	config := testnet.Config{Window: time.Minute, Start: time.Now().Truncate(time.Second)}
	for i, name := range []dht.Site{"a", "b"} {
		generator := traffic.New(traffic.Config{Site: i, Start: config.Start, Settings: traffic.Steady(traffic.Calm(50))})
		config.Sites = append(config.Sites, testnet.Site{Name: name, Feed: generator.Feed})
	}
	cluster, err := testnet.Up(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	victim, _ := os.FindProcess(cluster.Nodes()[1].PID)
	survivor, _ := os.FindProcess(cluster.Nodes()[0].PID)
	if err := victim.Kill(); err != nil {
		t.Fatal(err)
	}
	if err := cluster.Wait(t.Context()); !strings.Contains(fmt.Sprint(err), "site b has ended") {
		t.Errorf("got %v", err)
	}
	cluster.Close()
	if err := survivor.Kill(); !errors.Is(err, os.ErrProcessDone) {
		t.Errorf("the other process is still there: %v", err)
	}
}
