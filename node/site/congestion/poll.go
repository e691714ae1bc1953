package congestion

import (
	"time"
)

// A vote is a client's capped score and its level, in two bytes. The zero vote is none.
type vote int16

const voteSteps = 256 // to a score of 1

func newVote(score float32, l level) vote {
	const positive = 1 << 13 // so that the conversion rounds down
	return vote(int32(score*voteSteps+positive+0.5)-positive)<<2 | vote(l+1)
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
	raised, severe int32 // votes at that level or above
}

const levelBits = 21 // holds MaxClients

// A poll is one sign at one place. A vote stands until its client casts another.
// Invariant: a client has at most one standing vote in the window.
type poll struct {
	// These are rings of slots.
	levels [maxSlots]uint64  // how many standing votes have each level, in levelBits each
	sums   [maxSlots]float32 // of their scores
	all    [maxSlots]mean    // with the votes that later slots replaced, which tells how the slot itself was

	squares float32 // of the standing votes since the last lesson
	fresh   mean    // each client's first sample in the open second
	recent  reading // the sign in its own unit

	baseline  baseline
	candidate baseline // the last window, if it was calm

	level  level
	before level // as of a restart, until a window has passed
	streak uint8 // how many of the latest seconds with samples were all bad
	held   uint8 // seconds for which the level may not fall
}

// cast counts a vote in the open slot.
func (p *poll) cast(c *clock, v vote) {
	slot, score := c.back(0), v.score()
	p.levels[slot] += 1 << (levelBits * v.level())
	p.sums[slot] += score
	p.all[slot].add(score, 1)
	p.squares += score * score
}

// withdraw takes back a vote of some second, if there was one and it still counts.
func (p *poll) withdraw(c *clock, v vote, second uint32) {
	if v == 0 || second < c.windowFrom {
		return
	}
	slot, score := c.back(0), v.score()
	if second >= c.slotFrom {
		p.all[slot].add(score, -1)
	} else {
		slot = c.slotOf(second) % maxSlots
	}
	p.levels[slot] -= 1 << (levelBits * v.level())
	p.sums[slot] -= score
	if second >= c.lessonFrom {
		p.squares -= score * score
	}
}

// look adds up the standing votes of the latest slots.
func (p *poll) look(c *clock, slots uint32) (total tally) {
	var levels uint64
	for n := range slots {
		levels += p.levels[c.back(n)]
		total.sum += p.sums[c.back(n)]
	}
	at := func(l level) int32 { return int32(levels >> (levelBits * l) & (1<<levelBits - 1)) }
	total.severe = at(severe)
	total.raised = total.severe + at(raised)
	total.count = total.raised + at(calm)
	return total
}

// voteOn gives the vote for a score, with the baseline standing for the usual one.
// Until there is a baseline, a vote has no level and a time no cap.
func (p *poll) voteOn(r *rule, score, usual float32) vote {
	if !p.baseline.learnt() {
		if !r.isTime() {
			score = min(score, 1)
		}
		return newVote(score, calm)
	}
	excess := score - p.baseline.Mean
	if reach := r.reach(usual); excess > reach {
		excess = reach
	}
	return newVote(p.baseline.Mean+excess, r.voteLevel(usual, excess))
}

func (p *poll) window(c *clock) tally { return p.look(c, c.slots) }

// slide empties the slot that has just left the window.
func (p *poll) slide(c *clock) {
	if p.all[c.back(1)].count == 0 {
		p.streak = 0
	}
	left := c.back(c.slots)
	p.levels[left], p.sums[left], p.all[left] = 0, 0, mean{}
	if c.second == c.lessonFrom {
		p.squares = 0
	}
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
		window.Votes += float32(p.all[c.back(n)].count)
	}
	window.Mean = float32(t.value())
	window.Variance = max(p.squares/float32(t.count)-window.Mean*window.Mean, 0)
	window.Value = float32(p.recent.value())
	return window
}

// forget keeps the votes, which clients may yet take back.
func (p *poll) forget() {
	p.baseline, p.candidate = baseline{}, baseline{}
	p.level, p.before, p.streak, p.held = calm, calm, 0, 0
}
