package catalog

import (
	"fmt"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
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

func TestAHeavyFileIsCutShortAcrossAZone(t *testing.T) {
	c, clock := newCatalog(t), &slowClock{}
	must(apply(c, "across", heavy(`ACROSS ZONE "/"`)))
	across := c.Current().Find("across")
	host, root := c.Current().NewHosts()[0], across.Tree().At(dht.Root)
	across.pacer.now = clock.now
	for tick := aggregate.Tick(1); tick < 10; tick++ {
		host.Process(&aggregate.Gathered{Topic: root, Tick: tick})
	}

	const count = 3000
	leaf := across.NewSite("jp/a")
	leaf.Open(9, true)
	leaf.Close()
	leaf.Open(10, true)
	for i := range event.Time(count) {
		leaf.Push(new(across.Program.Type("Ping").New(9*event.Second+1+i, []event.Value{event.IntOf(1), event.TextOf("jp/a")})))
	}
	sent, _ := leaf.Close()
	clock.Time = time.Unix(11, 0)
	settled := host.Process(&aggregate.Gathered{Topic: root, Tick: 10, Below: [][]byte{sent.Up}})
	if !settled.Unsure || clock.Sub(time.Unix(11, 0)) > 2*Allowance {
		t.Errorf("the zone's rules went on until %v, and unsure is %v", clock, settled.Unsure)
	}
}

func TestHeavyFilesShareTheAllowance(t *testing.T) {
	now, p := time.Time{}, NewPacer(nil)
	p.now = func() time.Time { return now }
	for second, step := range []struct {
		files uint64
		want  time.Duration
	}{{2, Allowance * 3 / 2}, {2, Allowance}, {1, Allowance / 2}, {1, Allowance}} {
		now = time.Unix(int64(second), 0)
		for file := range step.files {
			for p.Begin(file); !p.Overdue(); {
				now = now.Add(time.Microsecond * 10)
			}
		}
		if took := now.Sub(time.Unix(int64(second), 0)).Truncate(time.Millisecond); took != step.want {
			t.Errorf("in second %d they took %v, want %v", second, took, step.want)
		}
	}
}
