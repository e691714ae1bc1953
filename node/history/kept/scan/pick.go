package scan

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/metric/field"
)

// A picker finds the rows of a page that a question may be about. It decodes
// a column only once the cheaper tests have left some rows.
type picker struct {
	*Question
	measure  measure
	verdicts *memo[field.Verdict] // nil if there is no predicate
	elements *memo[element]       // nil but for a distinct count
	counted  rows.Set             // the columns that those who take the rows read
	leftOut  bool                 // it has passed over a row that another site counts

	// These describe the page at hand.
	picked []int32
	doubts []partial.Wide // for each picked row, why it may not count; 0 if it does
	lo, hi rows.Row
	box    *rows.Box
}

// An element is the hash of a key that is counted, or 0 if a row does not tell which keys it has.
type element uint64

var everyRow = func() (all [rows.PageRows]int32) {
	for i := range all {
		all[i] = int32(i)
	}
	return all
}()

func newPicker(q *Question) *picker {
	p := &picker{Question: q, picked: make([]int32, rows.PageRows), doubts: make([]partial.Wide, rows.PageRows)}
	p.measure, _ = measureOf(q.Value) // it has been checked
	p.counted = p.measure.columns()
	if q.Where != nil {
		p.verdicts = newMemo(q.Where.Uses(), q.memory()/16, p.judge)
		p.box = rows.NewBox(q.Where.Uses().Columns())
	}
	if q.By != nil {
		p.counted |= rows.Telling(q.By.Uses().Columns())
	}
	if q.Of != nil {
		p.elements = newMemo(q.Of.Uses(), q.memory()/16, elementOf(q.Of))
		p.counted |= p.elements.columns
	}
	if q.Sampling != nil {
		p.counted |= sampledColumns
	}
	if q.Step > 0 {
		p.counted |= times
	}
	return p
}

func (p *picker) judge(box *rows.Box) field.Verdict {
	if box.Single {
		return p.Where.Judge(&box.Lo)
	}
	return p.Where.Between(&box.Lo, &box.Hi)
}

func elementOf(of *field.Key) func(*rows.Box) element {
	keys := newKeyer(of)
	return func(box *rows.Box) element {
		key, shape := keys.of(box)
		if shape != whole || !keys.knownIn(&box.Lo) {
			return 0
		}
		return element(max(xxhash.Sum64(key), 1))
	}
}

// mostElements bounds the keys of a row that does not tell them.
func mostElements(b *rows.Batch, row int32) uint64 {
	if packets := b.Of[rows.Packets].At(int(row)); packets > 0 {
		return packets
	}
	return b.Of[rows.Bytes].At(int(row))
}

var times = rows.Of(rows.Start, rows.Seconds)

// pick returns the page's rows, or nil if it picks none of them.
func (p *picker) pick(page rows.Page) (*rows.Batch, error) {
	b, err := page.Load(0)
	if err != nil {
		return nil, err
	}
	p.picked, p.doubts = append(p.picked[:0], everyRow[:b.Len]...), p.doubts[:b.Len]
	clear(p.doubts)
	for _, narrow := range []func(rows.Page) error{p.byBounds, p.byPredicate, p.byTime, p.byOwner, p.byMask} {
		if err := narrow(page); err != nil || len(p.picked) == 0 {
			return nil, err
		}
	}
	return page.Load(p.counted)
}

// byBounds drops a whole page whose statistics rule it out.
func (p *picker) byBounds(page rows.Page) error {
	if err := page.Bounds(times, &p.lo, &p.hi); err != nil {
		return err
	}
	if int64(p.lo[rows.Start]) >= p.Until || p.lastEnd() <= p.Since {
		p.picked = p.picked[:0]
		return nil
	}
	if p.verdicts == nil {
		return nil
	}
	if err := page.Bounds(p.verdicts.columns, &p.lo, &p.hi); err != nil {
		return err
	}
	if !p.mayPick(&p.lo, &p.hi) {
		p.picked = p.picked[:0]
	}
	return nil
}

func (p *picker) mayPick(lo, hi *rows.Row) bool {
	for box := range p.box.Spanning(lo, hi) {
		if p.judge(box) != field.No {
			return true
		}
	}
	return false
}

