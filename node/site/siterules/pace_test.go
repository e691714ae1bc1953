package siterules

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/site/congestion"
)

// heavy compares each ping with all before it, in each of 100 rules.
func heavy(clause string) string {
	source := `EVENT Ping(n int); CONTEXTS calm, congested; SWITCH CONTEXT congested PATTERN Congestion c WHERE c.state = "congested";`
	for i := range 100 {
		source += fmt.Sprintf("DERIVE D%d(a.n) PATTERN SEQ(Ping a, Ping b) WHERE a.n + b.n < -%d WITHIN 1s %s;", i, i, clause)
	}
	return source
}

// A slowClock moves by a fifth of the allowance whenever it is read.
type slowClock struct{ time.Time }

func (c *slowClock) now() time.Time {
	c.Time = c.Add(catalog.Allowance / 5)
	return c.Time
}

func TestAHeavyFileIsCutShortInAGapAndSparesTheOthers(t *testing.T) {
	c, clock := newCatalog(t), &slowClock{}
	must(apply(c, "heavy", heavy(""), "across", heavy(`ACROSS ZONE "/"`), "pings", pings))
	waiting := &Events{Now: func() time.Time { return time.Unix(9, 0) }}
	stage := New("jp/a", c.Current(), waiting)
	*stage.pacer = *catalog.NewPacer(clock.now)
	for tick := aggregate.Tick(1); tick < 10; tick++ {
		stage.Tick(Second{Tick: tick})
	}

	const count = 3000
	events := slices.Repeat([]*treelinev1.Event{ping("n", int64(1))}, count)
	if err := waiting.Add(c.Current(), "jp/a", events); err != nil {
		t.Fatal(err)
	}
	clock.Time = time.Unix(10, 0)
	out := stage.Tick(Second{Tick: 10, Congestion: congestion.Status{Verdict: congestion.Verdict{State: congestion.Congested}}})
	if took := clock.Sub(time.Unix(10, 0)); took > 3*catalog.Allowance {
		t.Errorf("the site's rules went on for %v", took)
	}
	if got := len(out.Derived[c.Current().Find("pings").Hash].Events); got != count {
		t.Errorf("the light file derived %d of %d events", got, count)
	}
	file := c.Current().Find("heavy")
	if status := stage.Status()[file.Hash]; status.Counters.CutShort == 0 || !slices.Equal(status.Contexts, []string{"congested"}) ||
		!out.Derived[file.Hash].Unsure(file.Program.Type("D0").ID) {
		t.Errorf("the heavy file has no gap, or has missed its change of context: %+v", status)
	}
}
