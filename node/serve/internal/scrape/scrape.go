// Package scrape serves a node's health, and the answers that a URL chooses, to
// Prometheus. A range is two series, one for each bound, and what is not known
// has none.
package scrape

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/serve/internal/gateway"
)

// longestWait is how long a scrape waits for an answer, unless Prometheus is less patient.
const longestWait = 8 * time.Second

// Handler serves /metrics.
func Handler(api gateway.API) http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		all, err := gather(api, r)
		if err != nil {
			gateway.Fail(w, err)
			return
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(all)
		promhttp.HandlerFor(prometheus.Gatherers{process, registry}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

func gather(api gateway.API, r *http.Request) (*samples, error) {
	ctx, cancel := context.WithTimeout(r.Context(), patience(r))
	defer cancel()
	node, err := call[treelinev1.StatusResponse](ctx, api, treelinev1.Treeline_Status_FullMethodName,
		&treelinev1.StatusRequest{})
	if err != nil {
		return nil, err
	}
	requests, err := choose(r, node)
	if err != nil {
		return nil, err
	}
	answers, failures := make([]*treelinev1.Answer, len(requests)), make([]error, len(requests))
	var queries sync.WaitGroup
	for i, request := range requests {
		queries.Go(func() {
			answers[i], failures[i] = call[treelinev1.Answer](ctx, api, treelinev1.Treeline_Query_FullMethodName, request)
		})
	}
	// What is not known has no series.
	alerts, _ := call[treelinev1.ListAlertsResponse](ctx, api, treelinev1.Alerts_List_FullMethodName,
		&treelinev1.ListAlertsRequest{})
	rules, _ := call[treelinev1.ListRulesResponse](ctx, api, treelinev1.Rules_List_FullMethodName,
		&treelinev1.ListRulesRequest{})
	queries.Wait()

	all := &samples{}
	all.addHealth(node)
	all.addAlerts(alerts, node.GetSite())
	all.addRules(rules)
	for i, request := range requests {
		// Only the asker's own mistakes fail the scrape: a zone that has gone must not hide the node's health.
		switch status.Code(failures[i]) {
		case codes.InvalidArgument, codes.PermissionDenied, codes.Unauthenticated:
			return nil, failures[i]
		default:
			all.addAnswer(request, answers[i])
		}
	}
	return all, nil
}

// call returns nil with an error.
func call[Out any](ctx context.Context, api gateway.API, method string, request proto.Message) (*Out, error) {
	response, err := api.Find(method).Unary(ctx, request)
	if err != nil {
		return nil, err
	}
	return any(response).(*Out), nil
}

// patience leaves a fifth of Prometheus's timeout for sending what there is.
func patience(r *http.Request) time.Duration {
	seconds, err := strconv.ParseFloat(r.Header.Get("X-Prometheus-Scrape-Timeout-Seconds"), 64)
	if err != nil || !(seconds > 0) {
		return longestWait
	}
	return time.Duration(min(0.8*seconds, longestWait.Seconds()) * float64(time.Second))
}

// samples are those of one scrape, as a collector.
type samples []prometheus.Metric

func (*samples) Describe(chan<- *prometheus.Desc) {}

func (s *samples) Collect(out chan<- prometheus.Metric) {
	for _, sample := range *s {
		out <- sample
	}
}

type labels = prometheus.Labels

func (s *samples) gauge(name, help string, value float64, with labels) {
	s.add(prometheus.GaugeValue, name, help, value, with)
}

func (s *samples) counter(name, help string, value uint64, with labels) {
	s.add(prometheus.CounterValue, name+"_total", help, float64(value), with)
}

func (s *samples) add(kind prometheus.ValueType, name, help string, value float64, with labels) {
	description := prometheus.NewDesc("treeline_"+name, help, nil, with)
	sample, err := prometheus.NewConstMetric(description, kind, value)
	if err != nil {
		sample = prometheus.NewInvalidMetric(description, err)
	}
	*s = append(*s, sample)
}

func oneIf(truth bool) float64 {
	if truth {
		return 1
	}
	return 0
}
