package siterules

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/site/congestion"
)

// A life is one site's seconds under the released rules. Its node can be away, and can restart.
type life struct {
	set     *catalog.Set
	stage   *Stage
	traffic *aggregate.Window
	now     aggregate.Tick
	holding string
	story   []string
	stored  Checkpoint // the last that was due
}

func newLife(set *catalog.Set) *life {
	l := &life{set: set, now: 100_000, holding: "calm"}
	l.restart()
	return l
}

func (l *life) restart() {
	l.stage, l.traffic = New("jp/a", l.set, nil), aggregate.NewWindow(builtin.Specs(time.Minute)[0], l.now)
	l.stage.Resume(l.stored, time.Minute)
}

// away lets some seconds pass unseen.
func (l *life) away(seconds int) {
	l.now += aggregate.Tick(seconds)
	l.traffic.Resume(l.now)
}

func (l *life) play(seconds int, packets uint64, state congestion.State) {
	for range seconds {
		l.now++
		l.traffic.Add(1, packets)
		l.traffic.Close(l.now)
		out := l.stage.Tick(Second{Tick: l.now, Congestion: congestion.Status{Verdict: congestion.Verdict{State: state}}, Windows: []*aggregate.Window{l.traffic}})
		for _, ev := range derivedIn(out) {
			l.story = append(l.story, ev.Type.Name)
		}
		if l.holding = strings.Join(out.Contexts, ","); l.stage.CheckpointDue() {
			l.stored = l.stage.Checkpoint()
		}
	}
}

func (l *life) want(t *testing.T, holding, story string) {
	t.Helper()
	if got := strings.Join(l.story, " "); got != story || l.holding != holding {
		t.Errorf("got %q in the context %s, want %q in %s", got, l.holding, story, holding)
	}
}

const usualRate, floodRate = 5000, 100_000

func TestAFloodThatEndsUnseenIsOver(t *testing.T) {
	set := releasedRules(t)
	for _, seen := range []int{0, 1, 2, 300} { // seconds in its context
		for _, away := range []int{60, 700, 4000, 7100, 100_000} {
			t.Run(fmt.Sprint(seen, "s seen, ", away, "s away"), func(t *testing.T) {
				l := newLife(set)
				for l.play(700, usualRate, congestion.Normal); l.holding == "calm"; {
					l.play(1, floodRate, congestion.Normal)
				}
				l.play(seen, floodRate, congestion.Normal)
				l.away(away)
				l.play(65, usualRate, congestion.Normal)
				l.want(t, "calm", strings.Repeat("Flood ", min(seen, 1))+"FloodOver")
			})
		}
	}
}

// Whenever it falls, a kill leaves the story and the contexts of a site that had none.
func TestTroubleOutlastsARestart(t *testing.T) {
	set := releasedRules(t)
	for seed := range uint64(18) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			l, twin := newLife(set), newLife(set)
			restartIn, rate, state := 1+rng.IntN(2), uint64(floodRate), congestion.Normal
			if seed%2 == 0 {
				rate, state = usualRate, congestion.Congested
			}
			for i, phase := range []struct {
				rate  uint64
				state congestion.State
			}{{usualRate, congestion.Normal}, {rate, state}, {usualRate, congestion.Normal}} {
				seconds := 900
				twin.play(seconds, phase.rate, phase.state)
				if i == restartIn {
					before, away := max(rng.IntN(400)-200, 0), rng.IntN(200) // often just as the phase begins
					l.play(before, phase.rate, phase.state)
					l.away(away)
					if seed%3 == 0 {
						l.now -= 5000 // the clock is set back
					}
					l.restart()
					// With a few seconds of samples, no sign stands out from the noise yet.
					l.play(2, phase.rate, congestion.NoData)
					l.play(8, phase.rate, congestion.Normal)
					seconds -= before + away + 10
				}
				l.play(seconds, phase.rate, phase.state)
				l.want(t, twin.holding, strings.Join(twin.story, " "))
			}
			if len(slices.Compact(twin.story)) != 2 {
				t.Errorf("the twin told %q", twin.story)
			}
		})
	}
}
