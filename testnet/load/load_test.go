// Package load holds the benchmarks of a node under many queries. They run a
// cluster of "treeline node" with generated traffic, and ask one node over TLS.
package load

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/serve"
)

const (
	sites = 3
	// span is how long a load lasts. Each benchmark runs it once.
	span = 10 * time.Second
)

var (
	traffic = &treelinev1.QueryRequest{Metric: "traffic"}
	topTen  = &treelinev1.QueryRequest{Metric: "top_dst", Limit: 10}
)

// BenchmarkServe asks a node 10,000 times a second while 1,000 watch it.
func BenchmarkServe(b *testing.B) {
	node := up(b)
	ctx, cancel := context.WithTimeout(b.Context(), span)
	defer cancel()
	var watchers audience
	for range 10 {
		client := node.dial(b)
		for range 50 {
			watchers.watch(ctx, b, client, traffic)
			watchers.watch(ctx, b, client, topTen)
		}
	}
	began := time.Now()
	delays := ask(ctx, b, node.dial(b), 10_000, traffic, topTen)
	b.ReportMetric(float64(len(delays))/time.Since(began).Seconds(), "queries/s")
	report(b, delays, &watchers)
}

// BenchmarkOverload finds how many bulk calls a node's workers serve, offers ten
// times that, and meanwhile asks critical queries and watches.
func BenchmarkOverload(b *testing.B) {
	tree := &treelinev1.TreeRequest{Metric: "top_dst"}
	for _, call := range []struct {
		name, method string
		request      proto.Message
		flags        []string
	}{
		{"Query", treelinev1.Treeline_Query_FullMethodName, &treelinev1.QueryRequest{Metric: "top_dst", Class: "bulk"}, nil},
		{"Tree", treelinev1.Treeline_Tree_FullMethodName, tree, nil},
		// A client on the node's own cores can outrun it ten times only if it has few workers.
		{"FewWorkers", treelinev1.Treeline_Tree_FullMethodName, tree, []string{"--workers", "3"}},
	} {
		b.Run(call.name, func(b *testing.B) {
			node := up(b, call.flags...)
			// These calls keep the workers busy, and fit in the queue.
			const trial = 3 * time.Second
			ctx, cancel := context.WithTimeout(b.Context(), trial)
			defer cancel()
			bulk := &flood{method: call.method, request: call.request, connections: 1, underway: 256}
			if err := bulk.run(ctx, node, math.MaxInt32); err != nil {
				b.Fatal(err)
			}
			capacity := float64(bulk.answered.Load()) / trial.Seconds()

			ctx, cancel = context.WithTimeout(b.Context(), span)
			defer cancel()
			bulk = &flood{method: call.method, request: call.request, connections: 2, underway: serve.MaxCalls}
			flooded := make(chan error)
			go func() { flooded <- bulk.run(ctx, node, 10*capacity) }()
			var watchers audience
			client := node.dial(b)
			watchers.watch(ctx, b, client, traffic)
			watchers.watch(ctx, b, client, topTen)
			delays := ask(ctx, b, client, 200, traffic)
			if err := <-flooded; err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(capacity, "capacity/s")
			b.ReportMetric(float64(bulk.sent.Load())/span.Seconds(), "bulk-sent/s")
			b.ReportMetric(float64(bulk.answered.Load())/span.Seconds(), "bulk-answered/s")
			b.ReportMetric(float64(bulk.refused.Load())/span.Seconds(), "bulk-refused/s")
			report(b, delays, &watchers)
		})
	}
}

// ask queries on a fixed schedule until ctx is done, however slow the answers. It
// gives the delays of those answered, each from the moment when it was due.
func ask(ctx context.Context, b *testing.B, client *api.Client, rate int, requests ...*treelinev1.QueryRequest) (delays []time.Duration) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	var failures []error
	began := time.Now()
	for i := 0; ctx.Err() == nil; i++ {
		due := began.Add(time.Duration(i) * time.Second / time.Duration(rate))
		time.Sleep(time.Until(due))
		calls.Go(func() {
			_, err := client.Query(b.Context(), requests[i%len(requests)])
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures = append(failures, err)
			} else {
				delays = append(delays, time.Since(due))
			}
		})
	}
	calls.Wait()
	if len(failures) > 0 {
		b.Fatalf("%d queries failed, the first with: %v", len(failures), failures[0])
	}
	return delays
}

// An audience counts the ticks that its watchers get whole, and those that they
// miss or get with a site left out.
type audience struct {
	watchers    sync.WaitGroup
	whole, lost atomic.Int64
}

// watch follows a metric that ticks each second, up to the tick after ctx's deadline.
func (a *audience) watch(ctx context.Context, b *testing.B, client *api.Client, request *treelinev1.QueryRequest) {
	end, _ := ctx.Deadline()
	next := time.Now().Unix()
	a.watchers.Go(func() {
		ctx, cancel := context.WithDeadline(b.Context(), end.Add(span))
		defer cancel()
		for answer, err := range client.Watch(ctx, request) {
			if err != nil {
				b.Error(err)
				return
			}
			tick := answer.GetTime().GetSeconds()
			if tick >= next && answer.GetCoverage().GetSites() == sites {
				a.whole.Add(1)
				a.lost.Add(tick - next)
				if next = tick + 1; tick > end.Unix() {
					return
				}
			}
		}
	})
}

func report(b *testing.B, delays []time.Duration, a *audience) {
	a.watchers.Wait()
	slices.Sort(delays)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(delays[len(delays)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(delays[len(delays)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(float64(a.whole.Load()), "ticks-whole")
	b.ReportMetric(float64(a.lost.Load()), "ticks-lost")
}
