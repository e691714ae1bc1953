// Package rulestest makes random files of rules, and events for them, so that
// tests can hold two ways of evaluating rules together. A seed gives the same case
// every time. It is for tests alone, and does no I/O.
//
// Values come from small sets and times lie on a coarse grid, so that equalities
// hold, instants are shared, and matches end just on their bounds.
package rulestest

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// Options shape a case.
type Options struct {
	// Sites are where events arise. With none, an event's site is absent.
	Sites []string
	// Across adds rules ACROSS ZONE, bare and naming the zones above Sites.
	Across bool
	// Private makes some derived types PRIVATE.
	Private bool
	// Start is the earliest time of an event.
	Start event.Time
	// Events is how many there are, some five to a second; 0 means 80.
	Events int
}

// A Case is a file of rules and its input.
type Case struct {
	Source  string
	Program *lang.Program
	Events  []event.Event // in order of time; those of one instant are in no order of site
	End     event.Time    // by which every match that waits has run out
}

// New makes the case of a seed.
func New(seed uint64, options Options) Case {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), Options: options}
	c := Case{Source: g.file()}
	var err error
	if c.Program, err = lang.Parse("random.rules", []byte(c.Source)); err != nil {
		panic(fmt.Sprintf("seed %d: %v\n%s", seed, err, c.Source))
	}
	now := options.Start
	for id := range cmp.Or(options.Events, 80) {
		now += pick(g, 0, 0, 0, 0, 0, event.Second/4, event.Second/4, event.Second/2, event.Second/2, event.Second/2)
		if g.oneIn(40) {
			now += pick(g, 1, event.Second-1, 4*event.Second)
		}
		c.Events = append(c.Events, c.Program.Type(pick(g, inputs...)).New(now, g.fields(id)))
	}
	c.End = now + event.Time(len(c.Program.Rules))*longestWithin
	return c
}

// String has all that is needed to study a failure.
func (c Case) String() string { return c.Source + "\n" + strings.Join(Lines(c.Events), "\n") }

// Lines writes out all that events hold, so that lists of them can be compared.
func Lines(events []event.Event) []string {
	lines := make([]string, len(events))
	for i, e := range events {
		seconds, micros := e.Time/event.Second, e.Time%event.Second
		lines[i] = fmt.Sprintf("%d.%06d %s%v in %v", seconds, micros, e.Type.Name, e.Fields, e.Partition)
		if e.Type.Origin == event.Derived {
			lines[i] += fmt.Sprint(" by rule ", e.Rule)
		}
	}
	return lines
}

var inputs = []string{"A", "B", "C"}

// Derived types have these fields too, but for p, so any expression fits any event.
const inputFields = "(id int, k int, v int, x float, t text, p int)"

var texts = []string{"red", "", "10.0.0.1", "10.1.0.1"}

func (g *generator) fields(id int) []event.Value {
	const v, x, site = 2, 3, 6
	fields := []event.Value{
		event.IntOf(int64(id)), event.IntOf(g.Int64N(2)), event.IntOf(g.Int64N(6) - 1),
		event.FloatOf(float64(g.IntN(12)-2) / 4), event.TextOf(pick(g, texts...)), event.IntOf(g.Int64N(4) / 3), {},
	}
	if g.oneIn(25) {
		fields[v] = event.IntOf(pick[int64](g, math.MaxInt64, math.MinInt64, 1<<53+1))
	}
	if g.oneIn(25) {
		fields[x] = event.FloatOf(pick(g, math.MaxFloat64, -math.MaxFloat64, 1e17, 0.1))
	}
	if g.oneIn(4) {
		fields[1+g.IntN(site-1)] = event.Value{}
	}
	if g.Sites != nil {
		fields[site] = event.TextOf(pick(g, g.Sites...))
	}
	return fields
}

type generator struct {
	*rand.Rand
	Options
	contexts []string
	derived  []*derivedType
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }
