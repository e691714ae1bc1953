package congestion

import (
	"slices"
	"time"
)

// An area is a place with a name. A byte more would put it in a larger class of allocation.
type area struct {
	place
	name Area
	ref  areaRef
	busy uint32 // the latest slot with anything of its own
	// A client visits once in each slot in which it has traffic.
	visits, usualVisits float32 // in this window, and in the earlier ones with any
}

// An areaRef names an area in a client's row: its own row, and in the low byte which of
// that row's areas it is, from 1. Votes leave the window long before that comes round.
type areaRef uint32

func refOf(row int) areaRef   { return areaRef(row)<<8 | 1 }
func (r areaRef) row() uint32 { return uint32(r >> 8) }

// successor names the next area in the same row.
func (r areaRef) successor() areaRef { return r&^0xff | (r&0xff%0xff + 1) }

const (
	// An area with no room contends for it with so many visits in a window, and with each multiple of that.
	contendFrom = 12
	// maxContenders are counted in one window. The busiest tend to come first.
	maxContenders = 4096
	// rivals are looked at, in turn, to find a quiet area.
	rivals = 16
)

// areas is a table of them, with a limit.
type areas struct {
	rows       []*area
	index      map[Area]uint32
	awake      []*area // those with anything in the window
	others     *area   // nil until the limit is passed
	limit      int
	hand       int
	capacityOf func(Area) Capacity // it may be nil
	contenders map[Area]int        // the visits of those that found no room
}

func newAreas(limit int, capacityOf func(Area) Capacity) areas {
	return areas{index: map[Area]uint32{}, limit: limit, capacityOf: capacityOf, contenders: map[Area]int{}}
}

// at returns nil if the area has gone.
func (t *areas) at(ref areaRef) *area {
	if ref == 0 || t.rows[ref.row()].ref != ref {
		return nil
	}
	return t.rows[ref.row()]
}

// find returns nil for an area that is not known.
func (t *areas) find(name Area) *area {
	if row, ok := t.index[name]; ok {
		return t.rows[row]
	}
	return nil
}

// add ignores the limit.
func (t *areas) add(c *clock, name Area) *area {
	a := &area{name: name, ref: refOf(len(t.rows)), busy: c.slot}
	a.load.pipe = newPipe(t.capacity(name))
	t.index[name] = a.ref.row()
	t.rows = append(t.rows, a)
	return a
}

func (t *areas) capacity(name Area) Capacity {
	if t.capacityOf == nil || name == Others {
		return Capacity{}
	}
	return t.capacityOf(name)
}

func (t *areas) hasRoom() bool { return len(t.rows) < t.limit }

// found returns a new area or, past the limit, Others, unless the new one is much busier
// than one that it can replace. Only a visit counts as being busy.
func (t *areas) found(c *clock, name Area, visit bool) *area {
	if t.hasRoom() {
		return t.add(c, name)
	}
	if visit && (t.contenders[name] > 0 || len(t.contenders) < maxContenders) {
		t.contenders[name]++
		if a := t.contend(c, name, t.contenders[name]); a != nil {
			return a
		}
	}
	if t.others == nil {
		t.others = t.add(c, Others)
	}
	return t.others
}

func (t *areas) contend(c *clock, name Area, visits int) *area {
	if visits != 1 && visits%contendFrom != 0 {
		return nil
	}
	var quietest *area
	least := float32(visits) / 2
	for range min(rivals, len(t.rows)) {
		t.hand = (t.hand + 1) % len(t.rows)
		a := t.rows[t.hand]
		fixed := a == t.others || a.awake && a.eventful()
		if busyness := a.busyness(c); !fixed && busyness < least {
			quietest, least = a, busyness
		}
	}
	if quietest == nil {
		return nil
	}
	delete(t.index, quietest.name)
	delete(t.contenders, name)
	ref := quietest.ref.successor()
	*quietest = area{name: name, ref: ref, place: place{awake: quietest.awake}, busy: c.slot, usualVisits: float32(visits)}
	quietest.load.pipe = newPipe(t.capacity(name))
	t.index[name] = ref.row()
	return quietest
}

// busyness is in visits a window, and 0 for an area that has been silent for as long as baselines last.
func (a *area) busyness(c *clock) float32 {
	if time.Duration(c.slot-a.busy)*time.Duration(c.slotSeconds)*time.Second > memory {
		return 0
	}
	return max(a.visits, a.usualVisits, 1)
}

// wake has an area closed each second, until its window is empty again.
func (t *areas) wake(c *clock, a *area) {
	a.busy = c.slot
	if !a.awake {
		a.awake = true
		t.awake = append(t.awake, a)
	}
}

// slide begins a slot.
func (t *areas) slide(c *clock) {
	t.awake = slices.DeleteFunc(t.awake, func(a *area) bool {
		// An area sleeps only after a slot with an empty window, in which its levels fell.
		a.awake = c.slot-a.busy <= max(c.slots, 2)
		a.slide(c)
		if !a.awake && a.load.pipe != nil {
			clear(a.load.pipe.closed[:])
		}
		return !a.awake
	})
}

// learn ends a window.
func (t *areas) learn(c *clock, siteTroubled bool) {
	const newest = 1.0 / 8 // the weight of one window in usualVisits
	for _, a := range t.awake {
		a.learn(c, siteTroubled)
		if a.usualVisits == 0 {
			a.usualVisits = a.visits
		}
		a.usualVisits += newest * (a.visits - a.usualVisits)
		a.visits = 0
	}
	clear(t.contenders)
}
