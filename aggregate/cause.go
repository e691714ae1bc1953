package aggregate

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// A Cause is a reason why an answer's ranges are wider than a point.
type Cause string

// The causes.
const (
	ByBudget   Cause = "budget"   // the tolerance that lets children stay silent
	BySampling Cause = "sampling" // counts that are scaled up from samples
	ByLoss     Cause = "loss"     // packets or exports that were lost
	ByOverlap  Cause = "overlap"  // packets that several sites or exporters see
)

func (s *state) confidence() float64 {
	sampled := func(d precision.Doubt) bool { return d.Weight > 0 || d.Spread > 0 }
	if s.caveats.Estimated > 0 || slices.ContainsFunc(s.doubts.cells, sampled) {
		return precision.Confidence
	}
	return 1
}

// causes orders those that there are by the most that each adds to a cell, for that cell's size.
// The state seen is s with the traffic that is counted elsewhere.
func (s *state) causes(l *layout, seen *state) []Cause {
	type effect struct {
		cause Cause
		share float64
	}
	effects := []effect{{cause: ByBudget}, {cause: BySampling}, {cause: ByLoss}, {cause: ByOverlap}}
	for cell, counted := range s.cells {
		d := s.doubtOf(cell)
		size := float64(max(d.Traffic(seen.cells[cell]).Hi, 1))
		lost, twice := d.Lost, counted.Lo-d.Once(counted)
		if spurious := min(d.Spurious, counted.Lo); l.countsPackets(cell) {
			twice = precision.Sum(twice, spurious)
		} else {
			lost = precision.Sum(lost, spurious)
		}
		widths := [...]uint64{
			counted.Width(),
			precision.Sampled(counted, d.Variance(counted), d.Weight).Width() - counted.Width(),
			lost,
			precision.Sum(twice, max(seen.cells[cell].Width(), counted.Width())-counted.Width()),
		}
		for i, width := range widths {
			effects[i].share = max(effects[i].share, float64(width)/size)
		}
	}
	slices.SortStableFunc(effects, func(a, b effect) int { return cmp.Compare(b.share, a.share) })
	var causes []Cause
	for _, e := range effects {
		if e.share > 0 || e.cause == ByBudget && s.padsKeys() {
			causes = append(causes, e.cause)
		}
	}
	return causes
}

// countsPackets reports whether a cell adds up packets or their bytes. Those are counted falsely only
// by being counted twice, whereas a lost packet can make one session pass for two.
func (l *layout) countsPackets(cell int) bool {
	return cell < len(l.Values) && (l.Values[cell] == "bytes" || l.Values[cell] == "packets")
}

// coveredOverlap is those of its covered sites that see the same flows. A verdict is of all sites,
// and outlasts them.
func (s *state) coveredOverlap() dht.Set {
	covered := s.overlapping.Minus(s.overlapping.Minus(s.coverage))
	if len(covered) < 2 {
		return nil
	}
	return covered
}

func (s *state) padsKeys() bool {
	return slices.ContainsFunc(s.keys, func(k listed) bool { return k.Width() > 0 })
}
