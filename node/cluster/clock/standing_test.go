package clock_test

import (
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/cluster/clock"
)

func TestStanding(t *testing.T) {
	// A round asks some peers, of whom some reply, while the clock is set ahead.
	type round struct {
		peers, replies int
		ahead          time.Duration
		skewed         bool
	}
	const hour = time.Hour
	for name, rounds := range map[string][]round{
		"a new time needs a reply":       {{5, 5, 0, false}, {5, 0, hour, true}, {5, 1, hour, true}, {5, 5, hour, true}, {5, 0, 0, true}, {5, 1, 0, false}},
		"so does a newcomer's":           {{5, 0, 0, true}, {5, 1, 0, false}},
		"silence changes no verdict":     {{5, 5, 0, false}, {5, 0, 0, false}, {5, 5, hour, true}, {5, 0, hour, true}},
		"a cut mends no clock":           {{5, 5, hour, true}, {1, 1, hour, true}, {0, 0, hour, true}, {0, 0, 0, false}},
		"one of two may have been right": {{1, 1, hour, true}, {0, 0, hour, false}},
		"a node alone trusts its clock":  {{0, 0, 0, false}, {0, 0, hour, false}},
	} {
		var standing clock.Standing
		for i, r := range rounds {
			now := time.Unix(1_000_000, 0)
			sample := clock.Sample{Before: now.Add(r.ahead), Peer: now, After: now.Add(r.ahead)}
			if right := standing.Weigh(r.peers, slices.Repeat([]clock.Sample{sample}, r.replies), r.ahead); standing.Skewed != r.skewed || right && r.skewed {
				t.Errorf("%s: after round %d, %+v: skewed %t, known to be right %t", name, i, r, standing.Skewed, right)
			}
		}
	}
}
