package congestion

import "time"

// maxSlots is into how many slots a window is cut, unless it has too few seconds.
const maxSlots = 6

// A clock counts the seconds in which a detector had anything to do, and cuts them into slots.
// Votes leave the window a slot at a time.
type clock struct {
	slots, slotSeconds uint32 // the window's shape
	second             uint32 // the open one, from 0
	slot               uint32 // the open one; those near 0 are never used, so 0 is long ago
	// The first seconds of the open slot, of the sliding window, and of the whole window that is learnt next.
	slotFrom, windowFrom, lessonFrom uint32

	// A feed may bring traffic late, and then that of many seconds in one.
	before [maxSlots]uint32 // by how many seconds each slot's earliest traffic precedes the slot
	behind uint32           // how late the open second's latest traffic is
}

const firstSlot = 1 << 8

func newClock(window time.Duration) clock {
	seconds := max(uint32(window/time.Second), 1)
	slotSeconds := (seconds + maxSlots - 1) / maxSlots
	return clock{slots: (seconds + slotSeconds - 1) / slotSeconds, slotSeconds: slotSeconds, slot: firstSlot}
}

func (c *clock) advance() {
	c.second++
	c.slot = c.slotOf(c.second)
	c.slotFrom = c.second - c.second%c.slotSeconds
	c.lessonFrom = c.second - c.second%c.windowSeconds()
	c.windowFrom = c.slotFrom - min(c.slotFrom, c.windowSeconds()-c.slotSeconds)
	c.behind = 0
	if c.second == c.slotFrom {
		c.before[c.back(0)] = 0
	}
}

// overdue notes that the open second has traffic of so many seconds ago, which is its latest so far.
func (c *clock) overdue(seconds uint32) {
	intoSlot := c.second - c.slotFrom
	c.before[c.back(0)] = max(c.before[c.back(0)], seconds-min(seconds, intoSlot))
	c.behind = seconds
	if seconds == 1 { // the open second's own traffic may follow
		c.behind = 0
	}
}

func (c *clock) slotOf(second uint32) uint32 { return firstSlot + second/c.slotSeconds }

func (c *clock) windowSeconds() uint32 { return c.slots * c.slotSeconds }

// holds reports whether a slot is still in the window.
func (c *clock) holds(slot uint32) bool { return c.slot-slot < c.slots }

// back is the place in a ring of the nth slot before the open one.
func (c *clock) back(n uint32) uint32 { return (c.slot - n) % maxSlots }

// endsSlot and endsWindow are about the open second. Windows follow one another from the first second.
func (c *clock) endsSlot() bool   { return (c.second+1)%c.slotSeconds == 0 }
func (c *clock) endsWindow() bool { return (c.second+1)%c.windowSeconds() == 0 }

// secondsOf is the time that the traffic of the open slot and so many before it took. That is
// their length, as far as there were any, unless a late feed has caught up in them.
func (c *clock) secondsOf(closed uint32) float64 {
	lengthOf := func(closed uint32) uint32 { return min(closed*c.slotSeconds+c.second-c.slotFrom, c.second) + 1 }
	seconds := float64(lengthOf(closed))
	for n := range closed + 1 {
		seconds = max(seconds, float64(lengthOf(n))+float64(c.before[c.back(n)])-float64(c.behind))
	}
	return seconds
}