// byBlocks does as much for the parts of a page, where the rows' order makes their bounds narrow.
func (p *picker) byBlocks(b *rows.Batch) {
	const block = 512
	var lo, hi rows.Row
	p.picked = p.picked[:0]
	for from := 0; from < b.Len; from += block {
		until := min(from+block, b.Len)
		b.BoundsOf(from, until, p.verdicts.columns, &lo, &hi)
		if p.mayPick(&lo, &hi) {
			p.picked = append(p.picked, everyRow[from:until]...)
		}
	}
}

// lastEnd is a time by which all the page's rows have ended.
func (p *picker) lastEnd() int64 { return int64(p.hi[rows.Start] + p.hi[rows.Seconds]) }

// narrow keeps the picked rows that judge does not refuse. It is given each one's place among them.
func (p *picker) narrow(doubt partial.Wide, judge func(i, row int) field.Verdict) {
	kept := 0
	for i, row := range p.picked {
		verdict := judge(i, int(row))
		if verdict == field.No {
			continue
		}
		p.picked[kept], p.doubts[kept] = row, p.doubts[i]
		if verdict == field.Maybe {
			p.doubts[kept] |= doubt
		}
		kept++
	}
	p.picked, p.doubts = p.picked[:kept], p.doubts[:kept]
}

func (p *picker) byPredicate(page rows.Page) error {
	if p.verdicts == nil {
		return nil
	}
	b, err := page.Load(p.verdicts.columns)
	if err != nil {
		return err
	}
	if p.verdicts.columns&rows.Of(rows.Dst) != 0 {
		p.byBlocks(b)
	}
	verdicts := p.verdicts.each(b, p.picked)
	p.narrow(partial.ByRemainder, func(i, _ int) field.Verdict { return verdicts[i] })
	return nil
}

func (p *picker) byTime(page rows.Page) error {
	if p.Since <= int64(p.lo[rows.Start]) && p.lastEnd() <= p.Until {
		return nil
	}
	b, err := page.Load(times)
	if err != nil {
		return err
	}
	p.narrow(partial.BySteps, func(_, row int) field.Verdict {
		switch from, until := spanOf(b, row); {
		case until <= p.Since || from >= p.Until:
			return field.No
		case from < p.Since || until > p.Until:
			return field.Maybe
		}
		return field.Yes
	})
	return nil
}

func spanOf(b *rows.Batch, row int) (from, until int64) {
	from = int64(b.Of[rows.Start].At(row))
	return from, from + int64(b.Of[rows.Seconds].At(row))
}

// byOwner follows flow.Left: a zone that holds the owner counts the traffic there.
func (p *picker) byOwner(page rows.Page) error {
	if !p.Owned {
		return nil
	}
	b, err := page.Load(rows.Of(rows.Left))
	if err != nil || !b.Of[rows.Left].Varies() && b.Of[rows.Left].Same == 0 {
		return err
	}
	gaps := slices.DeleteFunc(slices.Clone(p.OwnerGaps), func(gap Stretch) bool {
		return !gap.meets(int64(p.lo[rows.Start]), p.lastEnd())
	})
	if len(gaps) > 0 {
		b, err = page.Load(times)
		if err != nil {
			return err
		}
	}
	p.narrow(partial.ByOverlap, func(_, row int) field.Verdict {
		inGap := func(gap Stretch) bool { return gap.meets(spanOf(b, row)) }
		switch left := int(b.Of[rows.Left].At(row)); {
		case left == 0:
			return field.Yes
		case p.Depth >= left || slices.ContainsFunc(gaps, inGap):
			return field.Maybe
		}
		p.leftOut = true
		return field.No
	})
	return nil
}

// byMask doubts the rows that have no addresses, since no sample can tell whether another site has them too.
// Of other rows it notes the mask.
func (p *picker) byMask(page rows.Page) error {
	masked, ok := page.(*rows.Masked)
	switch {
	case !ok || p.Sampling == nil:
	case masked.Blank():
		p.narrow(partial.ByOverlap, func(_, _ int) field.Verdict { return field.Maybe })
	default:
		p.Sampling.KeptMask = p.Sampling.KeptMask.Join(masked.Unexpected())
	}
	return nil
}
