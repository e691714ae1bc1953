package congestion

// A place is the site, or one of its areas.
type place struct {
	polls [voted]poll
	load  load

	raisedSince int64 // 0 unless clients raised it, and it has not been calm since
	troubled    bool  // they did so in the window that is to be learnt next
	// resumed is set for a window, if it was raised before a restart. In a few
	// seconds of votes nothing stands out from the noise, which is no recovery.
	resumed bool
	awake   bool // it is an area in areas.awake
}

func (p *place) slide(c *clock) {
	p.load.slide(c)
	for i := range p.polls {
		p.polls[i].slide(c)
	}
}

// learn ends a window.
func (p *place) learn(c *clock, siteTroubled bool) {
	for i := range p.polls {
		p.polls[i].learn(c, p.troubled || siteTroubled)
		p.polls[i].before = calm
	}
	p.troubled, p.resumed = false, false
}

// follow notes a verdict, and reports whether the trouble has become the new normal. A
// place that cannot be judged stays in trouble: a quiet night does not show that it is
// over, and nor do the first few votes of the morning, if they are high.
func (p *place) follow(h *hearing, end int64) (relearn bool) {
	switch {
	case h.weight > calm:
		p.troubled = true
		if p.raisedSince == 0 {
			p.raisedSince = end
		}
		return end-p.raisedSince >= int64(relearnAfter)
	case h.covered && !h.high && !p.resumed:
		p.raisedSince = 0
	}
	return false
}

// eventful reports whether the place needs a verdict: in calm, an area gets one only when asked.
func (p *place) eventful() bool {
	for i := range p.polls {
		if p.polls[i].level > calm {
			return true
		}
	}
	return p.raisedSince != 0 || p.load.full != [ways]bool{}
}
