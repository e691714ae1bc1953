package siterules

import (
	"math"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/site/flood"
	"github.com/treeline-net/treeline/node/site/flow"
)

// targetEvery is how many seconds lie between two events for one target.
const targetEvery = 10

// Floods are a site's attacks at one tick, and all its traffic in the second up to that.
type Floods struct {
	Open    []flood.Attack
	Traffic flow.Counts
}

// fields is metricFields for the metric of floods. Rules hear of the attacks, and not of its keys,
// most of which are rises that are no flood.
func (f *Floods) fields(typeID int, w *aggregate.Window) (events [][]event.Value) {
	metric, window, now := event.TextOf(w.Spec().Name), event.IntOf(1), w.Tick()
	began := len(f.Open) > 0
	var packets flood.Rate
	for _, a := range f.Open {
		began = began && a.Raised == now
		if a.Seen != now {
			continue
		}
		packets = packets.Plus(a.Rates[floodkey.Packets])
		if bytes := a.Rates[floodkey.Bytes]; typeID == event.HeavyHitter && (now-a.Raised)%targetEvery == 0 {
			lo, hi := count(min(uint64(bytes.Estimate), f.Traffic.Bytes)), count(uint64(bytes.Hi))
			events = append(events, []event.Value{{}, metric, text(a.Name()), lo, hi, count(f.Traffic.Bytes), window})
		}
	}
	if typeID == event.HeavyHitter {
		return events
	}
	tick := func(name string, lo, hi float64) {
		fields := []event.Value{{}, metric, event.TextOf(name), event.FloatOf(lo), event.FloatOf(hi), window}
		events = append(events, fields)
	}
	tick("targets", float64(len(f.Open)), float64(len(f.Open)))
	tick("packets", packets.Lo, packets.Hi)
	if began {
		tick("began", math.Round(packets.Estimate), math.Round(packets.Estimate))
	}
	if len(f.Open) == 0 {
		tick("calm", float64(f.Traffic.Packets), float64(f.Traffic.Packets))
	}
	return events
}
