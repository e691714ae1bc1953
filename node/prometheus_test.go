package node_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// startPrometheus scrapes a node twice, as the manual does, and returns Prometheus's address.
func startPrometheus(t *testing.T, n *running) string {
	program, err := exec.LookPath("prometheus")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("prometheus is not installed")
	}
	dir := t.TempDir()
	config := fmt.Sprintf(`{global: {scrape_interval: 2s}, scrape_configs: [
  {job_name: nodes, static_configs: [{targets: ["%[1]s"]}]},
  {job_name: zones, params: {zone: [/]}, static_configs: [{targets: ["%[1]s"]}]}]}`, n.HTTPAddress())
	if err := os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	server := exec.CommandContext(t.Context(), program, "--config.file=config.yml", "--storage.tsdb.path=data", "--web.listen-address="+anyPort)
	server.Dir = dir
	log, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	listening := regexp.MustCompile(`"Listening on".* address=(\S+)`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if found := listening.FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return found[1]
		}
	}
	t.Fatal("prometheus has ended")
	return ""
}

// awaitSeries waits until an expression has series, and gives their values by bound.
func awaitSeries(t *testing.T, prometheus, expression string) map[string]float64 {
	t.Helper()
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(100 * time.Millisecond) {
		var reply struct {
			Data struct {
				Result []struct {
					Metric struct{ Bound string }
					Value  [2]any
				}
			}
		}
		response := request(t, "http://"+prometheus+"/api/v1/query?query="+url.QueryEscape(expression))
		body, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode == http.StatusServiceUnavailable {
			continue // it is starting
		}
		if err := json.Unmarshal(body, &reply); err != nil || response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", expression, body)
		}
		values := map[string]float64{}
		for _, series := range reply.Data.Result {
			values[series.Metric.Bound], _ = strconv.ParseFloat(fmt.Sprint(series.Value[1]), 64)
		}
		if len(values) > 0 {
			return values
		}
	}
	t.Fatalf("%s has no series", expression)
	return nil
}

func TestPrometheusScrapesWhatTheDashboardDraws(t *testing.T) {
	t.Parallel()
	config := configOf(t, "jp/a", nil)
	config.Input = steady(t, 1000)
	n := start(t, config)
	n.await(t, "traffic", "/", 1)
	prometheus := startPrometheus(t, n)

	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	text, err := os.ReadFile("../docs/grafana.json")
	if err == nil {
		err = json.Unmarshal(text, &dashboard)
	}
	if err != nil || len(dashboard.Panels) == 0 {
		t.Fatal("the dashboard has no panels:", err)
	}
	// One datagram a second raises no sign and no state, so those panels are put to other metrics.
	variables := strings.NewReplacer("$node", n.HTTPAddress().String(), "$zone", "/", "$keyed", "top_dst", "$__rate_interval", "1m",
		`"congested_sites",bound`, `"top_src",bound`, `"congested_areas"`, `"top_src"`,
		`floor{instance="$node",zone="$zone",metric="congested_sites"}`, `floor{metric="top_src"}`, `"rtt",value="mean_ms"`, `"rtt",value="samples"`,
		`"fin_no_ack",value="ratio"`, `"fin_no_ack",value="ended"`, `"retransmits",value="ratio"`, `"retransmits",value="sent"`)
	awaitSeries(t, prometheus, "count(rate(treeline_input_packets_total[1m])) == 2")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			lines := awaitSeries(t, prometheus, "count("+variables.Replace(target.Expr)+")")[""]
			if target.LegendFormat == "{{instance}}" && lines != 1 {
				t.Errorf("%s draws %v lines for one node", panel.Title, lines)
			}
		}
	}
	const bitsASecond = 8 * 1000
	traffic := variables.Replace(dashboard.Panels[1].Targets[0].Expr)
	if got := awaitSeries(t, prometheus, traffic); len(got) != 2 || got["lo"] > bitsASecond || got["hi"] < bitsASecond || got["hi"] > 1.02*bitsASecond {
		t.Errorf("%s is %v, want bounds around %d", dashboard.Panels[1].Title, got, bitsASecond)
	}
}
