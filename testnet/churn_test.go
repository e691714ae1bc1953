package testnet_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet"
)

var churnFor = flag.Duration("churn", 3*time.Minute, "how long BenchmarkChurn lasts")

// periods is how many parts of the churn are reported. In the first, the tables
// are still filling.
const periods = 6

// BenchmarkChurn makes one random fault after another, while watchers come and
// go. Two nodes are never killed, and it measures those after each recovery,
// and logs the medians of each period.
func BenchmarkChurn(b *testing.B) {
	r, random := rehearse(b, "traffic", "top_dst"), rand.New(rand.NewPCG(1, 1))
	survivors := dht.NewSet(root(), without(root())[0])
	began, faults := time.Now(), 0
	for period := range periods {
		heaps, goroutines := map[dht.Site][]float64{}, map[dht.Site][]float64{}
		for end := began.Add(*churnFor / periods * time.Duration(period+1)); len(heaps) == 0 || time.Now().Before(end); faults++ {
			leave := r.visit(random, survivors)
			r.churn(random, pick(random, sites.Minus(survivors)))
			leave()
			r.awaitWhole()
			for _, site := range survivors {
				usage, err := r.Usage(r.ctx, site)
				r.must(err)
				heaps[site] = append(heaps[site], float64(usage.Heap)/1e6)
				goroutines[site] = append(goroutines[site], float64(usage.Goroutines))
			}
		}
		line := fmt.Sprintf("to %v, %d faults", time.Since(began).Round(time.Second), faults)
		for _, site := range survivors {
			line += fmt.Sprintf("; %s %.2f MB, %.0f goroutines", site, median(heaps[site]), median(goroutines[site]))
		}
		b.Log(line)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(r.auditor[root()].answers), "answers")
}

// visit sends 20 more watchers to some nodes, until they are told to leave.
func (r *rehearsal) visit(random *rand.Rand, nodes dht.Set) (leave func()) {
	ctx, leave := context.WithCancel(r.ctx)
	for range 20 {
		r.watch(ctx, pick(random, nodes), &treelinev1.QueryRequest{
			Metric: pick(random, []string{"traffic", "top_dst", "top_src"}),
			Zone:   pick(random, []string{"/", "east", "west"}),
		})
	}
	return leave
}

// churn makes one fault, lets it last from 1 to 12 s, and ends it.
func (r *rehearsal) churn(random *rand.Rand, victim dht.Site) {
	last := func() { r.pause(time.Second + time.Duration(random.Int64N(int64(11*time.Second)))) }
	switch random.IntN(5) {
	case 0, 1:
		r.must(r.Kill(r.ctx, string(victim)))
		last()
		r.restart(pick(random, []testnet.Place{testnet.SameAddress, testnet.NewAddress}), victim)
	case 2:
		r.must(r.Freeze(r.ctx, string(victim)))
		last()
		r.must(r.Thaw(r.ctx, string(victim)))
	default:
		cut := pick(random, []testnet.Cut{testnet.BothWays, testnet.Outbound, testnet.Inbound, testnet.Dialling})
		r.must(r.Partition(r.ctx, cut, pick(random, []string{"east", "west", string(root()), string(victim)})))
		last()
		r.must(r.Heal(r.ctx))
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
