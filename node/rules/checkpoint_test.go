package rules_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/rulestest"
)

// fitsCheckpoint reports whether a checkpoint holds all that a rule remembers.
func fitsCheckpoint(r *lang.Rule) bool {
	if r.Aggregated {
		return !r.Consume && len(r.Alternatives[0].GroupBy) == 0
	}
	return !slices.ContainsFunc(r.Alternatives, func(a lang.Alternative) bool { return len(a.Steps) > 1 })
}

func mayWidenASum(ev event.Event) bool {
	return slices.ContainsFunc(ev.Fields, func(v event.Value) bool {
		size := math.Abs(v.Float())
		return v.Kind() == event.Float && size != 0 && (size > 1e9 || size < 1e-9)
	})
}

func TestAnEngineGoesOnFromACheckpointAsIfItHadNotStopped(t *testing.T) {
	compared := 0
	for seed := range 2 * *seeds {
		c := rulestest.New(seed, rulestest.Options{Start: event.Time(seed%3) * 900_000_000 * event.Second})
		if c.Program.PartitionBy != "" {
			continue
		}
		c.Events = slices.DeleteFunc(c.Events, mayWidenASum)
		plan := rules.Compile(c.Program, fitsCheckpoint, rules.Options{})
		run := func(stopEvery int) (derived []event.Event) {
			emit := func(ev *event.Event) { derived = append(derived, *ev) }
			e := rules.NewEngine(plan, "", emit)
			for i, ev := range c.Events {
				if i%stopEvery == stopEvery-1 && ev.Time > c.Events[i-1].Time {
					e.Advance(c.Events[i-1].Time)
					checkpoint := e.Checkpoint()
					e = rules.NewEngine(plan, "", emit)
					if e.Advance(ev.Time - 1); e.Restore(checkpoint[:len(checkpoint)-1]) || !e.Restore(checkpoint) {
						t.Fatalf("seed %d: a checkpoint that is cut short was read, or the whole one was not", seed)
					}
				}
				e.Push(&ev)
			}
			e.Advance(c.End)
			return derived
		}
		want := run(len(c.Events) + 1)
		if diff := difference(run(3), want); diff != "" {
			t.Fatalf("seed %d: %s\n%s", seed, diff, c)
		}
		compared += len(want)
	}
	if compared < int(2**seeds) {
		t.Errorf("only %d events were compared", compared)
	}
}

func TestACheckpointLeavesOutWhatItCannotHold(t *testing.T) {
	const source = `DERIVE Many(count(a) AS k) PATTERN A a WITHIN 1h HAVING a.k = 1;
		DERIVE Few(count(b) AS k) PATTERN B b WITHIN 1h HAVING b.k = 1;`
	before, after := newRig(t, rules.Limits{}, source), newRig(t, rules.Limits{}, source)
	for range rules.MaxCheckpointed {
		before.push("A0@1")
	}
	before.push("B0@2 B0@3")
	before.expect(4, "")
	after.Advance(10 * event.Second)
	checkpoint := before.Checkpoint()
	if later := bytes.Replace(checkpoint, []byte{1}, []byte{2}, 1); after.Restore(later) || !after.Restore(checkpoint) {
		t.Fatal("a later format was read, or this one was not")
	}
	after.push("A1@11 B1@12")
	after.expect(13, "Many1@11 Few3@12")
}
