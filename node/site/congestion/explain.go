package congestion

import (
	"cmp"
	"net/netip"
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
	masked := map[netip.Prefix]Filler{} // the sums of the clients to whom the mask gives one name
	for row := range d.clients.End() {
		who := d.clients.At(row)
		if who.seen == 0 || a != nil && who.area != a.ref {
			continue
		}
		own := prefixOf(d.clients.Key(row))
		client := d.namer.client(own)
		if s, ok := d.sufferer(who, &h, &e.Verdict); ok {
			s.Client = client
			e.addSufferer(s)
		}
		f := d.filler(who, recent.total())
		f.Client = client
		if client == own {
			e.addFiller(f)
		} else {
			masked[client] = f.plus(masked[client])
		}
	}
	for _, f := range masked {
		e.addFiller(f)
	}
	return e, true
}

// addSufferer keeps the worst of those that have the same name.
func (e *Explanation) addSufferer(s Sufferer) {
	same := slices.IndexFunc(e.Sufferers, func(other Sufferer) bool { return other.Client == s.Client })
	if same >= 0 {
		if e.Sufferers[same].badness >= s.badness {
			return
		}
		e.Sufferers = slices.Delete(e.Sufferers, same, same+1)
	}
	e.Sufferers = rank(e.Sufferers, s, func(a, b Sufferer) int {
		return cmp.Or(cmp.Compare(b.badness, a.badness), a.Client.Compare(b.Client))
	})
}

// addFiller leaves out one that has none of the recent bytes.
func (e *Explanation) addFiller(f Filler) {
	if f.Share == 0 {
		return
	}
	f.Share = min(f.Share, 1) // it may have come from another area
	e.Fillers = rank(e.Fillers, f, func(a, b Filler) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), a.Client.Compare(b.Client))
	})
}

func (f Filler) plus(other Filler) Filler {
	return Filler{Client: f.Client, Down: f.Down + other.Down, Up: f.Up + other.Up, Share: f.Share + other.Share}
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

// fewSamples halve a ratio's claim to be the worst. Otherwise those who sent one segment, and sent it
// again, would head every list.
const fewSamples = 30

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
		s := Sufferer{Sign: i, Value: j.rule.value(score), badness: j.rule.multiple(usual, score-usual)}
		if !j.rule.isTime() {
			s.badness *= float64(b.samples) / (float64(b.samples) + fewSamples)
		}
		if s.badness > worst.badness || !suffers {
			worst, suffers = s, true
		}
	}
	return worst, suffers
}

// filler gives a client's part of the recent bytes.
func (d *Detector) filler(who *client, total float64) Filler {
	var bytes [ways]float64
	for way := range ways {
		switch d.clock.slot - who.seen {
		case 0:
			bytes[way] = float64(who.open[way] + who.last[way])
		case 1:
			bytes[way] = float64(who.open[way])
		}
	}
	if total == 0 {
		return Filler{}
	}
	toRate := 8 / d.clock.secondsOf(1)
	return Filler{Down: bytes[down] * toRate, Up: bytes[up] * toRate, Share: (bytes[down] + bytes[up]) / total}
}
