package node_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

func (r *running) applyAlerts(t *testing.T, format string, args ...any) {
	t.Helper()
	rules, err := alert.Read("test", strings.NewReader(fmt.Sprintf(format, args...)))
	if err == nil {
		_, err = r.ApplyAlerts(t.Context(), &treelinev1.ApplyAlertsRequest{Rules: rules})
	}
	if err != nil {
		t.Fatal(err)
	}
}

// startAlertmanager returns the URL of one that takes part in no cluster, and notifies nobody.
func startAlertmanager(t *testing.T) string {
	program, err := exec.LookPath("prometheus-alertmanager")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("prometheus-alertmanager is not installed")
	}
	server := exec.CommandContext(t.Context(), program,
		"--config.file=config.yml", "--storage.path=data", "--web.listen-address="+anyPort, "--cluster.listen-address=")
	server.Dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(server.Dir, "config.yml"), []byte("{route: {receiver: nobody}, receivers: [{name: nobody}]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	log, _ := server.StderrPipe() // it fails only for want of descriptors, as Start then does
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if _, address, found := strings.Cut(lines.Text(), `"Listening on" address=`); found {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return "http://" + address
		}
	}
	t.Fatal("Alertmanager has ended")
	return ""
}

func TestCongestionFiresAndResolvesInAlertmanager(t *testing.T) {
	t.Parallel()
	manager := startAlertmanager(t)
	var c packettest.Capture
	for i := range 5000 {
		at, rtt := time.Duration(i)*5*time.Millisecond, 20*time.Millisecond
		if 7*time.Second < at && at < 13*time.Second {
			rtt *= 20
		}
		c.AddDownload(packettest.Download{
			At: at, RTT: rtt, Segments: 1,
			Client: netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(i % 100)}), uint16(10_000+i)), Server: netip.MustParseAddrPort("198.51.100.1:443"),
		})
	}
	c.Sort()
	config := configOf(t, "jp/a", nil)
	config.Input = open(t, c.Pcap())
	start(t, config).applyAlerts(t, `
- {name: jam, on: congestion, zone: jp, labels: {severity: page}, alertmanager: %q}
- {name: cell, on: congestion, metric: congested_areas, alertmanager: %[1]q}
- {name: told, on: event, event: SiteCongested, resolved_by: SiteRecovered, alertmanager: %[1]q}`, manager)
	for _, want := range []string{
		`\{"annotations":\{"certain":"true","confidence":"1",[^}]*"id":"\w+",[^}]*"lag_s":"0",[^}]*"sender":"jp/a","summary":"jp/a is congested"\}.*"state":"active".*` +
			`"labels":\{"alertname":"jam","metric":"congested_sites","on":"congestion","severity":"page","site":"jp/a","zone":"jp"\}\}`,
		`\{"annotations":\{[^}]*"field_signs":"rtt","id":"\w+",[^}]*"sender":"jp/a","summary":"SiteCongested at jp/a signs=rtt"\}.*"state":"active".*` +
			`"labels":\{"alertname":"told","event":"SiteCongested","on":"event","rules":"default","site":"jp/a","zone":"/"\}\}`,
		`"summary":"192.0.2.0/24 at jp/a is congested".*"labels":\{"alertname":"cell","area":"192.0.2.0/24","metric":"congested_areas","on":"congestion","site":"jp/a"`,
		`^\[\]\n$`,
	} {
		until(t, func() (any, bool) {
			response := request(t, manager+"/api/v2/alerts")
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return string(body), regexp.MustCompile(want).Match(body)
		})
	}
}

func TestAnAlertOutlastsAFailingReceiverARestartAndItsRule(t *testing.T) {
	t.Parallel()
	var up atomic.Bool
	heard := make(chan string, 16)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			Alerts []struct{ Status, Summary string }
		}
		if !up.Load() || json.NewDecoder(r.Body).Decode(&body) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		heard <- fmt.Sprint(r.URL.Path, body.Alerts)
	}))
	defer receiver.Close()
	config := configOf(t, "a", nil)
	config.Data, config.Input = t.TempDir(), steady(t, 100)
	n := start(t, config)
	awaitList := func(pattern string) {
		t.Helper()
		until(t, func() (any, bool) {
			list, _ := n.ListAlerts(t.Context(), &treelinev1.ListAlertsRequest{})
			text, _ := json.Marshal(list)
			return string(text), regexp.MustCompile(pattern).Match(text)
		})
	}
	hear := func(pattern string) {
		t.Helper()
		until(t, func() (any, bool) { return "no notice", len(heard) > 0 })
		if got := <-heard; !regexp.MustCompile(pattern).MatchString(got) {
			t.Errorf("got %s, want %s", got, pattern)
		}
	}
	const rule = "{name: flood, on: heavy_hitter, over: 50%%, when: certainly, webhook: %q}"
	n.applyAlerts(t, rule, receiver.URL+"/first")
	awaitList(`"unsent":1,"problem":"its receiver takes no notices: it answers 503`)
	up.Store(true)
	hear(`^/first\[\{firing [\d.]+ of top_dst in / is .*%, certainly over 50% \(1 of 1 sites\)\}\]$`)
	awaitList(`sites\)"\}\]\}\]`) // nothing is unsent

	_ = n.stop()
	config.Input = steady(t, 100)
	n = start(t, config)
	n.await(t, "top_dst", "/", 1)
	n.applyAlerts(t, rule, receiver.URL+"/second")
	hear(`^/second\[\{firing `)
	if _, err := n.DeleteAlert(t.Context(), &treelinev1.DeleteAlertRequest{Name: "Flood"}); err != nil {
		t.Fatal(err)
	}
	hear(`^/second\[\{resolved its alert was deleted`)
	until(t, func() (any, bool) {
		entries := fmt.Sprint(n.Parts().Ledger.All())
		return entries, !strings.Contains(entries, receiver.URL)
	})
}
