package scrape_test

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/serve/internal/gateway"
	"github.com/treeline-net/treeline/node/serve/internal/gateway/gatewaytest"
	"github.com/treeline-net/treeline/node/serve/internal/scrape"
)

// canned is a node with the given input, and metrics that are not built in.
type canned struct{ input *treelinev1.Input }

func (c canned) Status(context.Context, *treelinev1.StatusRequest) (*treelinev1.StatusResponse, error) {
	return &treelinev1.StatusResponse{
		Site: "jp/a", Metrics: []string{"dns", "empty"}, Input: c.input, ClockOffsetS: new(0.1), Queues: []*treelinev1.Queue{{Class: "bulk"}},
		Congestion: &treelinev1.Congestion{State: "warning", Signs: []*treelinev1.Sign{
			{Name: "rtt", Value: new(80.0), Baseline: new(20.0), Raised: true}, {Name: "retransmits"},
		}},
	}, nil
}

func (canned) Query(ctx context.Context, request *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	switch request.GetMetric() {
	case "dns":
		return &treelinev1.Answer{
			Coverage: &treelinev1.Coverage{Sites: 2, Expected: 3, Dormant: 4, LagS: 30, Contexts: []*treelinev1.ContextSites{{Context: "flooded", Sites: 1}}},
			WindowS:  8, Confidence: new(0.999), WideBy: []string{"overlap"}, Overlapping: []string{"jp/a"},
			Keyed: true, Floor: new(uint64(request.GetLimit())),
			Values: []*treelinev1.Value{{Name: "bytes", Unit: "bytes", Total: true, Range: &treelinev1.Range{Lo: 98, Hi: 102}}, {Name: "mean"}},
			Top:    []*treelinev1.Key{{Key: "a\"} 1\nb", Lo: 40, Hi: 44}},
			Distributions: []*treelinev1.Distribution{{Key: "k", Values: []*treelinev1.Value{
				{Name: "p99", Unit: "s", Range: &treelinev1.Range{Lo: 200, Hi: math.Inf(1)}}, {Name: "mean"},
			}}},
		}, nil
	case "empty":
		return &treelinev1.Answer{Coverage: &treelinev1.Coverage{Expected: 3}, Keyed: true}, nil
	case "stuck":
		<-ctx.Done()
	case "urgent":
		return nil, status.Error(codes.PermissionDenied, "claim less")
	}
	return nil, status.Error(codes.NotFound, "unknown metric")
}

func (canned) Alerts(context.Context, *treelinev1.ListAlertsRequest) (*treelinev1.ListAlertsResponse, error) {
	return &treelinev1.ListAlertsResponse{Sender: new("jp/b"), Alerts: []*treelinev1.Alert{
		{Rule: &treelinev1.AlertRule{Name: "jam", On: "congestion"}, Firing: []*treelinev1.Firing{{}, {}}, Unsent: 1},
		{Rule: &treelinev1.AlertRule{Name: "later"}, Problem: new("upgrade")},
	}}, nil
}

func (canned) Rules(context.Context, *treelinev1.ListRulesRequest) (*treelinev1.ListRulesResponse, error) {
	return &treelinev1.ListRulesResponse{Files: []*treelinev1.InstalledRules{
		{File: &treelinev1.RuleFile{Name: "edge"}, Contexts: []string{"flooded"}, Counters: &treelinev1.RuleCounters{Events: 9, Derived: 5, CutShort: 2, Held: 7}},
		{File: &treelinev1.RuleFile{Name: "later"}, Problem: new("upgrade")},
	}}, nil
}

func (c canned) api() gateway.API {
	return gateway.API{
		gatewaytest.Unary(treelinev1.Treeline_Status_FullMethodName, "", c.Status),
		gatewaytest.Unary(treelinev1.Treeline_Query_FullMethodName, "", c.Query),
		gatewaytest.Unary(treelinev1.Alerts_List_FullMethodName, "", c.Alerts),
		gatewaytest.Unary(treelinev1.Rules_List_FullMethodName, "", c.Rules),
	}
}

