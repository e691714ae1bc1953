package history

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/precision"
)

// MaxStates is the most keys that a summary of a metric of states lists, however coarse its step.
const MaxStates = 100

// exactBelow is where a float64 ceases to hold every whole number.
const exactBelow = 1 << 53

// An extreme is one range of one answer.
type extreme struct {
	name, key string
	tick      int64
	lo, hi    float64
	reach     coverage
}

// A coverage has the counts of an answer's that an extreme needs. Unjudged sites are among the dormant.
type coverage struct{ sites, expected, warming, dormant uint32 }

func coverageOf(c *treelinev1.Coverage) coverage {
	return coverage{c.GetSites(), c.GetExpected(), c.GetWarming(), c.GetDormant() + c.GetUnjudged()}
}

// lacking counts the sites whose traffic is not wholly in an answer.
func (c coverage) lacking() int64 {
	return int64(c.expected) - int64(c.sites) + int64(c.warming) + int64(c.dormant)
}

// The orders of extremes put first the one to keep. A value's go by the end of the range that is
// sure to have been reached, so that a tick of great doubt hides no real peak. Keys go by hi, as
// they do in an answer, so that a floor over a key's peak is over all its ticks.

func lowestFirst(a, b extreme) int {
	return cmp.Or(cmp.Compare(a.reach.lacking(), b.reach.lacking()),
		cmp.Compare(a.hi, b.hi), cmp.Compare(a.lo, b.lo), cmp.Compare(a.tick, b.tick))
}

func highestFirst(a, b extreme) int {
	return cmp.Or(cmp.Compare(b.lo, a.lo), cmp.Compare(b.hi, a.hi), cmp.Compare(a.tick, b.tick))
}

func heaviestFirst(a, b extreme) int {
	return cmp.Or(cmp.Compare(b.hi, a.hi), cmp.Compare(b.lo, a.lo), cmp.Compare(a.tick, b.tick))
}

// A summary has the extremes of some ticks of one topic and spec. It only ever picks, and never
// adds, so a tick may reach it twice, and by way of any other summaries.
type summary struct {
	runs            runs
	lowest, highest []extreme // one for each value
	keys            []extreme // each at its peak
	floor           uint64    // over all other keys, at every tick
}

// summaryOf gives that of the ticks that a row stands for.
func summaryOf(r *Row) summary {
	if r.GetSummary() != nil {
		return unpack(r)
	}
	a := r.GetAnswer()
	here := extreme{tick: tickOf(r), reach: coverageOf(a.GetCoverage())}
	s := summary{runs: runs{runOf(r)}, lowest: here.ofValues(nil, a.GetValues()), floor: a.GetFloor()}
	s.highest = slices.Clone(s.lowest)
	for _, d := range a.GetDistributions() {
		here.key = d.GetKey()
		s.keys = here.ofValues(s.keys, d.GetValues())
	}
	if len(s.keys) > 0 || a.GetKeyed() && a.Floor == nil && here.reach.sites > 0 {
		s.floor = precision.Unbounded // that of distributions is of bands, and not of keys
		return s
	}
	s.keys = make([]extreme, len(a.GetTop()))
	for i, k := range a.GetTop() {
		here.name, here.key = nameOfValue(a, 0), k.GetKey()
		here.lo, here.hi = outward(float64(k.GetLo()), float64(k.GetHi()))
		s.keys[i] = here
	}
	return s
}

// ofValues appends an extreme like this one for each value that is known.
func (e extreme) ofValues(list []extreme, values []*treelinev1.Value) []extreme {
	for _, v := range values {
		if r := v.GetRange(); r != nil {
			e.name, e.lo, e.hi = v.GetName(), r.GetLo(), r.GetHi()
			list = append(list, e)
		}
	}
	return list
}

func nameOfValue(a *treelinev1.Answer, place uint32) string {
	if int(place) >= len(a.GetValues()) {
		return ""
	}
	return a.GetValues()[place].GetName()
}

// outward widens a range of whole numbers by what rounding may have cost it.
func outward(lo, hi float64) (float64, float64) {
	if hi < exactBelow {
		return lo, hi
	}
	return math.Nextafter(lo, 0), math.Nextafter(hi, math.Inf(1))
}

// add takes in the ticks of another summary.
func (s *summary) add(other summary) {
	s.runs.add(other.runs...)
	s.lowest = pick(s.lowest, other.lowest, lowestFirst)
	s.highest = pick(s.highest, other.highest, highestFirst)
	s.keys = pick(s.keys, other.keys, heaviestFirst)
	s.floor = max(s.floor, other.floor)
	if len(s.keys) > 2*MaxStates {
		s.trim(MaxStates)
	}
}

// pick keeps one extreme for each value and key.
func pick(held, more []extreme, order func(a, b extreme) int) []extreme {
	for _, e := range more {
		i := 0
		for i < len(held) && (held[i].key != e.key || held[i].name != e.name) {
			i++
		}
		if i == len(held) {
			held = append(held, e)
		} else if order(e, held[i]) < 0 {
			held[i] = e
		}
	}
	return held
}

// trim puts the keys in order, and keeps so many for each value.
func (s *summary) trim(most int) {
	slices.SortFunc(s.keys, func(a, b extreme) int {
		if order := cmp.Or(strings.Compare(a.name, b.name), heaviestFirst(a, b)); order != 0 {
			return order
		}
		return strings.Compare(a.key, b.key)
	})
	name, count := "", 0
	s.drop(func(e extreme) bool {
		if e.name != name {
			name, count = e.name, 0
		}
		count++
		return count > most
	})
}

// drop raises the floor over some keys, and leaves them out.
func (s *summary) drop(unwanted func(extreme) bool) {
	kept := s.keys[:0]
	for _, e := range s.keys {
		switch {
		case !unwanted(e):
			kept = append(kept, e)
		case e.hi >= math.MaxUint64:
			s.floor = precision.Unbounded
		default:
			s.floor = max(s.floor, uint64(math.Ceil(e.hi)))
		}
	}
	s.keys = kept
}

// A step is a row while more of its topic and spec are merged into it.
type step struct {
	first   *Row // whose answer stands for the step
	summary summary
}

func stepOf(r *Row) *step { return &step{r, summaryOf(r)} }

// add takes in a row, given with its summary.
func (s *step) add(r *Row, of summary) {
	s.summary.add(of)
	if tickOf(r) > tickOf(s.first) {
		return
	}
	first := slices.MinFunc([]*Row{s.first, r}, inOrder)
	if tickOf(r) == tickOf(s.first) {
		first = unbrokenSince(first, min(r.GetUnbrokenSince(), s.first.GetUnbrokenSince()))
	}
	s.first = first
}

// row gives the step with so many keys, or with MaxStates in the summary of a metric of states.
func (s *step) row(keys int) *Row {
	peaks := keys
	if listsStates(s.first.GetAnswer()) {
		peaks = MaxStates
	}
	s.summary.trim(peaks)
	return pack(trimKeys(bare(s.first), keys), s.summary)
}

func listsStates(a *treelinev1.Answer) bool {
	return len(a.GetValues()) > 0 && a.GetValues()[0].GetUnit() == string(aggregate.Severity)
}
