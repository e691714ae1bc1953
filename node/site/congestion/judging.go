package congestion

import (
	"cmp"
	"slices"
)

func (d *Detector) siteJudge(j *judge, sign int) {
	p := &d.site.polls[sign]
	*j = judge{
		poll: p, rule: &rules[sign], clock: &d.clock, usual: float64(p.baseline.Mean),
		quickSeconds: siteSeconds, certainty: siteCertainty,
	}
}

func (d *Detector) settledJudge(j *judge, sign int) {
	d.siteJudge(j, sign)
	j.poll = &d.settled[sign]
}

func (d *Detector) areaJudge(j *judge, a *area, sign int) {
	p := &a.polls[sign]
	*j = judge{
		poll: p, rule: &rules[sign], clock: &d.clock, usual: float64(p.baseline.Mean),
		leastVariance: float64(d.settled[sign].baseline.Variance),
		quickSeconds:  areaSeconds, certainty: d.areaCertainty,
	}
}

// settledSpeak reports whether the clients whose areas have a baseline are enough to speak
// for the site: half of all, or a tenth if they are many.
func (d *Detector) settledSpeak(sign int) bool {
	const many = 30
	settled, all := d.settled[sign].window(&d.clock).count, d.site.polls[sign].window(&d.clock).count
	return d.settled[sign].baseline.learnt() && settled >= quorum &&
		(2*settled >= all || settled >= many && 10*settled >= all)
}

// hearingOf is for an area or, with nil, for the site.
func (d *Detector) hearingOf(a *area) hearing {
	h := hearing{clock: &d.clock, tcp: d.clock.holds(d.tcpSlot), exports: d.clock.holds(d.exportSlot)}
	h.place, h.links = &d.site, d.links
	if a != nil {
		h.place, h.links = &a.place, nil
	}
	for i := range h.judges {
		switch j := &h.judges[i]; {
		case a != nil:
			d.areaJudge(j, a, i)
		case d.settledSpeak(i):
			d.settledJudge(j, i)
		default:
			d.siteJudge(j, i)
		}
	}
	return h
}

// judgePolls sets the levels of the site's own signs.
func (d *Detector) judgePolls() {
	var j judge
	for i := range voted {
		d.site.polls[i].recent, d.settled[i].recent = d.readings.signs[i].reading, d.readings.signs[i].reading
		d.siteJudge(&j, i)
		j.outstanding = func() mean { return d.outstanding(i) }
		j.closeSecond(true)
		j.poll = &d.settled[i]
		j.closeSecond(true)
	}
	d.site.load.closeSecond(&d.clock, d.links)
}

// outstanding adds up the excess of the areas in which a sign is far up, and hardly by chance.
func (d *Detector) outstanding(sign int) (local mean) {
	var j judge
	for _, a := range d.areas.awake {
		d.areaJudge(&j, a, sign)
		t := j.window(&d.clock)
		if t.severe >= quorum-1 && j.multiple(t.mean) >= badMultiple && j.surprise(t.mean) > siteCertainty/2 {
			local.add(float32(j.excess(t.mean)), t.count)
		}
	}
	return local
}

// judgeSite sets the status but for the areas. It reports whether trouble has become the new normal.
func (d *Detector) judgeSite() (relearn bool) {
	h := d.hearingOf(nil)
	d.status.Verdict = h.verdict()
	for i, own := range d.readings.signs {
		sign := &d.status.Signs[i]
		sign.Value, sign.HasValue, sign.Samples = own.value, own.samples > 0, own.samples
	}
	fuller := down
	if d.status.Signs[UtilisationUp].Value > d.status.Signs[UtilisationDown].Value {
		fuller = up
	}
	d.status.Link = d.site.load.utilisation(&d.clock, fuller, d.links).link
	d.status.AreaCount, d.status.Resuming = len(d.areas.rows), d.resuming

	since := d.site.raisedSince
	relearn = d.site.follow(&h, d.end)
	d.siteStale = d.siteStale || since != d.site.raisedSince
	return relearn
}

// A listing is a raised area.
type listing struct {
	area      *area
	state     State
	suffering int
}

// judgeAreas judges those that are awake, and returns the raised ones.
func (d *Detector) judgeAreas() (listed []listing) {
	c := &d.clock
	thorough := c.endsSlot()
	d.areaCertainty = areaCertainty(len(d.areas.awake))
	var j judge
	for _, a := range d.areas.awake {
		for i := range a.polls {
			if p := &a.polls[i]; thorough || p.fresh.count > 0 || p.level > calm {
				d.areaJudge(&j, a, i)
				j.closeSecond(thorough)
			}
		}
		if a.load.pipe != nil {
			a.load.closeSecond(c, nil)
		}
		if !a.eventful() {
			continue
		}
		if v := d.judgeArea(a); v.State >= Warning {
			listed = append(listed, listing{a, v.State, v.Suffering})
		}
	}
	return listed
}

func (d *Detector) judgeArea(a *area) Verdict {
	h := d.hearingOf(a)
	v := h.verdict()
	if a.follow(&h, d.end) {
		for i := range a.polls {
			a.polls[i].forget()
		}
		a.raisedSince, v.State = 0, Learning
	}
	return v
}

func (d *Detector) countJudged() {
	d.status.JudgedAreas = 0
	for _, a := range d.areas.awake {
		if h := d.hearingOf(a); h.verdict().State >= Normal {
			d.status.JudgedAreas++
		}
	}
}

// list puts the areas in the status.
func (d *Detector) list(raised []listing) {
	slices.SortFunc(raised, func(a, b listing) int {
		return cmp.Or(cmp.Compare(b.state, a.state), cmp.Compare(b.suffering, a.suffering), a.area.name.compare(b.area.name))
	})
	d.status.RaisedAreas, d.status.Areas, d.status.Merged = len(raised), nil, 0
	for _, l := range raised[:min(len(raised), MaxListed)] {
		h := d.hearingOf(l.area)
		d.status.Areas = append(d.status.Areas, AreaVerdict{l.area.name, h.verdict()})
	}
	if len(d.areas.awake) == 0 {
		d.status.JudgedAreas = 0
	}
	if others := d.areas.others; others != nil {
		d.status.Merged = others.load.clients(&d.clock, maxSlots)
	}
}
