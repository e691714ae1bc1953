package congestion

import (
	"cmp"
	"slices"
)

// Explain gives the verdict on an area or, for the zero Area, on the site, with the clients behind it.
// It reports false for an area that is not known. It reads every client's row, so calm pays nothing for it.
func (d *Detector) Explain(name Area) (Explanation, bool) {
	a := d.areas.find(name)
	if a == nil && name != (Area{}) {
		return Explanation{}, false
	}
	h := d.hearingOf(a)
	e := Explanation{Verdict: d.status.Verdict}
	if a != nil {
		e.Verdict = h.verdict()
	}
	recent := h.place.load.recent()
	for row := range d.clients.End() {
		who := d.clients.At(row)
		if who.seen == 0 || a != nil && who.area != a.ref {
			continue
		}
		client, name := prefixOf(d.clients.Key(row)), d.areaName(who)
		if s, ok := d.sufferer(who, &h, &e.Verdict); ok {
			s.Client, s.Area = client, name
			e.Sufferers = rank(e.Sufferers, s, func(a, b Sufferer) int {
				return cmp.Or(cmp.Compare(b.Multiple, a.Multiple), a.Client.Compare(b.Client))
			})
		}
		if f, ok := d.filler(who, recent.total()); ok {
			f.Client, f.Area = client, name
			e.Fillers = rank(e.Fillers, f, func(a, b Filler) int {
				return cmp.Or(cmp.Compare(b.Share, a.Share), a.Client.Compare(b.Client))
			})
		}
	}
	return e, true
}

// StateOf gives an area's state, raised or not. One that is not known has NoData.
func (d *Detector) StateOf(name Area) State {
	a := d.areas.find(name)
	if a == nil {
		return NoData
	}
	h := d.hearingOf(a)
	return h.verdict().State
}

// rank keeps the first MaxNamed in order.
func rank[T any](named []T, one T, order func(a, b T) int) []T {
	if len(named) == MaxNamed && order(one, named[MaxNamed-1]) >= 0 {
		return named
	}
	at, _ := slices.BinarySearchFunc(named, one, order)
	named = slices.Insert(named, at, one)
	return named[:min(len(named), MaxNamed)]
}

// sufferer reports false for a client that no telling sign counts as suffering.
func (d *Detector) sufferer(who *client, h *hearing, v *Verdict) (worst Sufferer, suffers bool) {
	where := d.areas.at(who.area)
	for i := range who.ballots {
		b, j := &who.ballots[i], &h.judges[i]
		cast, usual := b.area, j.usual
		switch {
		case j.poll == &d.site.polls[i]:
			cast = b.site
		case j.poll == &d.settled[i] && where != nil:
			cast, usual = b.settled, float64(where.polls[i].baseline.Mean)
		}
		if cast == 0 || b.second < d.clock.windowFrom || cast.level() < cmp.Or(j.level, severe) || !tells(v, i) {
			continue
		}
		score := float64(b.score)
		if multiple := j.rule.multiple(usual, score-usual); multiple > worst.Multiple {
			worst, suffers = Sufferer{Sign: i, Value: j.rule.value(score), Multiple: multiple}, true
		}
	}
	return worst, suffers
}

// filler reports false for a client with none of the recent bytes.
func (d *Detector) filler(who *client, total float64) (Filler, bool) {
	var bytes [ways]float64
	for way := range ways {
		switch d.clock.slot - who.seen {
		case 0:
			bytes[way] = float64(who.open[way] + who.last[way])
		case 1:
			bytes[way] = float64(who.open[way])
		}
	}
	if bytes == [ways]float64{} || total == 0 {
		return Filler{}, false
	}
	toRate := 8 / d.clock.secondsOf(1)
	share := min((bytes[down]+bytes[up])/total, 1) // it may have come from another area
	return Filler{Down: bytes[down] * toRate, Up: bytes[up] * toRate, Share: share}, true
}

func (d *Detector) areaName(who *client) Area {
	if where := d.areas.at(who.area); where != nil {
		return where.name
	}
	return Area{}
}
