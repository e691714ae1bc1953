package site

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

// derive takes what the rules made of the second that has just closed, by the hash
// of each file. It counts in the next. A metric of events that gets nothing is warming.
func (ws *windows) derive(yields map[uint64]catalog.Yield) {
	ws.derived = map[uint64]metric.Derived{}
	for _, m := range ws.open {
		if d, given := m.Derive(yields); given {
			ws.derived[m.hash] = d
		}
	}
}

func (ws *windows) addDerived(m measured, second *second) {
	if !m.window.Running() {
		return
	}
	d, given := ws.derived[m.hash]
	m.addPoints(d.Points)
	m.window.Note(aggregate.Caveats{Unknown: d.Unknown})
	if d.Unsure || d.Blind || !given || !second.follows {
		m.window.Resume(second.tick)
	}
	if d.Blind && m.Due(second.tick) {
		m.window.Abstain()
	}
}
