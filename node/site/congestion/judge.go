package congestion

import (
	"cmp"
	"math"
	"slices"
)

const (
	// quorum is the fewest clients that can judge a sign, and the fewest that must suffer to raise it.
	quorum = 3
	// A large rise is judged on its own votes once each second has been badMultiple times the
	// baseline for some seconds. Areas are many, so chance lengthens a burst in one of them more
	// often, and they take longer. Losses come in bursts, so a ratio takes twice as long.
	badMultiple, largeMultiple = 2, 4
	siteSeconds, areaSeconds   = 6, 8
	// lastingDoubt is how much less surprising a window may be without its worst slots.
	lastingDoubt = 6
	// widely is the share of a place's clients whose trouble is that of the whole.
	widely = 0.2
)

// A judge holds a poll against its baseline.
type judge struct {
	*poll
	rule  *rule
	clock *clock
	// usual is the score that the baseline's mean stands for. They differ where
	// votes are relative to areas' baselines.
	usual float64
	// leastVariance is that of the site's clients: what befalls them can befall those of any area.
	leastVariance float64
	quickSeconds  uint32  // for which a large rise must hold
	certainty     float64 // the surprise that raises the sign
	// outstanding, which only the site has, adds up how far the clients of
	// the areas that stand out are above their baselines.
	outstanding func() mean
}

func (j *judge) excess(m mean) float64   { return m.value() - float64(j.baseline.Mean) }
func (j *judge) multiple(m mean) float64 { return j.rule.multiple(j.usual, j.excess(m)) }

func (j *judge) surprise(m mean) float64 {
	reach := float64(j.rule.reach(float32(j.usual)))
	variance := max(float64(j.baseline.Variance), j.leastVariance)
	return surprise(float64(m.count), j.excess(m), float64(j.baseline.Votes), variance, reach)
}

// able asks one client less of a raised sign, lest it flap at the limit.
func (j *judge) able(window tally) bool {
	return j.baseline.learnt() && (window.count >= quorum || j.level > calm && window.count >= quorum-1)
}

// closeSecond sets the level. In calm, only a thorough one looks at the whole window.
func (j *judge) closeSecond(thorough bool) {
	if j.fresh.count > 0 {
		if j.baseline.learnt() && j.multiple(j.fresh) >= badMultiple {
			j.streak = min(j.streak, 2*areaSeconds) + 1
		} else {
			j.streak = 0
		}
		j.fresh = mean{}
	}
	if !thorough && j.level == calm && !j.sustained() {
		return
	}
	window := j.window(j.clock)
	if !j.able(window) || j.outOfStep() {
		j.level, j.held = calm, 0
		return
	}
	next := j.byWindow(window)
	if next > j.level {
		j.hold(j.clock.slotSeconds)
	}
	if j.sustained() && j.largeRise() {
		// By the time that this runs out, the rise shows in the window.
		next = severe
		j.hold((j.clock.windowSeconds() + 1) / 2)
	}
	if j.held > 0 {
		j.held--
		next = max(next, j.level)
	}
	j.level = next
}

func (j *judge) hold(seconds uint32) { j.held = uint8(min(seconds, math.MaxUint8)) }

// outOfStep reports whether FIN-No-ACK is no higher than usual by plain count. Votes can say
// otherwise when a late feed catches up, which brings the unanswered at once while answers wait.
func (j *judge) outOfStep() bool {
	return j.rule == &rules[FINNoACK] && j.recent.value() <= j.rule.lower*float64(j.baseline.Value)
}

func (j *judge) byWindow(window tally) level {
	was := j.level
	if j.clock.endsWindow() {
		was = max(was, j.before) // what was raised before a restart need not be proved again
	}
	next := j.rule.level(was, j.multiple(window.mean))
	switch {
	case next == calm || window.raised < quorum-1 || !j.widespread(window.mean):
		return calm
	case was == calm && (window.raised < quorum || !j.beyondChance(window.mean) || !j.lasts()):
		return calm
	case was < severe && window.severe < quorum:
		return raised
	}
	return next
}

func (j *judge) beyondChance(m mean) bool {
	return j.excess(m) > j.baseline.usualExcess() && j.surprise(m) > j.certainty
}

func (j *judge) sustained() bool {
	seconds := min(max(j.clock.windowSeconds()/4, 1), j.quickSeconds)
	if j.rule.isTime() {
		return uint32(j.streak) >= seconds
	}
	if uint32(j.streak) < 2*seconds {
		return false
	}
	// One lossy download can make each second bad, but not a slot of many clients. A burst reaches two slots.
	for n := range min(3, j.clock.slots) {
		if slot := j.all[j.clock.back(n)]; slot.count == 0 || j.multiple(slot) < severeFrom {
			return false
		}
	}
	return true
}

// largeRise reports whether the votes since the start of any slot prove one.
func (j *judge) largeRise() bool {
	for slots := range j.clock.slots {
		t := j.look(j.clock, slots+1)
		many := t.severe >= quorum && float64(t.severe) >= widely*float64(t.count)
		if many && j.multiple(t.mean) >= largeMultiple && j.beyondChance(t.mean) {
			return true
		}
	}
	return false
}

// lasts reports whether the sign is still raised in the better half of the window's
// slots, which a burst or two of some seconds do not reach.
func (j *judge) lasts() bool {
	var ring [maxSlots]mean
	slots := ring[:j.clock.slots]
	for n := range slots {
		slots[n] = j.all[j.clock.back(uint32(n))]
	}
	above := func(m mean) float32 { return m.sum - j.baseline.Mean*float32(m.count) }
	slices.SortFunc(slots, func(a, b mean) int { return cmp.Compare(above(a), above(b)) })
	var better mean
	for _, m := range slots[:(len(slots)+1)/2] {
		better = better.plus(m)
	}
	return better.count > 0 && j.multiple(better) >= j.rule.lower && j.surprise(better) > j.certainty-lastingDoubt
}

// widespread reports whether the site's sign is high without the areas that stand out, or
// those hold many of its clients. Otherwise the trouble is theirs.
func (j *judge) widespread(window mean) bool {
	if j.outstanding == nil {
		return true
	}
	local := j.outstanding()
	if local.count == 0 || float64(local.count) >= widely*float64(window.count) {
		return true
	}
	rest := mean{window.count - local.count, window.sum - local.sum - j.baseline.Mean*float32(local.count)}
	if j.level > calm {
		return j.multiple(rest) >= j.rule.lower
	}
	return j.multiple(rest) >= j.rule.raise && j.beyondChance(rest)
}
