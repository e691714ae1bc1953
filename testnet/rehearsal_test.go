package testnet_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/traffic"
)

const window = 3 * time.Second

var sites = dht.NewSet("east/a", "east/b", "east/c", "west/d", "west/e", "west/f")

// A rehearsal is a testnet of real processes, with watchers on every node. Each
// answer that they get is held to the generators' totals.
type rehearsal struct {
	testing.TB
	*testnet.Cluster
	ctx      context.Context
	topics   []*treelinev1.QueryRequest
	watchers sync.WaitGroup

	mu sync.Mutex
	auditor
	latest  map[post]sighting
	changed chan struct{} // closed when latest changes
}

// A post is a node, and what is watched there.
type post struct {
	site         dht.Site
	metric, zone string
}

type sighting struct {
	*treelinev1.Answer
	arrived time.Time
}

// rehearse returns once answers are whole. The metrics are watched at the root,
// and traffic in each zone too.
func rehearse(tb testing.TB, metrics ...string) *rehearsal {
	ctx, stop := context.WithCancel(context.Background())
	r := &rehearsal{TB: tb, ctx: ctx, auditor: auditor{}, latest: map[post]sighting{}, changed: make(chan struct{})}
	r.topics = []*treelinev1.QueryRequest{{Metric: "traffic", Zone: "east"}, {Metric: "traffic", Zone: "west"}}
	for _, metric := range metrics {
		r.topics = append(r.topics, &treelinev1.QueryRequest{Metric: metric, Zone: "/"})
	}
	config := testnet.Config{Window: window, Start: time.Now().Truncate(time.Second)}
	for i, site := range sites {
		// Sites differ in size, so that one cannot pass for another.
		generator := traffic.New(traffic.Config{
			Seed: 1, Site: i, Start: config.Start, History: 5 * time.Minute, Settings: traffic.Steady(traffic.Calm(float64(8 + 3*i))),
		})
		r.auditor[site] = &source{generator: generator, starts: []time.Time{config.Start}}
		config.Sites = append(config.Sites, testnet.Site{Name: site, Feed: generator.Feed})
	}
	var err error
	if r.Cluster, err = testnet.Up(tb.Context(), config); err != nil {
		stop()
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		stop()
		r.watchers.Wait()
		r.Close()
	})
	r.watchers.Go(func() {
		if err := r.Wait(ctx); err != nil {
			tb.Error(err)
			stop()
		}
	})
	for _, site := range sites {
		r.watch(ctx, site, r.topics...)
	}
	r.awaitWhole()
	return r
}

func (r *rehearsal) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rehearsal) node(site dht.Site) testnet.Node { return r.Nodes()[slices.Index(sites, site)] }

// watch follows topics at a node, until that or ctx ends.
func (r *rehearsal) watch(ctx context.Context, site dht.Site, topics ...*treelinev1.QueryRequest) {
	address := r.node(site).Listen
	for _, topic := range topics {
		client, err := api.Dial(address)
		r.must(err)
		r.watchers.Go(func() {
			defer client.Close()
			// A node that has just started may not have heard of the zone yet.
			for r.follow(ctx, client, site, topic) == codes.NotFound {
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
}

func (r *rehearsal) follow(ctx context.Context, client *api.Client, site dht.Site, topic *treelinev1.QueryRequest) codes.Code {
	for answer, err := range client.Watch(ctx, topic) {
		if err != nil {
			return status.Code(err)
		}
		r.take(post{site, topic.GetMetric(), topic.GetZone()}, sighting{answer, time.Now()})
	}
	return codes.OK
}

func (r *rehearsal) take(at post, seen sighting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.audit(seen.Answer); err != nil {
		coverage := seen.GetCoverage()
		r.Errorf("at %v, the answer of %s for %v with %v is false: %v", at, seen.GetHost(), seen.GetTime().AsTime(), coverage, err)
	}
	close(r.changed)
	r.latest[at], r.changed = seen, make(chan struct{})
}

func (r *rehearsal) restart(at testnet.Place, site dht.Site) {
	r.mu.Lock() // no answer is judged before the auditor knows of the restart
	err := r.Restart(r.ctx, at, string(site))
	r.auditor[site].starts = append(r.auditor[site].starts, r.node(site).Since)
	r.mu.Unlock()
	r.must(err)
	r.watch(r.ctx, site, r.topics...)
}

func (r *rehearsal) skew(by time.Duration, site dht.Site) {
	r.mu.Lock()
	r.auditor[site].skewed = true
	r.mu.Unlock()
	r.must(r.Skew(r.ctx, by, string(site)))
}

// pause lets a fault last, while the watchers go on judging.
func (r *rehearsal) pause(length time.Duration) {
	select {
	case <-time.After(length):
	case <-r.ctx.Done():
		r.FailNow()
	}
}

// root is the site that hosts the root of traffic while all is well.
func root() dht.Site {
	roster, _ := dht.NewRoster(sites...)
	return dht.NewShape(roster).Rank("traffic", dht.Root)[0]
}
