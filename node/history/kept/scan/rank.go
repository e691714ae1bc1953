package scan

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/precision"
)

// A ranker makes the first pass. A remainder that does not tell its key counts for
// an outline, such as a prefix, and so for the most that any key within that can be.
type ranker struct {
	*picker
	tables  [2]table         // of keys, and of outlines
	shapes  map[shape]uint64 // all that were met; at the end, with the largest outline of each
	entries *memo[uint32]
	pairs   cache[struct{}] // of an entry and an element, for a distinct count

	total  partial.Count
	wide   partial.Wide
	spread float64 // the greatest variance of a row, for each unit of its count
}

// outlineBit marks an entry of the second table.
const outlineBit = 1 << 31

func newRanker(p *picker) *ranker {
	r := &ranker{picker: p, shapes: map[shape]uint64{}, pairs: newCache[struct{}](p.memory() / 4)}
	keys := newKeyer(p.By)
	r.entries = newMemo(p.By.Uses(), p.memory()/8, func(box *rows.Box) uint32 {
		key, shape := keys.of(box)
		if shape == whole {
			return r.tables[0].entry(key)
		}
		r.shapes[shape] = 0
		return r.tables[1].entry(key) | outlineBit
	})
	return r
}

func (r *ranker) take(b *rows.Batch) {
	entries := r.entries.each(b, r.picked)
	if r.elements != nil {
		r.countElements(b, entries)
	} else {
		r.count(b, entries)
	}
	for i, most := range []int{r.memory() / 4, r.memory() / 16} {
		if r.tables[i].size() > most {
			r.tables[i].halve()
			r.entries.forget()
			r.pairs.forget()
		}
	}
}

func (r *ranker) add(entry uint32, amount uint64) {
	count := &r.tables[entry/outlineBit].counts[entry%outlineBit]
	*count = precision.Sum(*count, amount)
}

func (r *ranker) doubtOf(entry uint32) *doubt {
	return r.tables[entry/outlineBit].doubt(entry % outlineBit)
}

// addAll is the innermost loop of most questions, so it holds all it needs in registers.
func (r *ranker) addAll(entries []uint32, amounts *rows.Vector) (all uint64) {
	counts, picked, column := r.tables[0].counts, r.picked[:len(entries)], *amounts
	for i, entry := range entries {
		amount := column.At(int(picked[i]))
		all = precision.Sum(all, amount)
		if uint(entry) < uint(len(counts)) {
			counts[entry] = precision.Sum(counts[entry], amount)
		} else {
			r.add(entry, amount)
		}
	}
	return all
}

func (r *ranker) count(b *rows.Batch, entries []uint32) {
	amounts := &b.Of[r.measure.counts[0]]
	all, unsure := r.addAll(entries, amounts), uint64(0)
	for i, doubt := range r.doubts {
		if doubt == 0 {
			continue
		}
		if amount := amounts.At(int(r.picked[i])); amount > 0 {
			d := r.doubtOf(entries[i])
			d.unsure, unsure = precision.Sum(d.unsure, amount), precision.Sum(unsure, amount)
			r.wide |= doubt
		}
	}
	r.total.Range = r.total.Range.Add(precision.Range{Lo: all - unsure, Hi: all})
	if !r.measure.hasVariance(b) {
		return
	}
	for i, row := range r.picked {
		variance := r.measure.varianceAt(b, int(row))
		r.doubtOf(entries[i]).variance += variance
		r.total.Variance += variance
		r.spread = max(r.spread, variance/float64(max(amounts.At(int(row)), 1)))
	}
}

// countElements counts an element again once it has been forgotten, which leaves an upper bound.
func (r *ranker) countElements(b *rows.Batch, entries []uint32) {
	for i, element := range r.elements.each(b, r.picked) {
		switch row := r.picked[i]; {
		case b.Of[rows.Bytes].At(int(row)) == 0:
		case element == 0:
			r.add(entries[i], mostElements(b, row))
		default:
			if s := r.pairs.find(uint64(element), entries[i]+1); s.layout == 0 {
				r.pairs.put(s, slot[struct{}]{word: uint64(element), layout: entries[i] + 1})
				r.add(entries[i], 1)
			}
		}
	}
}

// complete reports whether each key's count is all that there is to know of it.
func (r *ranker) complete() bool { return r.tables[0].slack == 0 && len(r.shapes) == 0 }

// choose gives the keys to list, and the floor for all others.
func (r *ranker) choose() (keys []string, floor partial.Count) {
	t := &r.tables[0]
	floor.Hi = t.slack
	leaders := r.leaders()
	for rank, entry := range leaders {
		amount := t.counts[entry]
		listed := rank < r.Top || r.AtLeast > 0 && amount >= r.AtLeast && rank < MaxKeys
		if !listed {
			floor.Hi = max(floor.Hi, amount)
			break
		}
		keys = append(keys, string(t.key(entry)))
	}
	floor.Hi = precision.Sum(floor.Hi, r.mostOutlined())
	floor.Variance = r.spread * float64(floor.Hi)
	return append(keys, r.Keys...), floor
}

// leaders gives the entries that will be listed, and at least one more if there is one, the largest first.
func (r *ranker) leaders() (leaders []int) {
	t, most := &r.tables[0], max(r.Top, min(r.reaching(), MaxKeys))+1
	trim := func() {
		slices.SortFunc(leaders, func(a, b int) int {
			if order := cmp.Compare(t.counts[b], t.counts[a]); order != 0 {
				return order
			}
			return slices.Compare(t.key(a), t.key(b))
		})
		leaders = leaders[:min(len(leaders), most)]
	}
	least := uint64(1)
	for entry := range t.counts {
		if t.counts[entry] < least {
			continue
		}
		leaders = append(leaders, entry)
		if len(leaders) == 2*most {
			trim()
			least = t.counts[leaders[most-1]]
		}
	}
	trim()
	return leaders
}

// reaching counts the keys that are listed for having AtLeast.
func (r *ranker) reaching() (keys int) {
	if r.AtLeast == 0 {
		return 0
	}
	for _, count := range r.tables[0].counts {
		if count >= r.AtLeast {
			keys++
		}
	}
	return keys
}

// mostOutlined bounds what the outlines hold of any one key, which has one outline of each shape.
func (r *ranker) mostOutlined() (sum uint64) {
	t := &r.tables[1]
	for entry, count := range t.counts {
		s := shape(t.key(entry))
		r.shapes[s] = max(r.shapes[s], count)
	}
	for _, most := range r.shapes {
		sum = precision.Sum(sum, max(most, t.slack))
	}
	return sum
}

func (r *ranker) result(keys []string, floor partial.Count) *partial.Result {
	result := &partial.Result{Keys: map[string]*partial.Series{}, Floor: floor, Wide: r.wide}
	result.Total.Whole.Counts[0] = r.total
	for _, key := range keys {
		entry := r.tables[0].entry([]byte(key))
		result.Keys[key] = &partial.Series{}
		result.Keys[key].Whole.Counts[0] = r.tables[0].count(entry)
	}
	return result
}
