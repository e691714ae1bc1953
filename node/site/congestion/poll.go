package congestion

import (
	"math"
	"time"
)

// A vote is a client's capped score and its level, in two bytes. The zero vote is none.
type vote int16

const voteSteps = 256 // to a score of 1

func newVote(score float64, l level) vote {
	return vote(math.Floor(score*voteSteps+0.5))<<2 | vote(l+1)
}

func (v vote) score() float32 { return float32(v>>2) / voteSteps }
func (v vote) level() level   { return level(v&3) - 1 }

// A mean is of scores.
type mean struct {
	count int32
	sum   float32
}

func (m *mean) add(score float32, times int32) {
	m.count += times
	m.sum += float32(times) * score
}

func (m mean) plus(other mean) mean { return mean{m.count + other.count, m.sum + other.sum} }
func (m mean) value() float64       { return float64(m.sum) / float64(m.count) }

// A tally adds up the votes of different clients.
type tally struct {
	mean
	squares        float32
	raised, severe int32 // votes at that level or above
}

// cast counts a vote, or with times -1 takes it back.
func (t *tally) cast(v vote, times int32) {
	score := v.score()
	t.add(score, times)
	t.squares += float32(times) * score * score
	if v.level() >= raised {
		t.raised += times
	}
	if v.level() == severe {
		t.severe += times
	}
}

// A poll is one sign at one place.
// Invariant: a client has at most one vote in all the slots' standing tallies together.
type poll struct {
	ring [maxSlots]struct {
		standing tally // the votes that no later one has replaced
		all      mean  // those too, which tells how the slot itself was
	}
	fresh  mean    // each client's first sample in the open second
	recent reading // the sign in its own unit

	baseline  baseline
	candidate baseline // the last window, if it was calm

	level  level
	before level  // as of a restart, until a window has passed
	streak uint8  // how many of the latest seconds with samples were all bad
	held   uint32 // seconds for which the level may not fall
}

// replace counts a client's vote in the open slot, and takes back the one that it cast in another.
func (p *poll) replace(c *clock, old vote, oldSlot uint32, v vote) {
	p.withdraw(c, old, oldSlot)
	open := &p.ring[c.back(0)]
	open.standing.cast(v, 1)
	open.all.add(v.score(), 1)
}

func (p *poll) withdraw(c *clock, v vote, slot uint32) {
	if v == 0 || !c.holds(slot) {
		return
	}
	p.ring[slot%maxSlots].standing.cast(v, -1)
	if slot == c.slot {
		p.ring[slot%maxSlots].all.add(v.score(), -1)
	}
}

// look adds up the standing votes of the latest slots.
func (p *poll) look(c *clock, slots uint32) (total tally) {
	for n := range slots {
		t := &p.ring[c.back(n)].standing
		total = tally{total.plus(t.mean), total.squares + t.squares, total.raised + t.raised, total.severe + t.severe}
	}
	return total
}

func (p *poll) window(c *clock) tally { return p.look(c, c.slots) }

// slide empties the slot that has just left the window.
func (p *poll) slide(c *clock) {
	if p.ring[c.back(1)].all.count == 0 {
		p.streak = 0
	}
	left := &p.ring[c.back(c.slots)]
	left.standing, left.all = tally{}, mean{}
	p.recent = reading{p.recent.sum / 2, p.recent.samples / 2}
	if p.recent.samples > 0 && p.window(c).count == 0 {
		p.recent = reading{}
	}
}

// learn ends a window. Trouble takes a while to show, so a window is learnt only when the one
// after it was calm too. A poll with no baseline cannot wait for that, and learns at once.
func (p *poll) learn(c *clock, troubled bool) {
	confirmed := p.candidate
	p.candidate = baseline{}
	switch {
	case troubled:
	case !p.baseline.learnt():
		p.baseline.learn(p.lesson(c), 0)
	default:
		p.baseline.learn(confirmed, time.Duration(c.windowSeconds())*time.Second)
		p.candidate = p.lesson(c)
	}
}

// lesson is the window as a baseline.
func (p *poll) lesson(c *clock) (window baseline) {
	t := p.window(c)
	if t.count == 0 {
		return window
	}
	for n := range c.slots {
		window.Votes += float32(p.ring[c.back(n)].all.count)
	}
	window.Mean = float32(t.value())
	window.Variance = max(t.squares/float32(t.count)-window.Mean*window.Mean, 0)
	window.Value = float32(p.recent.value())
	return window
}

// forget keeps the votes, which clients may yet take back.
func (p *poll) forget() { *p = poll{ring: p.ring, recent: p.recent} }
