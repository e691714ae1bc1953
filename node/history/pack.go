package history

import (
	"math"
	"slices"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// pack gives a row a summary, in a form that refers to its answer wherever it can.
func pack(r *Row, s summary) *Row {
	packed := bare(r)
	if s.runs.seconds() <= everyOf(r) {
		return packed
	}
	all := func(extremes []extreme) []*peerv1.Extreme {
		list := make([]*peerv1.Extreme, len(extremes))
		for i, e := range extremes {
			list[i] = e.pack(r.GetAnswer())
		}
		return list
	}
	packed.Summary = &peerv1.Summary{
		Runs: s.runs.encode(tickOf(r)), Lowest: all(s.lowest), Highest: all(s.highest), Keys: all(s.keys), Floor: s.floor,
	}
	return packed
}

func (e extreme) pack(a *treelinev1.Answer) *peerv1.Extreme {
	p := &peerv1.Extreme{After: e.tick - a.GetTime().GetSeconds(), Name: e.name, Key: e.key}
	if i := slices.IndexFunc(a.GetValues(), func(v *treelinev1.Value) bool { return v.GetName() == e.name }); i >= 0 {
		p.Value, p.Name = uint32(i), ""
	}
	if i := slices.IndexFunc(a.GetTop(), func(k *treelinev1.Key) bool { return k.GetKey() == e.key }); i >= 0 {
		p.Place, p.Key = uint32(i+1), ""
	}
	if e.lo == math.Trunc(e.lo) && e.hi == math.Trunc(e.hi) && 0 <= e.lo && e.lo <= e.hi && e.hi < exactBelow {
		p.Lo, p.Width = uint64(e.lo), uint64(e.hi-e.lo)
	} else {
		p.Range = &treelinev1.Range{Lo: e.lo, Hi: e.hi}
	}
	if c := e.reach; c != coverageOf(a.GetCoverage()) {
		p.Coverage = &treelinev1.Coverage{Sites: c.sites, Expected: c.expected, Warming: c.warming, Dormant: c.dormant}
	}
	return p
}

func unpack(r *Row) summary {
	all := func(packed []*peerv1.Extreme) []extreme {
		list := make([]extreme, len(packed))
		for i, p := range packed {
			list[i] = unpackExtreme(p, r.GetAnswer())
		}
		return list
	}
	p := r.GetSummary()
	s := summary{runsOf(r), all(p.GetLowest()), all(p.GetHighest()), all(p.GetKeys()), p.GetFloor()}
	s.runs.add(runOf(r)) // so that there is one, whatever a peer has sent
	return s
}

func unpackExtreme(p *peerv1.Extreme, a *treelinev1.Answer) extreme {
	e := extreme{
		name: p.GetName(), key: p.GetKey(), tick: a.GetTime().GetSeconds() + p.GetAfter(),
		lo: float64(p.GetLo()), hi: float64(p.GetLo() + p.GetWidth()), reach: coverageOf(a.GetCoverage()),
	}
	if e.name == "" {
		e.name = nameOfValue(a, p.GetValue())
	}
	if place := int(p.GetPlace()); 0 < place && place <= len(a.GetTop()) {
		e.key = a.GetTop()[place-1].GetKey()
	}
	if r := p.GetRange(); r != nil {
		e.lo, e.hi = r.GetLo(), r.GetHi()
	}
	if p.GetCoverage() != nil {
		e.reach = coverageOf(p.GetCoverage())
	}
	return e
}
