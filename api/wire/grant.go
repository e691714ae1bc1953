package wire

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/precision"
)

func (e *Encoder) grant(g *aggregate.Grant) *peerv1.Grant {
	number, last := e.edge(g.Edge, g.First)
	m := &peerv1.Grant{
		Edge: number, Relax: g.Relax, Amend: g.Amend, Through: int64(g.Through - last.tick),
		Release: last.unlist(g.Release),
	}
	last.tick = g.Through
	m.Verdicts = last.encodeVerdicts(g.Verdicts)
	last.encodeFocus(m, g.Focus)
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
		Edge: last.name, First: m.GetFirst() != nil, Relax: m.GetRelax(), Amend: m.GetAmend(), Through: last.tick,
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
	g.Focus, err = d.focus(m, last)
	return g, err
}

func (e *edge) encodeFocus(m *peerv1.Grant, focus []aggregate.KeyWidth) {
	var changed []uint64
	for _, k := range focus {
		if number, known := e.keys.of[k.Key]; known {
			changed = append(changed, uint64(number), k.Width)
			continue
		}
		e.keys.add(k.Key)
		m.Focus = e.speller.spell(m.Focus, k.Key)
		m.Widths = append(m.Widths, k.Width)
	}
	m.Widths = append(m.Widths, changed...)
}

func (d *Decoder) focus(m *peerv1.Grant, last *edge) (focus []aggregate.KeyWidth, err error) {
	named, err := last.speller.read(m.GetFocus())
	widths := m.GetWidths()
	if err != nil || len(widths) < len(named) || (len(widths)-len(named))%2 != 0 {
		return nil, errMalformed
	}
	for i, key := range named {
		if _, err := d.name(last, key); err != nil {
			return nil, err
		}
		focus = append(focus, aggregate.KeyWidth{Key: key, Width: widths[i]})
	}
	for pair := range slices.Chunk(widths[len(named):], 2) {
		key, ok := last.keys.at(pair[0])
		if !ok {
			return nil, errMalformed
		}
		focus = append(focus, aggregate.KeyWidth{Key: key, Width: pair[1]})
	}
	return focus, nil
}