func get(node canned, query string) (int, string) {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/metrics?"+query, nil)
	r.Header.Set("X-Prometheus-Scrape-Timeout-Seconds", "0.05")
	scrape.Handler(node.api()).ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func TestSeries(t *testing.T) {
	// A line that begins with ! must be absent.
	for query, lines := range map[string][]string{
		"": {
			`treeline_answer_value{bound="lo",metric="dns",value="bytes",zone="jp/a"} 98`,
			`treeline_answer_value{bound="hi",metric="dns",value="bytes",zone="jp/a"} 102`,
			`treeline_answer_key{bound="hi",key="a\"} 1\nb",metric="dns",zone="jp/a"} 44`,
			`key_value{bound="lo",key="k",metric="dns",value="p99",zone="jp/a"} 200`, `key_value{bound="hi",key="k",metric="dns",value="p99",zone="jp/a"} +Inf`,
			`treeline_answer_unit_info{metric="dns",unit="bytes",value="bytes",zone="jp/a"} 1`,
			`treeline_answer_unit_info{metric="dns",unit="s",value="p99",zone="jp/a"} 1`,
			`treeline_answer_floor{metric="dns",zone="jp/a"} 10`,
			`treeline_answer_rate{bound="hi",metric="dns",unit="bit/s",value="bytes",zone="jp/a"} 102`,
			`treeline_answer_certain{metric="dns",zone="jp/a"} 0`, `treeline_answer_confidence{metric="dns",zone="jp/a"} 0.999`,
			`wide_by{cause="overlap",metric="dns",zone="jp/a"} 1`, `wide_by{cause="loss",metric="dns",zone="jp/a"} 0`,
			`overlapping_info{metric="dns",site="jp/a",zone="jp/a"} 1`, `lag_seconds{metric="dns",zone="jp/a"} 30`, `!confidence{metric="empty"`,
			`treeline_answer_covered_sites{metric="dns",zone="jp/a"} 2`,
			`treeline_answer_expected_sites{metric="dns",zone="jp/a"} 3`,
			`treeline_answer_covered_sites{metric="empty",zone="jp/a"} 0`,
			`treeline_congestion_state{state="warning"} 1`, `treeline_sign_raised{sign="rtt"} 1`,
			`treeline_alert_firing{alert="jam"} 2`, `treeline_alert_unsent_notices{alert="jam"} 1`, `treeline_alert_problem{alert="jam"} 0`,
			`treeline_alert_problem{alert="later"} 1`, `!firing{alert="later"}`, "treeline_alert_sender 0",
			`treeline_answer_dormant_sites{metric="dns",zone="jp/a"} 4`, `treeline_answer_context_sites{context="flooded",metric="dns",zone="jp/a"} 1`,
			`treeline_rules_input_events_total{rules="edge"} 9`, `treeline_rules_derived_events_total{rules="edge"} 5`,
			`treeline_rules_losses_total{loss="cut_short",rules="edge"} 2`, `treeline_rules_held_events{rules="edge"} 7`,
			`treeline_rules_context{context="flooded",rules="edge"} 1`, `treeline_rules_problem{rules="later"} 1`, `!total{rules="later"}`,
			`!value="mean"`, `!sign="retransmits"`, `!floor{metric="empty"`, `!dropped_packets{metric="empty"`, "!treeline_node_tick", "!treeline_input",
		},
		"metric=DNS&metric=dns&zone=&zone=/&zone=JP/&keys=3": {`floor{metric="dns",zone="/"} 3`, `floor{metric="dns",zone="jp"} 3`, `!"empty"`},
		"metric=gone&metric=stuck&metric=%ff":                {`up{metric="gone",zone="jp/a"} 0`, `up{metric="stuck",zone="jp/a"} 0`, "!covered_sites"},
		"metric=":                                            {`treeline_node_info{site="jp/a"} 1`, "!treeline_answer"},
	} {
		code, text := get(canned{}, query)
		for _, line := range lines {
			if line, absent := strings.CutPrefix(line, "!"); code != http.StatusOK || strings.Contains(text, line) == absent {
				t.Fatalf("?%s: want %s to be absent: %v; got %d\n%s", query, line, absent, code, text)
			}
		}
	}
}

func TestMistakesFailTheScrape(t *testing.T) {
	tooMany := ""
	for i := range scrape.MaxAnswers/2 + 1 {
		tooMany += fmt.Sprint("&zone=z", i)
	}
	for query, want := range map[string]string{
		"keys=0": "400 bad keys", "keys=101": "400 bad keys", "zones=jp": "400 unknown parameter", "zone=a%20b": "400 bad zone",
		tooMany: "400 2 metrics in 257 zones", "metric=urgent": "403 claim less",
	} {
		if code, text := get(canned{}, query); !strings.HasPrefix(fmt.Sprint(code, " ", text), want) {
			t.Errorf("got %d %.200s, want %s", code, text, want)
		}
	}
}

func TestPromtoolFindsNoFault(t *testing.T) {
	promtool, err := exec.LookPath("promtool")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("promtool is not installed")
	}
	for want, input := range map[string]*treelinev1.Input{
		"treeline_interface_up":        {Source: new("eth0"), Interfaces: []*treelinev1.Interface{{Name: "eth0"}}},
		"treeline_export_faults_total": {Source: new(":2055"), Exports: &treelinev1.Exports{}},
	} {
		_, text := get(canned{input}, "")
		check := exec.CommandContext(t.Context(), promtool, "check", "metrics")
		check.Stdin = strings.NewReader(text)
		if faults, err := check.CombinedOutput(); err != nil || !strings.Contains(text, want) {
			t.Errorf("%v: %s, in\n%s", err, faults, text)
		}
	}
}
