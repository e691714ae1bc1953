package scan

import (
	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// A Sampling asks for a sample of the flows that a question picks, by which
// the sites' results can be told to share traffic. It is filled in the first pass.
type Sampling struct {
	Hasher overlap.Hasher // the same at all sites
	overlap.Collector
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
		if path := &box.Lo; overlap.Routable(path.Src.Addr(), path.Dst.Addr()) {
			flow, _ := s.Hasher.Flow(path.Src, path.Dst, path.Protocol)
			s.Add(flow, row[rows.Bytes])
		} else {
			s.Skip(row[rows.Bytes])
		}
	}
}
