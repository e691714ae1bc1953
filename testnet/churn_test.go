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
// go. Two nodes are never killed, and it measures those after each recovery.
func BenchmarkChurn(b *testing.B) {
	r, random := rehearse(b, "traffic", "top_dst"), rand.New(rand.NewPCG(1, 1))
	survivors := dht.NewSet(root(), without(root())[0])
	samples, faults := map[dht.Site]*[periods][]testnet.Usage{}, 0
	for _, site := range survivors {
		samples[site] = new([periods][]testnet.Usage)
	}
	for began := time.Now(); time.Since(began) < *churnFor; faults++ {
		period := time.Since(began) * periods / *churnFor
		visit, leave := context.WithCancel(r.ctx)
		for range 20 {
			topic := &treelinev1.QueryRequest{
				Metric: pick(random, []string{"traffic", "top_dst", "top_src"}),
				Zone:   pick(random, []string{"/", "east", "west"}),
			}
			r.watch(visit, pick(random, survivors), topic)
		}
		r.churn(random, pick(random, sites.Minus(survivors)))
		leave()
		r.awaitWhole()
		for _, site := range survivors {
			usage, err := r.Usage(r.ctx, site)
			r.must(err)
			samples[site][period] = append(samples[site][period], usage)
		}
	}

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(faults), "faults")
	r.mu.Lock()
	defer r.mu.Unlock()
	b.ReportMetric(float64(r.auditor[root()].answers), "answers")
	for _, site := range survivors {
		heaps, goroutines := "", ""
		for _, usages := range samples[site] {
			heaps += median(usages, "%7.2f", func(u testnet.Usage) float64 { return float64(u.Heap) / 1e6 })
			goroutines += median(usages, "%7.0f", func(u testnet.Usage) float64 { return float64(u.Goroutines) })
		}
		b.Logf("%s, median in each %v:\nheap, MB  %s\ngoroutines%s", site, *churnFor/periods, heaps, goroutines)
	}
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

func median(usages []testnet.Usage, format string, of func(testnet.Usage) float64) string {
	if len(usages) == 0 {
		return "      -"
	}
	values := make([]float64, len(usages))
	for i, u := range usages {
		values[i] = of(u)
	}
	slices.Sort(values)
	return fmt.Sprintf(format, values[len(values)/2])
}
