package walk_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/query/walk"
	"github.com/treeline-net/treeline/node/query/walk/walktest"
)

// A rollCall has each site give its name, after some time.
type rollCall struct {
	site  dht.Site
	takes func(dht.Site) time.Duration
	busy  *atomic.Int32
}

func (rollCall) Request() *peerv1.WalkRequest        { return &peerv1.WalkRequest{} }
func (rollCall) Merge(parts [][]dht.Site) []dht.Site { return slices.Concat(parts...) }

func (r rollCall) Do(ctx context.Context, report func(float64)) ([]dht.Site, error) {
	r.busy.Add(1)
	defer r.busy.Add(-1)
	report(0.5)
	select {
	case <-time.After(r.takes(r.site)):
		return []dht.Site{r.site}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (rollCall) Encode(sites []dht.Site, into *peerv1.WalkResult) error {
	into.Scan = &peerv1.ScanResult{Overlapping: api.Strings[string](sites)}
	return nil
}

func (rollCall) Decode(from *peerv1.WalkResult) ([]dht.Site, error) {
	return api.Strings[dht.Site](from.GetScan().GetOverlapping()), nil
}

type cluster struct {
	*walktest.Network
	sites dht.Set
	task  rollCall
}

func newCluster(t *testing.T, count, zones int, takes func(dht.Site) time.Duration) *cluster {
	var sites []dht.Site
	for i := range count {
		sites = append(sites, dht.Site(fmt.Sprintf("z%d/s%d", i%zones, i)))
	}
	network, err := walktest.New(sites...)
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{network, dht.NewSet(sites...), rollCall{takes: takes, busy: new(atomic.Int32)}}
	c.Serve = func(ctx context.Context, node walk.Node, r *peerv1.WalkRequest, send func(*peerv1.WalkResponse) error) error {
		return walk.Serve(ctx, node, c.taskAt(node.Site), r, send)
	}
	return c
}

func (c *cluster) taskAt(site dht.Site) rollCall {
	task := c.task
	task.site = site
	return task
}

func (c *cluster) run(ctx context.Context, progress func(float64)) walk.Outcome[[]dht.Site] {
	return walk.Run(ctx, c.Node(c.sites[0]), c.taskAt(c.sites[0]), dht.Root, c.sites, progress)
}

func TestAFaultCostsOnlyItsOwnSite(t *testing.T) {
	for seed := range uint64(12) {
		clocktest.Run(t, func(t *testing.T) {
			rng, want := rand.New(rand.NewPCG(seed, 1)), map[dht.Site]string{}
			c := newCluster(t, 20+rng.IntN(60), 2+rng.IntN(3), func(site dht.Site) time.Duration {
				if want[site] == walk.TooSlow {
					return time.Hour
				}
				return 5 * time.Second // longer than a host may be silent
			})
			// The first two in the rank of a zone, so that both host it in turn.
			hosts := c.Shape.Rank("walk", "z1")
			c.Frozen, c.Dead = dht.Set{hosts[seed%2]}, dht.Set{hosts[1-seed%2]}
			want[hosts[0]], want[hosts[1]], want[hosts[2+rng.IntN(2)]] = walk.Silent, walk.Silent, walk.TooSlow

			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			got := c.run(ctx, nil)
			slices.Sort(got.Result)
			rest := c.sites.Minus(slices.Sorted(maps.Keys(want)))
			if !maps.Equal(got.Missing, want) || !slices.Equal(got.Result, rest) || !got.Rerouted || ctx.Err() != nil {
				t.Errorf("seed %d: got %+v (%v), want all but %v in time", seed, got, ctx.Err(), want)
			}
		})
	}
}

func TestNoNodeCallsAllSites(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		c := newCluster(t, 600, 1, func(dht.Site) time.Duration { return 0 })
		got := c.run(t.Context(), nil)
		_, called := c.Cost()
		if len(got.Result) != 600 || called > dht.MaxFanIn*(c.Shape.Height(dht.Root)-1) {
			t.Errorf("%d sites answered, and one node called %d", len(got.Result), called)
		}
	})
}

func TestProgressComesUpAndCancellingGoesDown(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		c := newCluster(t, 50, 2, func(dht.Site) time.Duration { return time.Hour })
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		began := time.Now()
		c.run(ctx, func(done float64) {
			if done == 25 && c.task.busy.Load() == 50 {
				cancel()
			}
		})
		if took := time.Since(began); took > 2*time.Second || c.task.busy.Load() > 0 {
			t.Errorf("after %v of virtual time, %d sites are at work", took, c.task.busy.Load())
		}
	})
}

func TestASiteThatAHostHasNotHeardOfIsMissing(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		c := newCluster(t, 8, 2, func(dht.Site) time.Duration { return 0 })
		news := c.Shape.Rank("walk", "z1")[1]
		behind, _ := dht.NewRoster(c.sites.Minus(dht.Set{news})...)
		serve := c.Serve
		c.Serve = func(ctx context.Context, node walk.Node, r *peerv1.WalkRequest, send func(*peerv1.WalkResponse) error) error {
			node.View.Shape = dht.NewShape(behind)
			return serve(ctx, node, r, send)
		}
		if got := c.run(t.Context(), nil); len(got.Result) != 7 || got.Missing[news] != walk.Unknown {
			t.Errorf("got %+v, want all but %s", got, news)
		}
	})
}
