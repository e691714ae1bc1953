package ruleset

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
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
	c.Time = c.Add(Allowance / 5)
	return c.Time
}

func TestAHeavyFileIsCutShortInAGapAndSparesTheOthers(t *testing.T) {
	c, clock := newCatalog(t), &slowClock{}
	must(apply(c, "heavy", heavy(""), "across", heavy(`ACROSS ZONE "/"`), "pings", pings))
	records := &Records{Now: func() time.Time { return time.Unix(9, 0) }}
	site, root := NewSite("jp/a", c.Current(), records), c.Current().Find("across").Spec.NewRelay(dht.Root)
	site.pacer.now, c.relays.now = clock.now, clock.now
	for tick := aggregate.Tick(1); tick < 10; tick++ {
		site.Tick(Second{Tick: tick})
		root.Settle(tick, nil, nil)
	}

	const count = 3000
	events := slices.Repeat([]*treelinev1.Event{ping("n", int64(1))}, count)
	if err := records.Add(c.Current(), "jp/a", events); err != nil {
		t.Fatal(err)
	}
	clock.Time = time.Unix(10, 0)
	out := site.Tick(Second{Tick: 10, Congestion: congestion.Status{State: congestion.Congested}})
	if took := clock.Sub(time.Unix(10, 0)); took > 3*Allowance {
		t.Errorf("the site's rules went on for %v", took)
	}
	if got := len(out.Derived[c.Current().Find("pings").Hash].Events); got != count {
		t.Errorf("the light file derived %d of %d events", got, count)
	}
	file := c.Current().Find("heavy")
	if status := site.Status()[file.Hash]; status.Counters.CutShort == 0 || !slices.Equal(status.Contexts, []string{"congested"}) ||
		!out.Derived[file.Hash].Unsure(file.Program.Type("D0").ID) {
		t.Errorf("the heavy file has no gap, or has missed its change of context: %+v", status)
	}

	across := c.Current().Find("across")
	leaf := across.NewSite("jp/a")
	leaf.Open(9, true)
	leaf.Close()
	leaf.Open(10, true)
	for i := range event.Time(count) {
		leaf.Push(new(across.Program.Type("Ping").New(9*event.Second+1+i, []event.Value{event.IntOf(1), event.TextOf("jp/a")})))
	}
	sent, _ := leaf.Close()
	clock.Time = time.Unix(11, 0)
	if settled := root.Settle(10, nil, [][]byte{sent.Up}); !settled.Unsure || clock.Sub(time.Unix(11, 0)) > 2*Allowance {
		t.Errorf("the zone's rules went on until %v, and unsure is %v", clock, settled.Unsure)
	}
}

func TestHeavyFilesShareTheAllowance(t *testing.T) {
	now, p := time.Time{}, newPacer()
	p.now = func() time.Time { return now }
	for second, step := range []struct {
		files uint64
		want  time.Duration
	}{{2, Allowance * 3 / 2}, {2, Allowance}, {1, Allowance / 2}, {1, Allowance}} {
		now = time.Unix(int64(second), 0)
		for file := range step.files {
			for p.begin(file); !p.overdue(); {
				now = now.Add(time.Microsecond * 10)
			}
		}
		if took := now.Sub(time.Unix(int64(second), 0)).Truncate(time.Millisecond); took != step.want {
			t.Errorf("in second %d they took %v, want %v", second, took, step.want)
		}
	}
}
