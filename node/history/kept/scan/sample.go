package scan

import (
	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// A Sampling asks for a sample of the flows that a question picks, by which
// the sites' results can be told to share traffic. It is filled in the first pass.
type Sampling struct {
	Hasher overlap.Hasher // the same at all sites
	Mask   mask.Mask      // likewise; it is put on flows before they are hashed
	overlap.Collector
	// KeptMask is the coarsest that the rows had beyond the question's. Samples compare only if Mask covers it.
	KeptMask mask.Mask
}

const fiveTuple = flowkey.Src | flowkey.Dst | flowkey.SrcPort | flowkey.DstPort | flowkey.Protocol

var sampledColumns = rows.Telling(fiveTuple) | rows.Of(rows.Bytes)

// take leaves out what belongs to another site. A remainder counts as if it were one flow. Sites that saw
// the same small flows mostly merge them alike, and a false match only makes ranges wider.
func (s *Sampling) take(b *rows.Batch, p *picker) {
	var row rows.Row
	var varied []rows.Column
	for c := range sampledColumns.All() {
		row[c] = b.Of[c].Same
		if b.Of[c].Varies() {
			varied = append(varied, c)
		}
	}
	box := rows.NewBox(fiveTuple)
	for i, picked := range p.picked {
		if p.doubts[i]&partial.ByOverlap != 0 {
			continue
		}
		for _, c := range varied {
			row[c] = b.Of[c].Values[picked]
		}
		box.SetRow(&row)
		src, dst := box.Lo.Src, box.Lo.Dst
		if s.Mask != mask.None {
			src, dst = s.Mask.End(src), s.Mask.End(dst)
		}
		if overlap.Routable(src.Addr(), dst.Addr()) {
			flow, _ := s.Hasher.Flow(src, dst, box.Lo.Protocol)
			s.Add(flow, row[rows.Bytes])
		} else {
			s.Skip(row[rows.Bytes])
		}
	}
}
