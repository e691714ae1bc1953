package flood

import (
	"maps"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/aggregate"
)

const (
	// MaxRemembered is the most usual rates that outlast a restart. With more, a site learns as a new one does.
	MaxRemembered = 8192
	// Only those of at least this share of a least rate do. The others are learnt again at once.
	rememberFrom  = 1.0 / 16
	rememberEvery = 60 // ticks
	// After longer than this, the tide may have turned, and a site learns as a new one does.
	recallFor = time.Hour

	memoryFormat = 1
)

// A Memory is what a site needs to tell a flood from a busy server after a restart. It is never changed.
type Memory struct {
	Format int                    `json:"format"`
	Tick   aggregate.Tick         `json:"tick"`
	Usual  map[netip.Prefix]Rates `json:"usual"` // nil if they are not known
	Open   []OpenAttack           `json:"open"`
}

// An OpenAttack is one that the site's rules have heard of.
type OpenAttack struct {
	Target netip.Prefix   `json:"target"`
	Raised aggregate.Tick `json:"raised"`
}

// Memory is as of the last minute, and of the last change among the attacks. It may be nil.
func (w *Watch) Memory() *Memory { return w.memory }

func (w *Watch) remember(tick aggregate.Tick) {
	var heavy []usualRate
	for _, usual := range w.usuals.all {
		if _, strength := usual.rates.against(w.settings.Least(usual.block.prefix())); strength >= rememberFrom {
			heavy = append(heavy, usual)
		}
	}
	m := &Memory{Format: memoryFormat, Tick: tick}
	if w.age > learnFor && len(heavy) <= MaxRemembered {
		m.Usual = map[netip.Prefix]Rates{}
		for _, usual := range heavy {
			m.Usual[usual.block.prefix()] = usual.rates
		}
	}
	for _, a := range w.tracker.Open() {
		m.Open = append(m.Open, OpenAttack{a.Target, a.Raised})
	}
	if w.age <= learnFor && w.recall != nil { // it knows no better yet
		m.Usual = maps.Clone(w.memory.Usual)
		maps.DeleteFunc(m.Usual, func(prefix netip.Prefix, _ Rates) bool { return w.mask.Hides(prefix) })
	}
	w.memory, w.stale = m, false
}

func (w *Watch) resume(m *Memory, since aggregate.Tick) {
	if m == nil || m.Format != memoryFormat || since.Time().Sub(m.Tick.Time()).Abs() > recallFor {
		return
	}
	if m.Usual != nil {
		w.recall = map[block]Rates{}
	}
	for prefix, rates := range m.Usual {
		w.recall[blockOf(prefix)] = rates
	}
	for _, a := range m.Open {
		at := Flood{Target: a.Target}
		w.tracker.Resume(Attack{Flood: at, Began: a.Raised, Raised: a.Raised, Seen: since, Sites: 1})
	}
}
