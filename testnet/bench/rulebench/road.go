package rulebench

import (
	"math"
	"math/rand/v2"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// These are as in the Linear Road benchmark.
const (
	reportEvery = 30   // seconds
	mile        = 5280 // feet, and the length of a segment
	entryLane   = 0
	exitLane    = 4 // the three between are for travel
)

const (
	carsPerSegment = 60
	tripReports    = 40  // on average
	spell          = 300 // seconds for which an incident lasts
	accidentEvery  = 4   // incidents
	clearSpeed     = 60  // miles an hour, on average
	slowSpeed      = 30
	speedSpread    = 10 // either way
)

const positionEvent = "EVENT Position(id int, seg int, lane int, pos int, speed int);\n"

// A road is a ring, and a car enters it for each that leaves, so it is as full at
// the start as at the end. Cars bunch up where an incident slows them.
type road struct {
	seed              uint64
	segments, seconds int
	troubled          float64 // the share of segments and spells that have an incident
}

type incident struct {
	slow    bool
	crashes int // cars that have yet to stop
}

type car struct {
	id, lane, pos int
	stoppedUntil  int
}

func (r road) traffic(program *lang.Program) []event.Event {
	rng := rand.New(rand.NewPCG(r.seed, 0))
	incidents, position := r.incidents(rng), program.Type("Position")
	cars, entered := make([]car, r.segments*carsPerSegment), 0
	enter := func() car {
		entered++
		return car{id: entered, lane: entryLane, pos: rng.IntN(r.segments * mile)}
	}
	for i := range cars {
		cars[i] = enter()
	}

	var events []event.Event
	for now := range r.seconds {
		for i := now % reportEvery; i < len(cars); i += reportEvery {
			c := &cars[i]
			seg := c.pos / mile
			speed := c.pace(rng, &incidents[now/spell*r.segments+seg], now)
			report := newEvent(position, now, integer(c.id), integer(seg), integer(c.lane), integer(c.pos), integer(speed))
			events = append(events, report)
			if c.lane == exitLane {
				*c = enter()
			} else if speed > 0 {
				c.pos = (c.pos + speed*mile*reportEvery/3600) % (r.segments * mile)
				c.steer(rng)
			}
		}
	}
	return events
}

// incidents has an entry for each segment, spell after spell.
func (r road) incidents(rng *rand.Rand) []incident {
	all := make([]incident, (r.seconds+spell-1)/spell*r.segments)
	for n, i := range rng.Perm(len(all))[:int(math.Ceil(r.troubled*float64(len(all))))] {
		all[i].slow = true
		if n%accidentEvery == accidentEvery-1 {
			all[i].crashes = 2
		}
	}
	return all
}

// pace is the car's speed. The first cars to meet an accident are the ones in it.
func (c *car) pace(rng *rand.Rand, here *incident, now int) int {
	if here.crashes > 0 && c.lane != exitLane && now >= c.stoppedUntil {
		here.crashes--
		c.lane = 1
		c.pos = c.pos/mile*mile + mile/2
		c.stoppedUntil = (now/spell + 1) * spell
	}
	spread := rng.IntN(2*speedSpread+1) - speedSpread
	switch {
	case now < c.stoppedUntil:
		return 0
	case here.slow:
		return slowSpeed + spread
	}
	return clearSpeed + spread
}

func (c *car) steer(rng *rand.Rand) {
	switch {
	case rng.IntN(tripReports) == 0:
		c.lane = exitLane
	case c.lane == entryLane || rng.IntN(4) == 0:
		c.lane = 1 + rng.IntN(3)
	}
}
