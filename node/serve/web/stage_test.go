package web_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/serve/internal/gateway"
	"github.com/treeline-net/treeline/node/serve/internal/gateway/gatewaytest"
	"github.com/treeline-net/treeline/node/serve/web"
)

const markup = `<img src="x"><b>&amp;`

// A stage is a cluster that does as a test says. Its site west/a is congested, unless it is calm.
type stage struct {
	*httptest.Server
	eastIsDown atomic.Bool
	isCalm     atomic.Bool
	isDoubtful atomic.Bool // its sites sample, lag and overlap
	isWarming  atomic.Bool
	isFlooded  atomic.Bool
	hasAreas   atomic.Bool // some of those of west/b are raised, and east/c is unjudged
	isServed   atomic.Bool // its traffic has a direction
	// Answers lack these sites, and the roster has those down, whatever the other says.
	uncovered, down atomic.Pointer[[]string]
	watches         atomic.Int64 // that are open
	reads           atomic.Int64 // of history
	questions       atomic.Int64 // that are under way
	rules           script
}

func newStage(t *testing.T) *stage {
	s, mux := &stage{rules: script{start: time.Now().Truncate(time.Second)}}, http.NewServeMux()
	mux.Handle("/", web.Page())
	mux.Handle("/api/", web.SameOrigin(gateway.Handler(s.api())))
	s.Server = httptest.NewServer(web.Confine(mux))
	t.Cleanup(s.end)
	return s
}

func (s *stage) api() gateway.API {
	return gateway.API{
		gatewaytest.Unary(treelinev1.Treeline_Query_FullMethodName, "query", s.Query),
		gatewaytest.Unary(treelinev1.Treeline_Sites_FullMethodName, "sites", s.Sites),
		gatewaytest.Unary(treelinev1.Treeline_Tree_FullMethodName, "tree", s.Tree),
		gatewaytest.Unary(treelinev1.Treeline_Status_FullMethodName, "status", s.Status),
		gatewaytest.Unary(treelinev1.History_Read_FullMethodName, "history", s.History),
		gatewaytest.Unary(treelinev1.Rules_List_FullMethodName, "rules/list", s.Rules),
		gatewaytest.Unary(treelinev1.Flows_List_FullMethodName, "ask/vocabulary", s.Vocabulary),
		gatewaytest.Unary(treelinev1.Flows_Show_FullMethodName, "metric/question", s.MetricQuestion),
		gatewaytest.Unary(treelinev1.Treeline_Why_FullMethodName, "why", s.Why),
		gatewaytest.Unary(treelinev1.Incidents_List_FullMethodName, "incidents", s.Incidents),
		gatewaytest.Unary(treelinev1.Flows_Explain_FullMethodName, "explain", s.Explain),
		gatewaytest.Stream(treelinev1.Flows_Ask_FullMethodName, "ask", s.Ask),
		gatewaytest.Stream(treelinev1.Treeline_Watch_FullMethodName, "watch", s.Watch),
		gatewaytest.Stream(treelinev1.Rules_Watch_FullMethodName, "rules/watch", s.WatchEvents),
	}
}

// until waits for something to become true of a stage.
func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *stage) end() {
	s.Config.Close()
	s.Close()
}

func lists(sites *atomic.Pointer[[]string], site string) bool {
	return sites.Load() != nil && slices.Contains(*sites.Load(), site)
}

func (s *stage) Sites(_ context.Context, request *treelinev1.SitesRequest) (*treelinev1.SitesResponse, error) {
	response := &treelinev1.SitesResponse{}
	for _, name := range []string{"east/c", "west/a", "west/b"} {
		site := &treelinev1.Site{Site: name, State: "live"}
		if name == "east/c" && s.eastIsDown.Load() || lists(&s.down, name) {
			site.State = "down"
		}
		if strings.HasPrefix(name, strings.Trim(request.GetZone(), "/")) {
			response.Sites = append(response.Sites, site)
		}
	}
	return response, nil
}

func (*stage) Status(_ context.Context, request *treelinev1.StatusRequest) (*treelinev1.StatusResponse, error) {
	return &treelinev1.StatusResponse{
		Metrics: []string{"top_dst", "own"}, Total: &treelinev1.Traffic{BytesSent: 4000}, GossipBytesSent: 800,
		Input: &treelinev1.Input{Source: new(markup), State: "reading", FlowsBegun: 1000},
		Congestion: &treelinev1.Congestion{State: "learning", Signs: []*treelinev1.Sign{
			{Name: "rtt", Unit: "ms", Value: new(812.0), Baseline: new(41.0), Raised: request.GetSite() == "west/a"},
			{Name: "retransmits", Unit: "ratio", Value: new(0.131), Baseline: new(0.0102), Samples: 82_000, Raised: request.GetSite() == "west/a"},
		}},
	}, nil
}

func (*stage) Query(context.Context, *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	return nil, status.Error(codes.NotFound, "unknown metric")
}

func (*stage) Tree(context.Context, *treelinev1.TreeRequest) (*treelinev1.TreeResponse, error) {
	return &treelinev1.TreeResponse{Vertices: []*treelinev1.Vertex{
		{Vertex: "west", Level: 1, Host: new("west/b"), Expected: 2, Sites: new(uint32(2)), Grant: &treelinev1.Grant{Relative: 0.016}},
	}}, nil
}

// peak is a tick between two of history's points.
func (s *stage) peak() time.Time { return s.rules.start.Add(-160 * time.Minute) }

