package rulebench

import (
	"fmt"
	"strings"

	"github.com/treeline-net/treeline/node/rules"
)

// detection derives each segment's context from its traffic. No plan can suspend it on a clear road.
const detection = positionEvent + `
CONTEXTS clear, congestion, accident PARTITION BY seg;

-- Fifty cars make a hundred reports in a minute.
SWITCH CONTEXT congestion PATTERN Position p WITHIN 1m HAVING count(p) > 100 AND mean(p.speed) < 40 CONTEXT clear;
SWITCH CONTEXT clear PATTERN Position p WITHIN 1m HAVING count(p) > 20 AND mean(p.speed) >= 45 CONTEXT congestion;

DERIVE PRIVATE Stopped(d.id, d.pos) PATTERN SEQ(Position a, Position b, Position c, Position d)
WHERE a.speed = 0 AND b.speed = 0 AND c.speed = 0 AND d.speed = 0
  AND a.id = d.id AND b.id = d.id AND c.id = d.id AND a.pos = d.pos
WITHIN 90s;
DERIVE Crash(a.pos) PATTERN AND(Stopped a, Stopped b) WHERE a.pos = b.pos AND a.id < b.id WITHIN 30s;
SWITCH CONTEXT accident PATTERN Crash CONTEXT clear, congestion;
SWITCH CONTEXT clear PATTERN SEQ(Crash c, NOT Crash later) WITHIN 1m CONTEXT accident;
`

// A service is a rule that is bound to contexts.
type service struct {
	text     string
	within   int // seconds
	contexts string
}

// write gives the rule, with a suffix to its name and some milliseconds more of WITHIN.
func (s service) write(suffix string, longer int) string {
	text := strings.Replace(s.text, "(", suffix+"(", 1)
	return fmt.Sprintf("DERIVE %s WITHIN %dms CONTEXT %s;\n", text, 1000*s.within+longer, s.contexts)
}

var (
	entered = service{`Entered(p.id) PATTERN SEQ(NOT Position before, Position p)
		WHERE before.id = p.id AND p.lane != 4`, 30, "congestion, accident"}
	toll = service{`Toll(e.id, 2 * (count(p) / 2 - 50) * (count(p) / 2 - 50) AS amount) PATTERN OR(Position p, Entered e)
		HAVING e.id IS NOT NULL AND count(p) > 100`, 60, "congestion"}
	warning = service{`Warning(e.id, c.pos) PATTERN SEQ(Crash c, Entered e) SELECT LAST`, 60, "accident"}

	braking = service{`Braking(b.id) PATTERN SEQ(Position a, Position b)
		WHERE a.id = b.id AND a.speed - b.speed > 17`, 30, "congestion, accident"}
	weaving = service{`Weaving(c.id) PATTERN SEQ(Position a, Position b, Position c)
		WHERE a.id = b.id AND b.id = c.id AND a.lane != b.lane AND b.lane != c.lane`, 60, "congestion"}
	tailgating = service{`Tailgating(b.id) PATTERN SEQ(Position a, Position b)
		WHERE a.lane = b.lane AND a.pos - b.pos > 0 AND a.pos - b.pos < 30`, 1, "congestion"}
	slowLane = service{`SlowLane(p.lane, mean(p.speed) AS speed) PATTERN Position p
		GROUP BY p.lane HAVING count(p) > 10 AND mean(p.speed) < 28`, 60, "congestion"}
	delayed = service{`Delayed(p.id) PATTERN Position p
		GROUP BY p.id HAVING count(p) > 4 AND mean(p.speed) < 25`, 120, "congestion"}
	queue = service{`Queue(p.pos, count(p) AS reports) PATTERN Position p
		GROUP BY p.pos - p.pos % 528 HAVING count(p) > 30`, 60, "accident"}
	speeding = service{`Speeding(p.id) PATTERN SEQ(Crash c, Position p)
		WHERE p.lane = 1 AND p.speed > 38 SELECT LAST`, 60, "accident"}

	linearRoad  = []service{entered, toll, warning}
	controlRoom = []service{entered, toll, warning, braking, weaving, tailgating, slowLane, delayed, queue, speeding}
)

const (
	roadSeconds   = 4 * spell
	headlineShare = 0.02 // half an hour a day
)

func roadRules(services []service) string {
	var b strings.Builder
	for _, s := range services {
		b.WriteString(s.write("", 0))
	}
	return detection + b.String()
}

func contextWorkloads(config Config) (all []workload) {
	for _, services := range [][]service{linearRoad, controlRoom} {
		source, name := roadRules(services), fmt.Sprintf("%d rules", len(services))
		for _, share := range []float64{0.01, headlineShare, 0.05, 0.1, 0.3, 1} {
			headline := len(services) == len(controlRoom) && share == headlineShare
			all = append(all, workload{
				Result:   Result{Benchmark: Contexts, Workload: name, Headline: headline},
				source:   source,
				traffic:  road{config.Seed, config.Segments, roadSeconds, share}.traffic,
				baseline: &rules.Options{NoPushDown: true},
			})
		}
	}
	return all
}
