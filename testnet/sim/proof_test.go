package sim

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/testnet/sim/oracle"
)

var (
	seeds     = flag.Uint64("seeds", 4, "how many mixes TestRangesHoldTheTraffic runs")
	firstSeed = flag.Uint64("first-seed", 1, "the first of them")
)

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// mix writes a small scenario. Each kind of trouble is in about half of all mixes, so
// that it is met both alone and with the others.
func mix(seed uint64) string {
	rng := rand.New(rand.NewPCG(seed, 100))
	half := func() bool { return rng.IntN(2) == 0 }
	sites := []string{"a/s1", "a/s2", "b/s3", "b/s4", "b/s5"}[:4+rng.IntN(2)]
	sampling, loss, timeouts, overlap := half(), half(), half(), half()
	lossy := func(field string) string {
		if !loss || half() {
			return ""
		}
		return fmt.Sprintf(", %s: %s", field, oneOf(rng, "0.1%", "2%", "20%"))
	}

	var feeds, paths, faults []string
	for _, site := range sites {
		switch {
		case timeouts && half():
			rate := 1
			if sampling {
				rate = oneOf(rng, 1, 4, 100)
			}
			feeds = append(feeds, fmt.Sprintf("{sites: %s, by: %s, sampling: %d, active_timeout: %ds, inactive_timeout: %ds%s}",
				site, oneOf(rng, "ipfix", "netflow9"), rate, oneOf(rng, 1, 2, 5, 12), oneOf(rng, 1, 3), lossy("loss")))
		case sampling && half():
			feeds = append(feeds, fmt.Sprintf("{sites: %s, by: sflow, sampling: %d%s%s}",
				site, oneOf(rng, 2, 10, 100, 1000), lossy("drops"), lossy("loss")))
		default:
			feeds = append(feeds, fmt.Sprintf("{sites: %s%s}", site, lossy("drops")))
		}
		if overlap && half() {
			through := []string{oneOf(rng, sites...), oneOf(rng, sites...)}[:1+rng.IntN(2)]
			paths = append(paths, fmt.Sprintf("{from: %s, through: [%s], share: %s}",
				site, strings.Join(through, ", "), oneOf(rng, "1%", "10%", "50%", "100%")))
		}
	}
	for range rng.IntN(4) {
		fault := oneOf(rng,
			"do: crash, sites: 1%, roots: true, for: 6s", "do: crash, sites: 1%, for: 3s", "do: restart, sites: 1%",
			"do: partition, sites: any zone, for: 8s", "do: link, sites: any zone, link: 3g, for: 10s",
			"do: skew, sites: 1%, up_to: 1s, for: 10s")
		faults = append(faults, fmt.Sprintf("{at: %dms, %s}", 5000+rng.IntN(35000), fault))
	}
	return fmt.Sprintf(`
duration: 50s
window: %ds
names: [%s]
membership_lag: 3s
flows: {rate: %d, site_skew: %d, keys: %d, zipf: 1.1, local: 30%%, pareto: 1.2, smallest: %d kB, largest: 2 MB,
  speed: %d kB/s, steady: %d}
feeds: [%s]
paths: [%s]
faults: [%s]
policies: [treeline]
`, oneOf(rng, 5, 10, 20), strings.Join(sites, ", "),
		oneOf(rng, 1, 5, 20), rng.IntN(2), oneOf(rng, 5, 50, 1000), oneOf(rng, 5, 30), oneOf(rng, 30, 200), rng.IntN(3),
		strings.Join(feeds, ",\n  "), strings.Join(paths, ",\n  "), strings.Join(faults, ",\n  "))
}

func (r *Ranges) add(other Ranges) {
	r.Count += other.Count
	r.Misses += other.Misses
	for limit, misses := range other.Unnoticed {
		if r.Unnoticed == nil {
			r.Unnoticed = map[oracle.Limit]int{}
		}
		r.Unnoticed[limit] += misses
	}
	r.Width.Site.add(other.Width.Site)
	r.Width.Root.add(other.Width.Root)
	r.Width.Key.add(other.Width.Key)
}

func (m *Mean) add(other Mean) {
	m.sum += other.sum
	m.count += other.count
}

// In these mixes a site reaches another tree before any verdict on overlap has judged it, the host that
// judges restarts, or NetFlow v9 loses a datagram at a place where that fits a count of records.
func TestRareMixesHoldTheTraffic(t *testing.T) {
	for _, seed := range []uint64{256, 427, 549, 582, 692, 907} {
		r, err := Trial{Scenario: parse(t, mix(seed)), Seed: seed}.Run(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		if r.Violations > 0 {
			t.Error(r.Broken())
		}
	}
}

func TestRangesHoldTheTraffic(t *testing.T) {
	var all Claims
	var answers int
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		text := mix(seed)
		r, err := Trial{Scenario: parse(t, text), Seed: seed}.Run(t.Context(), nil)
		if err != nil {
			t.Fatalf("seed %d: %v%s", seed, err, text)
		}
		if r.Violations > 0 || r.RefusedStreams > 0 {
			t.Errorf("%d refused streams; %v%s", r.RefusedStreams, r.Broken(), text)
		}
		if e := r.Ranges.Estimated; e.Misses > 0 {
			t.Logf("seed %d: %d of %d estimated ranges miss, first: %s", seed, e.Misses, e.Count, e.FirstMiss)
		}
		answers += r.Answers
		for i, claim := range r.Ranges.All() {
			all.All()[i].add(*claim.Ranges)
		}
	}
	figures, _ := json.MarshalIndent(all, "", "  ")
	t.Logf("%d runs, %d answers: %s", *seeds, answers, figures)
	if e := all.Estimated; e.Misses*1000 > e.Count {
		t.Errorf("%d of %d estimated ranges miss", e.Misses, e.Count)
	}
}
