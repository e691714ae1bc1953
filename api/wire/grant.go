package wire

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/precision"
)

func (e *Encoder) grant(g *aggregate.Grant) *peerv1.Grant {
	number, last := e.edge(g.Edge, g.First)
	m := &peerv1.Grant{
		Edge: number, Relax: g.Relax, Alone: g.Alone, Through: int64(g.Through - last.tick),
		Release: last.unlist(g.Release), Focus: api.Strings[[]byte](g.Focus),
	}
	last.tick = g.Through
	m.Verdicts = last.encodeVerdicts(g.Verdicts)
	for _, key := range g.Focus {
		last.keys.add(key)
	}
	if g.First {
		m.First = encodeEdge(g.Edge)
	}
	if a := g.Allowance; a != nil {
		m.Allowance = &peerv1.Allowance{Absolute: a.Absolute, Share: a.Share, Relative: a.Relative, Coarse: a.Coarse}
	}
	return m
}

func (d *Decoder) grant(m *peerv1.Grant) (aggregate.Grant, error) {
	last, err := d.edge(m.GetEdge(), m.GetFirst())
	if err != nil {
		return aggregate.Grant{}, err
	}
	last.tick += aggregate.Tick(m.GetThrough())
	g := aggregate.Grant{
		Edge: last.name, First: m.GetFirst() != nil, Relax: m.GetRelax(), Alone: m.GetAlone(), Through: last.tick,
		Focus: api.Strings[string](m.GetFocus()),
	}
	if a := m.GetAllowance(); a != nil {
		tolerance := precision.Tolerance{Absolute: a.GetAbsolute(), Share: a.GetShare(), Relative: a.GetRelative()}
		g.Allowance = &precision.Allowance{Tolerance: tolerance, Coarse: a.GetCoarse()}
	}
	if g.Verdicts, err = last.decodeVerdicts(m.GetVerdicts()); err != nil {
		return g, err
	}
	if g.Release, err = last.unlisted(m.GetRelease()); err != nil {
		return g, err
	}
	for _, key := range g.Focus {
		if _, err := d.name(last, key); err != nil {
			return g, err
		}
	}
	return g, nil
}