// History has an answer for each hour of the last day, and a gap half way. For a shorter period it has none.
func (s *stage) History(_ context.Context, request *treelinev1.HistoryRequest) (*treelinev1.HistoryResponse, error) {
	s.reads.Add(1)
	response := &treelinev1.HistoryResponse{}
	at, err := time.Parse(time.RFC3339, strings.Replace(request.GetAt(), " ", "+", 1))
	if err == nil {
		response.Since = timestamppb.New(at)
	}
	for ago := 23; ago > 0; ago-- {
		tick := s.rules.start.Add(-time.Duration(ago) * time.Hour)
		if request.GetSince() != "24h" && (at.Before(tick) || at.Sub(tick) >= time.Hour) {
			continue
		}
		response.Points = append(response.Points, &treelinev1.Moment{AfterGap: ago == 12, Answer: &treelinev1.Answer{
			Time: timestamppb.New(tick), WindowS: 8, Coverage: &treelinev1.Coverage{Sites: 3, Expected: 4},
			Values: []*treelinev1.Value{{Name: "bytes", Unit: "bytes", Total: true, Range: &treelinev1.Range{Lo: 7e6, Hi: 8e6}}},
			Keyed:  request.GetMetric() == "top_dst", Floor: new(uint64(5)), Top: []*treelinev1.Key{{Key: "last night's", Lo: 6, Hi: 7}},
		}})
	}
	if len(response.Points) > 20 && request.GetMetric() == "traffic" {
		response.Points[20].Summary = &treelinev1.Summary{Highest: []*treelinev1.Extreme{{
			Name: "bytes", Time: timestamppb.New(s.peak()), Unit: "bytes",
			Range: &treelinev1.Range{Lo: 5e7, Hi: 5.1e7}, Rate: &treelinev1.Range{Lo: 5e7, Hi: 5.1e7},
		}}}
	}
	if request.GetAt() != "" && len(response.Points) == 0 {
		return nil, status.Error(codes.NotFound, "no answer was found")
	}
	return response, nil
}

func (s *stage) Watch(ctx context.Context, request *treelinev1.QueryRequest, send func(*treelinev1.Answer) error) error {
	s.watches.Add(1)
	defer s.watches.Add(-1)
	value := func(name, unit string, lo, hi float64) []*treelinev1.Value {
		return []*treelinev1.Value{{Name: name, Unit: unit, Total: unit == "bytes", Range: &treelinev1.Range{Lo: lo, Hi: hi}}}
	}
	for ticks := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-ticks {
		a := &treelinev1.Answer{
			Metric: request.GetMetric(), Time: timestamppb.New(time.Now().Truncate(time.Second)), WindowS: 8, WithinTolerance: true,
			Coverage: &treelinev1.Coverage{}, Values: value("bytes", "bytes", 989_999, 1_010_001),
		}
		roster, _ := s.Sites(ctx, &treelinev1.SitesRequest{Zone: request.GetZone()})
		for _, site := range roster.GetSites() {
			a.Coverage.Expected++
			if !lists(&s.uncovered, site.GetSite()) && (site.GetState() == "live" || lists(&s.down, site.GetSite())) {
				a.Coverage.Sites++
			} else {
				a.Coverage.Missing = append(a.Coverage.Missing, site.GetSite())
			}
		}
		a.Confidence, a.WideBy = new(1.0), []string{"budget"}
		if s.isDoubtful.Load() {
			a.Confidence, a.WideBy, a.Overlapping = new(0.999), []string{"overlap", "sampling"}, []string{"west/a", markup}
			a.Coverage.Sampled, a.Coverage.LagS = 2, 60
		}
		if s.isWarming.Load() {
			a.Coverage.Warming = 1
		}
		switch a.Metric {
		case "traffic":
			a.Values = append(a.Values, &treelinev1.Value{Name: "packets", Unit: "count", Total: true, Range: &treelinev1.Range{Lo: 9000, Hi: 9200}})
		case "congested_sites":
			a.Keyed, a.Floor, a.Top = true, new(uint64(0)), []*treelinev1.Key{{Key: "west/a", Lo: 2, Hi: 2}}
			a.Values = value("severity", "severity", 2, 2)
			if s.isCalm.Load() {
				a.Top = nil
			}
			if s.hasAreas.Load() {
				a.Coverage = &treelinev1.Coverage{Sites: 2, Expected: 2, Unjudged: 1, UnjudgedSites: []string{"east/c"}}
			}
		case "congested_areas":
			a.Keyed, a.Floor, a.Values = true, new(uint64(0)), value("severity", "severity", 5, 5)
			if s.hasAreas.Load() {
				a.Top = []*treelinev1.Key{
					{Key: "west/b 10.0.0.7", Lo: 2, Hi: 2}, {Key: "west/b " + markup, Lo: 2, Hi: 2},
					{Key: "west/b 10.0.0.9", Lo: 1, Hi: 1},
				}
			}
		case "top_dst":
			a.Keyed, a.Floor, a.Top = true, new(uint64(1001)), []*treelinev1.Key{{Key: markup, Lo: 500_000, Hi: 505_000}}
		case "direction":
			a.Keyed, a.Floor, a.Top = true, new(uint64(500)), []*treelinev1.Key{{Key: "in", Lo: 800_000, Hi: 810_000}}
			if !s.isServed.Load() {
				a.Coverage, a.Values, a.Top = &treelinev1.Coverage{Dormant: 3}, []*treelinev1.Value{{Name: "bytes"}}, nil
			}
		case "own":
			a.Values = value("retransmits", "count", 1200, 1234)
		case "fine":
			a.Coverage.Dormant, a.Coverage.Contexts = 4, []*treelinev1.ContextSites{{Context: "congested", Sites: 1}}
		case markup:
			return status.Error(codes.NotFound, "unknown metric "+markup)
		}
		if err := send(a); err != nil {
			return err
		}
	}
	return ctx.Err()
}
