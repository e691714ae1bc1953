package flood

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
)

const (
	// DefaultHold is how long an attack must have stopped to be over, so that its pulses are one attack.
	DefaultHold = 30 * time.Second
	// MaxAttacks is the most that a Tracker follows. Past it, the weaker of new ones wait for room.
	MaxAttacks = 256

	// An attack begins at beginsAt times the least rate, since its first second is seldom whole. It is
	// raised when it is seen again within confirmWithin ticks as a sure flood, and lasts while over lastsAt.
	beginsAt, lastsAt = 0.25, 0.5
	confirmWithin     = 5
	// unseenFor is how long an attack stays open while sites that may see it are missing.
	unseenFor = 10 * time.Minute
	// A target may sharpen or widen by so many bits, and still be that of the same attack.
	driftBits = 8
	// However long an attack has had its target, it takes another that shows for about so many ticks.
	// But one that is far narrower is a new attack by then, since the peak so far was not at it.
	movesAfter = 10
)

// An Attack is a flood over time.
type Attack struct {
	// ID tells it from the others of its Tracker.
	ID uint64
	// Flood is as at Seen, but its Target is the one that has had the most of the attack lately.
	Flood
	Peak Flood // at its strongest tick

	// It began at Began, was raised at the tick Raised, and last showed at the tick Seen.
	Began, Raised, Seen aggregate.Tick
	// Ended is 0 while it is open, and then Seen. EndUnseen says that sites were missing from then on.
	Ended     aggregate.Tick
	EndUnseen bool

	// Sites is how many the answer covered at Seen.
	Sites int

	lead   float64 // of its Target over others that it has shown at, in Strength
	shrunk int     // the ticks in a row in which it has shown far narrower than that
}

// A Tracker follows the floods in the answers of one zone or site. The zero value is ready.
type Tracker struct {
	Hold time.Duration // 0 is DefaultHold

	attacks []*Attack // those with no Raised are yet to be confirmed
	tick    aggregate.Tick
	lastID  uint64
}

// Resume takes up the open attacks of another Tracker, under new IDs.
func (t *Tracker) Resume(open ...Attack) {
	for _, a := range open {
		t.lastID++
		a.ID, a.lead = t.lastID, a.Peak.Strength
		t.attacks = append(t.attacks, &a)
	}
}

// Tick is that of the last answer.
func (t *Tracker) Tick() aggregate.Tick { return t.tick }

// Open gives the attacks that are raised and not over, the earliest first.
func (t *Tracker) Open() (open []Attack) {
	for _, a := range t.attacks {
		if a.Raised != 0 {
			open = append(open, *a)
		}
	}
	return open
}

// Observe takes the next answer, and gives the attacks that it raises or ends. Ticks may be skipped,
// and one that is not later than the last is ignored.
func (t *Tracker) Observe(a *aggregate.Answer, settings *Settings) (changed []Attack) {
	return t.step(a.Tick, a.Sites, Rises(a, settings))
}

func (t *Tracker) step(tick aggregate.Tick, sites int, rises []Flood) (changed []Attack) {
	if tick <= t.tick {
		return nil
	}
	t.tick = tick
	rises = slices.DeleteFunc(rises, func(f Flood) bool { return f.Strength < beginsAt && !f.Sure })
	shown, fresh := t.match(rises)
	var kept []*Attack
	for _, a := range t.attacks {
		before := *a
		if f, found := shown[a]; found {
			a.show(f, tick, sites)
		}
		t.endIfOver(a, sites)
		if a.Raised != 0 && (before.Raised == 0 || a.Ended != 0) {
			changed = append(changed, *a)
		}
		if a.Ended == 0 {
			kept = append(kept, a)
		}
	}
	t.attacks = kept
	for _, f := range fresh[:min(len(fresh), max(MaxAttacks-len(kept), 0))] {
		t.lastID++
		a := &Attack{ID: t.lastID, Flood: f, Peak: f, Began: tick - 1, Seen: tick, Sites: sites}
		t.attacks = append(t.attacks, a)
	}
	return changed
}

// match gives each attack what it shows as now. An attack that shows at its own target takes nothing else.
func (t *Tracker) match(rises []Flood) (shown map[*Attack]Flood, fresh []Flood) {
	shown = map[*Attack]Flood{}
	var rest []Flood
	for _, f := range rises {
		if i := slices.IndexFunc(t.attacks, func(a *Attack) bool { return a.Target == f.Target }); i >= 0 {
			shown[t.attacks[i]] = f
		} else {
			rest = append(rest, f)
		}
	}
	free := slices.DeleteFunc(slices.Clone(t.attacks), func(a *Attack) bool { return shown[a].Target.IsValid() })
	for _, f := range rest {
		i := slices.IndexFunc(free, func(a *Attack) bool { return a.mayDriftTo(f.Target) })
		if i < 0 {
			fresh = append(fresh, f)
			continue
		}
		if other, found := shown[free[i]]; found { // it has fallen into pieces
			f = other.with(f, free[i].Target)
		}
		shown[free[i]] = f
	}
	return shown, fresh
}

func (a *Attack) mayDriftTo(target netip.Prefix) bool {
	return isDrift(a.Target, target) && (a.shrunk < movesAfter || !a.dwarfs(target))
}

func (a *Attack) dwarfs(target netip.Prefix) bool { return target.Bits() >= a.Target.Bits()+apartBits }

func isDrift(from, to netip.Prefix) bool {
	return from.Overlaps(to) && max(from.Bits()-to.Bits(), to.Bits()-from.Bits()) <= driftBits
}

// with adds another piece of the same target.
func (f Flood) with(other Flood, target netip.Prefix) Flood {
	f.Target, f.Strength, f.Sure = target, f.Strength+other.Strength, f.Sure || other.Sure
	for m := range f.Rates {
		f.Rates[m] = f.Rates[m].Plus(other.Rates[m])
	}
	return f
}

func (a *Attack) show(f Flood, tick aggregate.Tick, sites int) {
	if a.Raised != 0 && f.Strength < lastsAt && !f.Sure {
		return
	}
	if a.Raised == 0 && f.Sure {
		a.Raised = tick
	}
	f.Target = a.vote(f, a.Raised == 0 || a.Raised == tick)
	a.Flood, a.Seen, a.Sites = f, tick, sites
	if f.Strength > a.Peak.Strength || a.Raised == tick {
		a.Peak = f
	}
}

// vote chooses the target by a running majority, so one odd second does not move it.
func (a *Attack) vote(f Flood, isNew bool) netip.Prefix {
	switch {
	case f.Target == a.Target:
		a.lead, a.shrunk = a.lead+f.Strength, 0
	case f.Strength > a.lead || isNew:
		a.lead, a.shrunk = f.Strength, 0
		return f.Target
	case a.dwarfs(f.Target):
		a.lead, a.shrunk = a.lead-f.Strength, a.shrunk+1
	default:
		a.lead, a.shrunk = min(a.lead, movesAfter*f.Strength)-f.Strength, 0
	}
	return a.Target
}

func (t *Tracker) endIfOver(a *Attack, sites int) {
	quiet := t.tick.Time().Sub(a.Seen.Time())
	switch {
	case a.Raised == 0 && t.tick-a.Seen >= confirmWithin:
		a.Ended = a.Seen
	case quiet < cmp.Or(t.Hold, DefaultHold):
	case sites >= a.Sites:
		a.Ended = a.Seen
	case quiet >= unseenFor:
		a.Ended, a.EndUnseen = a.Seen, true
	}
}
