package ask

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/query/walk"
)

// A Drawing is rows that were picked at random from a question's traffic. It gives estimates, and no ranges.
type Drawing struct {
	partial.Draws
	Covered map[dht.Site]int64 // the seconds of the period that each site covers; a missing one has no entry
}

// Draw picks rows of a sum that has no keys and no step, in one round. Each stands for at least over, so
// with that set to the total divided by partial.MaxDraws, all the sites together send about so many.
func (s *Site) Draw(
	ctx context.Context, node walk.Node, q *Question, absent map[dht.Site]string, over float64,
) (*Drawing, error) {
	compiled, err := s.compile(q)
	if err != nil {
		return nil, err
	}
	roster := node.View.Sites(q.Zone)
	sites := roster.Minus(slices.Sorted(maps.Keys(absent)))
	only := newRounds(q, len(roster), len(roster)-len(sites)).next
	only.drawOver = &over
	inTime, cancel := context.WithTimeout(ctx, q.Timeout)
	defer cancel()
	outcome := walk.Run(inTime, node, &scanning{s, q, q.written(), only, compiled.stamp}, q.Zone, sites, func(float64) {})
	if ctx.Err() != nil {
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	return outcome.Result.drawing(), nil
}

// DrawAlone is Draw from this site's flows, with no cluster.
func (s *Site) DrawAlone(ctx context.Context, q *Question, over float64) (*Drawing, error) {
	c, err := s.compile(q)
	if err != nil {
		return nil, err
	}
	p, err := s.scan(ctx, c, round{drawOver: &over}, func(float64) {})
	if _, ok := errors.AsType[uncovered](err); ok {
		return &Drawing{}, nil
	}
	if err != nil {
		return nil, err
	}
	return p.drawing(), nil
}

func (p *part) takeDraws(draws partial.Draws, site dht.Site) {
	for i := range draws.Rows {
		draws.Rows[i].Site = string(site)
	}
	p.Draws, p.siteCovers = draws, map[dht.Site]cover{site: {seconds: p.cover.seconds}}
}

func (p *part) addDraws(parts []*part) {
	p.siteCovers = map[dht.Site]cover{}
	for _, child := range parts {
		p.Draws.Merge(child.Draws)
		maps.Copy(p.siteCovers, child.siteCovers)
	}
}

func (p *part) drawing() *Drawing {
	d := &Drawing{Draws: p.Draws, Covered: map[dht.Site]int64{}}
	for site, c := range p.siteCovers {
		d.Covered[site] = c.seconds
	}
	return d
}

func encodeDraws(rows []partial.Draw) (all []*peerv1.Draw) {
	for _, row := range rows {
		m := &peerv1.Draw{
			Site: row.Site, Marks: row.Marks[:], From: row.From, Seconds: uint32(row.Until - row.From),
			Amount: float32(row.Amount), Grain: float32(row.Grain), Priority: row.Priority,
		}
		m.Src, _ = row.Src.MarshalBinary() // which cannot fail
		m.Dst, _ = row.Dst.MarshalBinary()
		all = append(all, m)
	}
	return all
}

func decodeDraws(result *peerv1.ScanResult) (partial.Draws, error) {
	draws := partial.Draws{Threshold: result.GetDrawThreshold()}
	for _, m := range result.GetDraws() {
		row := partial.Draw{
			Site: m.GetSite(), From: m.GetFrom(), Until: m.GetFrom() + int64(m.GetSeconds()),
			Amount: float64(m.GetAmount()), Grain: float64(m.GetGrain()), Priority: m.GetPriority(),
		}
		err := cmp.Or(row.Src.UnmarshalBinary(m.GetSrc()), row.Dst.UnmarshalBinary(m.GetDst()))
		if err != nil || len(m.GetMarks()) != len(row.Marks) || len(draws.Rows) == partial.MaxDraws {
			return draws, errUnsound
		}
		copy(row.Marks[:], m.GetMarks())
		draws.Rows = append(draws.Rows, row)
	}
	return draws, nil
}
