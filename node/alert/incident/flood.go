package incident

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flood"
)

// floodHold is how long a flood must have stopped, in plain sight, to be over.
const floodHold = aggregate.Tick(flood.DefaultHold / time.Second)

// A measure is how an incident words one of a flood's rates.
type measure struct {
	by, peak string
	unit     aggregate.Unit
	factor   float64
}

var measures = [floodkey.Measures]measure{
	floodkey.Packets: {"packets", "packets", aggregate.PacketsPerSecond, 1},
	floodkey.Bytes:   {"bytes", "bits", aggregate.BitsPerSecond, 8},
	floodkey.SYNs:    {"syns", "syns", "SYNs/s", 1},
}

var directions = map[flowkey.Direction]string{flowkey.In: "inbound", flowkey.Out: "outbound"}

// takeFloods leaves it to package flood to say which attacks show. When an incident ends it
// decides itself, since it knows by which sites each enters, and may have adopted it.
func (t *Tracker) takeFloods(a *aggregate.Answer, firstLook bool) {
	if firstLook {
		t.floodsSince = a.Tick
	}
	var settings *flood.Settings
	if t.FloodSettings != nil {
		settings = t.FloodSettings()
	}
	t.attacks.Observe(a, settings)
	for _, attack := range t.attacks.Open() {
		if attack.Seen == a.Tick {
			t.sightFlood(attack)
		}
	}
	for _, k := range t.open(Flood) {
		if tickOf(k.GetSeen()) < a.Tick && t.covers(a, k.Incident) {
			k.noteQuiet(a.Tick)
		}
	}
}

// noteQuiet takes a tick that covers a flood's sites and does not show it. A site that is late now and then
// does not start the wait again, or a flood at a busy site would never end.
func (k *track) noteQuiet(now aggregate.Tick) {
	seen := tickOf(k.GetSeen())
	if k.quietSince <= seen || now-k.quietAt > blindTime {
		k.quietSince = now
	}
	k.quietAt = now
	switch {
	case now+1-k.quietSince < floodHold:
	case k.quietSince-seen > blindTime:
		k.endUnseen(k.quietSince)
	default:
		k.endAt(seen)
	}
}

func (t *Tracker) sightFlood(attack flood.Attack) {
	trouble := &Incident{
		Kind: Flood, Zone: string(dht.Root), Target: new(attack.Name()),
		Began: stamp(attack.Began), BeginningUnseen: attack.Began < t.floodsSince,
	}
	// An attack within another's target is an incident of its own, unless that one was adopted.
	tracks := t.sight(trouble, attack.Seen, func(k *track) bool {
		return k.attack == attack.ID || k.attack == 0 || k.GetTarget() == attack.Name()
	})
	for _, k := range tracks {
		k.attack, k.By = attack.ID, new(measures[attack.Peak.By].by)
		if t.Mask != nil && mayBeCut(attack.Target.String(), t.Mask()) && !t.Mask().Hides(attack.Target) {
			k.cutBits = max(k.cutBits, attack.Target.Bits())
		}
		k.retarget(attack)
		for m, rate := range attack.Peak.Rates {
			if rate.Lo > 0 || floodkey.Measure(m) != floodkey.SYNs {
				notePeak(k.Incident, measures[m].peakOf(rate, attack.Seen))
			}
		}
	}
}

func (m measure) peakOf(rate flood.Rate, at aggregate.Tick) *treelinev1.Peak {
	scaled := &treelinev1.Range{Lo: m.factor * rate.Lo, Hi: m.factor * rate.Hi}
	return &treelinev1.Peak{Name: m.peak, Range: scaled, Unit: string(m.unit), Time: stamp(at)}
}

func (k *track) retarget(attack flood.Attack) {
	if k.GetTarget() != attack.Name() {
		k.Target, k.Filters = new(attack.Name()), nil
		k.inquiry.due, k.inquiry.last = attack.Seen, 0
		k.changed()
	}
	k.Direction, k.Blackhole = nil, new(attack.Target.String())
	if direction, known := directions[attack.Direction]; known {
		k.Direction = &direction
	}
	if attack.Direction == flowkey.Out || k.isCut() { // an outbound target is not the operator's to cut off
		k.Blackhole = nil
	}
}

// isCut stays true after a mask is lifted, until the target has sharpened.
func (k *track) isCut() bool { return targetOf(k.Incident).Bits() <= k.cutBits }

// covers reports whether an answer has every site by which a flood enters. If those are not all
// known, any site may be one that has reported since it began.
func (t *Tracker) covers(a *aggregate.Answer, i *Incident) bool {
	if sites := namesOf(i.GetSites()); len(sites) > 0 && len(sites) < MaxSites {
		return !slices.ContainsFunc(sites, func(site string) bool { return mayLack(a, dht.Site(site)) })
	}
	lostBefore := func(site dht.Site) bool {
		return slices.ContainsFunc(t.open(Coverage), func(k *track) bool {
			lost := siteIn(k.Incident, string(site))
			return lost != nil && lost.GetUntil() == nil && tickOf(lost.GetSince()) <= tickOf(i.GetBegan())
		})
	}
	allNamed := len(a.Missing) == a.Expected-a.Sites
	return allNamed && !slices.ContainsFunc(a.Missing, func(site dht.Site) bool { return !lostBefore(site) })
}
