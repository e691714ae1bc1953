package aggregate_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// Each site's floor hides the slow samples, and would leave room for any number of
// slower ones, unless all the bands of a listed key are in focus.
func TestLightBandsDecideTheHighPercentiles(t *testing.T) {
	spec := banded(precision.Tolerance{Relative: 0.02})
	c := steady(t, spec)
	c.traffic = func(_ dht.Site, tick aggregate.Tick) []event {
		events := slices.Concat(slices.Repeat([]event{{"a: b", 10}}, 97), slices.Repeat([]event{{"a: b", 100}}, 3), slices.Repeat([]event{{"slow", 5000}}, 80))
		for i := range 500 { // so many passing keys that no site lists them all
			events = append(events, event{fmt.Sprint(tick, "/", i), 20})
		}
		return events
	}
	c.ask("east/a", spec.Name, dht.Root)
	c.run(8 * time.Second)
	a, got := c.answer(spec.Name, dht.Root), ""
	for _, d := range a.Distributions {
		got += d.Key + " has"
		for _, v := range d.Values[:3] {
			got += fmt.Sprintf(" {%s %t %g %g}", v.Name, v.Known, v.Lo, v.Hi)
		}
		got += "; "
	}
	want := "a: b has {p50 true 0 15} {p95 true 0 15} {p99 true 50 200}; " +
		"slow has {p50 true 1000 +Inf} {p95 true 1000 +Inf} {p99 true 1000 +Inf}; "
	if got != want || a.Floor < 72 || !a.WithinTolerance {
		t.Errorf("got %s over a floor of %d, within tolerance: %t; want %s", got, a.Floor, a.WithinTolerance, want)
	}
}
