package congestion

import (
	"cmp"
	"slices"
	"time"
)

// A Detector turns a site's deltas into its Status.
type Detector struct {
	config   Config
	namer    namer
	links    []Link
	batch    batch
	text     [16]byte // for a key outside the batch
	readings readings
	status   Status
	end      int64 // of the last Close
	idle     bool  // as of then, and nothing has happened since
	wasIdle  bool  // as of then
	knowledge
}

// knowledge is all that Relearn forgets.
type knowledge struct {
	clock  clock
	closed bool // the clock's open second has been judged, and the next not yet begun

	site     place       // with the votes of all clients
	settled  [voted]poll // those whose areas have a baseline, by how far they are above it
	areas    areas
	clients  clients
	answers  [finWait + 1][]answer // by the second in which they count
	finsFrom uint32                // no FIN votes before this second

	// The latest slots with anything at all, with download segments, and with flow records.
	busy, tcpSlot, exportSlot uint32
	areaCertainty             float64
	resuming                  bool // an area was raised before a restart, less than a window ago

	storedSite string
	siteStale  bool // that is out of date
}

// New returns a detector that starts from baselines, which may be the zero value.
// It ignores any part of them that Check refuses.
func New(config Config, baselines Baselines) *Detector {
	config.Window = cmp.Or(config.Window, time.Minute)
	d := &Detector{config: config, namer: namer{config.Areas, config.Mask}, idle: true, wasIdle: true}
	d.readings.length = config.Window
	d.restart(baselines)
	d.judgeSite()
	return d
}

// restart forgets all but the baselines that it is given.
func (d *Detector) restart(baselines Baselines) {
	c := newClock(d.config.Window)
	d.knowledge = knowledge{
		clock: c, areas: newAreas(cmp.Or(d.config.MaxAreas, DefaultMaxAreas), d.config.CapacityOf),
		// A client's unanswered FIN, or its answer, comes to count well after its last packet.
		clients: clients{keep: c.slots + 2*finWait/c.slotSeconds + 1},
	}
	d.site.load.pipe = newPipe(d.config.Capacity)
	d.recall(baselines)
	d.areaCertainty = areaCertainty(len(d.areas.rows))
}

// Relearn forgets the baselines, and the areas. The status shows it from the next Close.
func (d *Detector) Relearn() {
	d.restart(Baselines{})
	d.idle = false
}

// SetLinks replaces the links whose utilisation is measured. The fullest speaks for the site.
func (d *Detector) SetLinks(links []Link) {
	if !slices.Equal(links, d.links) {
		d.links, d.idle = slices.Clone(links), false
	}
}

// Status is as of the last Close.
func (d *Detector) Status() Status { return d.status }

// Idle reports whether Close can change nothing until another delta is added.
func (d *Detector) Idle() bool { return d.idle }

// Close makes the open second the one before end, and judges the window that
// ends there. Calls rise by whole seconds, and may jump.
func (d *Detector) Close(end int64) {
	seconds := (end - d.end) / int64(time.Second)
	if d.wasIdle {
		seconds = 1 // the clock stands still while there is nothing to forget
	}
	d.end = end
	if !d.idle {
		d.readings.close(end)
	}
	for ; seconds > 0 && !d.idle; seconds-- {
		d.closeSecond()
		if d.pollsEmpty() {
			break // the rest of a jump, which may be years, would change nothing
		}
	}
	d.wasIdle = d.idle
}

// begin opens the next second, if it is not open yet. Until then, Explain sees the window that was judged.
func (d *Detector) begin() {
	d.idle = false
	if d.closed {
		d.advance()
	}
}

func (d *Detector) advance() {
	c := &d.clock
	slides := c.endsSlot()
	c.advance()
	d.closed = false
	if !slides {
		return
	}
	d.site.slide(c)
	for i := range d.settled {
		d.settled[i].slide(c)
	}
	d.areas.slide(c)
}

func (d *Detector) closeSecond() {
	d.begin()
	d.countBatch()
	d.countAnswers()
	d.closed = true
	d.judgePolls()
	listed := d.judgeAreas()
	relearn := d.judgeSite()
	if d.clock.endsWindow() {
		d.learn()
		d.judgeSite() // a first baseline counts at once
		d.countJudged()
	}
	d.list(listed)
	d.idle = d.pollsEmpty() && d.readings.empty()
	if relearn {
		d.Relearn()
	}
}

// pollsEmpty reports whether all votes have left the window, and none is still to count.
func (d *Detector) pollsEmpty() bool {
	waiting := slices.ContainsFunc(d.answers[:], func(due []answer) bool { return len(due) > 0 })
	return d.clock.slot-d.busy >= max(d.clock.slots, 2) && !waiting
}

func (d *Detector) learn() {
	c := &d.clock
	d.areas.learn(c, d.site.troubled)
	for i := range d.settled {
		d.settled[i].learn(c, d.site.troubled)
		d.settled[i].before = calm
	}
	d.site.learn(c, d.site.troubled)
	if d.resuming {
		for _, a := range d.areas.rows {
			a.resumed = false
		}
	}
	d.resuming, d.siteStale = false, true
}
