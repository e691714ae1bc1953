package rulebench

import (
	"math/rand/v2"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// tollRules charge a flat fee for coming into a segment while its signal is at slow.
const tollRules = `
EVENT Position(id int, seg int, lane text, clock int);
EVENT Slow(seg int);
EVENT Flowing(seg int);
CONTEXTS flowing, slow PARTITION BY seg;

SWITCH CONTEXT slow PATTERN Slow CONTEXT flowing;
SWITCH CONTEXT flowing PATTERN Flowing CONTEXT slow;

DERIVE Arrival(here.id, here.seg, here.clock) PATTERN SEQ(NOT Position earlier, Position here)
WHERE earlier.id = here.id AND earlier.clock + 30 = here.clock AND here.lane != "exit"
WITHIN 30s CONTEXT slow;
DERIVE Charge(a.id, a.clock, 5 AS fee) PATTERN Arrival a CONTEXT slow;
`

const (
	tollSegments = 15
	signalEvery  = 150 // seconds in each segment, on average
	longestTrip  = 19  // reports
)

func tollWorkload(config Config) workload {
	return workload{
		Result: Result{Benchmark: Tolls, Workload: "2 rules", Headline: true},
		source: tollRules,
		traffic: func(program *lang.Program) []event.Event {
			return tollTraffic(program, config.Seed, 500*config.Segments)
		},
	}
}

// tollTraffic starts a trip each second. Signals are slow or flowing by the toss of a coin.
func tollTraffic(program *lang.Program, seed uint64, seconds int) (events []event.Event) {
	type trip struct{ id, seg, reports int }
	var due [reportEvery][]trip
	rng, position := rand.New(rand.NewPCG(seed, 0)), program.Type("Position")
	signals := []*event.Type{program.Type("Slow"), program.Type("Flowing")}
	for now := range seconds {
		trips := due[now%reportEvery]
		trips = append(trips, trip{now, rng.IntN(tollSegments), 1 + rng.IntN(longestTrip)})
		going := trips[:0]
		for _, t := range trips {
			lane := "travel"
			t.reports--
			if t.reports == 0 {
				lane = "exit"
			}
			events = append(events, newEvent(position, now, integer(t.id), integer(t.seg), event.TextOf(lane), integer(now)))
			if rng.Float64() < 0.3 {
				t.seg = (t.seg + 1) % tollSegments
			}
			if t.reports > 0 {
				going = append(going, t)
			}
		}
		due[now%reportEvery] = going
		if seg := rng.IntN(signalEvery); seg < tollSegments {
			events = append(events, newEvent(signals[rng.IntN(2)], now, integer(seg)))
		}
	}
	return events
}
