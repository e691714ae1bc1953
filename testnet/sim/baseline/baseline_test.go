package baseline

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

const window, seconds = 4, 15

func newWork(t *testing.T, share float64, source func([]aggregate.Spec) workload.Source) *Work {
	roster, err := dht.NewRoster("x/1", "x/2", "y/3", "y/4")
	if err != nil {
		t.Fatal(err)
	}
	specs := []aggregate.Spec{{
		Name: "top", Kind: aggregate.Keyed, Window: window * time.Second, Every: time.Second, Tolerance: precision.Tolerance{Share: share},
	}}
	history := workload.NewHistory(source(specs), seconds)
	if err := history.Extend(seconds); err != nil {
		t.Fatal(err)
	}
	return &Work{roster, specs, history, window}
}

// example is the input of the worked example in Manjhi's paper, in every epoch.
type example struct{}

func (example) Close()                       {}
func (example) Name(key workload.Key) string { return fmt.Sprintf("%04d", key) }

func (example) Next(int) ([]workload.Second, error) {
	var leaves []workload.Second
	for leaf := range 4 {
		b, c := uint64(6), uint64(1)
		if leaf%2 == 1 {
			b, c = c, b
		}
		keys := []workload.Count{{Key: 0, Amount: 9}}
		for i := range workload.Key(13) {
			keys = append(keys, workload.Count{Key: 100 + i, Amount: b}, workload.Count{Key: 200 + i, Amount: c})
		}
		leaves = append(leaves, workload.Second{Flows: 100, Metrics: []workload.Input{{Sums: []uint64{100}, Keys: keys}}})
	}
	return leaves, nil
}

func exampleWork(t *testing.T) *Work {
	return newWork(t, 0.05, func([]aggregate.Spec) workload.Source { return example{} })
}

func TestManjhisWorkedExample(t *testing.T) {
	for _, test := range []struct {
		leafError     float64
		root, busiest int
	}{{0, 2, 27}, {0.03, 2, 14}, {0.05, 54, 27}} {
		g := newGraded(exampleWork(t), gradients[0], nil)
		g.errors[0] = []float64{0, 0.05, test.leafError}
		g.epoch(1)
		root, busiest := 0, 0
		for _, inner := range g.roots[0].children {
			root += len(inner.kept)
			busiest = max(busiest, len(inner.kept), len(inner.children[0].kept), len(inner.children[1].kept))
		}
		if root != test.root || busiest != test.busiest {
			t.Errorf("with e2 = %v the root gets %d counts and the busiest link %d, want %+v", test.leafError, root, busiest, test)
		}
	}
}

func run(t *testing.T, b Baseline) Baseline {
	for second := 1; second <= seconds; second++ {
		if err := b.Advance(second); err != nil {
			t.Fatal(err)
		}
	}
	return b
}

func TestManjhiTakesItsBestGradient(t *testing.T) {
	// Two leaves and one inner node are not on their parent's host. With e2 = 2/3 of e1
	// they send 14, 14 and 1 counts. Each count repeats the last, so it takes a byte
	// for its key and one for its difference, and each report takes 4 more.
	const epochs = seconds - window
	if got := run(t, Manjhi(exampleWork(t))).Cost(); got.Updates != 29*epochs || got.Bytes != (2*29+3*4)*epochs {
		t.Errorf("got %+v in %d epochs", got, epochs)
	}
}

func TestCentralPaysForEachFlowOfTheOtherSites(t *testing.T) {
	const flows = 3 * 100 * (seconds - window)
	if got := run(t, Central(exampleWork(t))).Cost(); got.Updates != flows || got.Bytes != 48*flows || got.BusiestBytes != got.Bytes {
		t.Errorf("got %+v for %d flows", got, flows)
	}
}

// TestExactAndSketchAgainstATwin works out each window anew, and compares it with the one before.
func TestExactAndSketchAgainstATwin(t *testing.T) {
	const share = 0.02
	flows := workload.Flows{Rate: 20, Keys: 200, Zipf: 1, Local: 0.3, Pareto: 1.2, Smallest: 100, Largest: 1e5, Speed: 1e4}
	w := newWork(t, share, func(specs []aggregate.Spec) workload.Source { return workload.NewFlows(flows, specs, 4, 1) })

	const total = ^workload.Key(0)
	cells := func(sites []int, second int, share float64) map[workload.Key]uint64 {
		cells := map[workload.Key]uint64{}
		for _, site := range sites {
			for s := second - window + 1; s <= second; s++ {
				for _, count := range w.History.At(site, s).Metrics[0].Keys {
					cells[count.Key] += count.Amount
					cells[total] += count.Amount
				}
			}
		}
		for key, amount := range cells {
			if float64(amount) <= share*float64(cells[total]) {
				delete(cells, key)
			}
		}
		return cells
	}
	changes := func(share float64, sites ...int) (updates uint64) {
		for second := window + 1; second <= seconds; second++ {
			was, is := cells(sites, second-1, share), cells(sites, second, share)
			for key, amount := range is {
				if was[key] != amount {
					updates++
				}
				delete(was, key)
			}
			updates += uint64(len(was))
		}
		return updates
	}

	root := newTree(w.Roster, "top")
	var exact, sketch uint64
	for _, zone := range root.children {
		sites := []int{zone.children[0].from, zone.children[1].from}
		if !slices.Contains(sites, root.from) {
			exact += changes(0, sites...)
		}
		for _, site := range sites {
			if site != zone.from {
				exact += changes(0, site)
			}
			if site != root.from {
				sketch += changes(share, site)
			}
		}
	}
	if got := run(t, Exact(w)).Cost().Updates; got != exact {
		t.Errorf("exact sent %d updates, want %d", got, exact)
	}
	if got := run(t, Sketch(w)).Cost().Updates; got != sketch || sketch == 0 {
		t.Errorf("sketch sent %d updates, want %d", got, sketch)
	}
}
