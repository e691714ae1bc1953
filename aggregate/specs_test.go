package aggregate_test

import (
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

func TestAnswerInFlightDoesNotPassForTheChangedMetric(t *testing.T) {
	c := steady(t, sum)
	asker := otherThan(c.rootHost())
	c.delay = func() time.Duration { return 200 * time.Millisecond }
	c.ask(asker, "sum", dht.Root)
	c.run(6 * time.Second)
	for c.sent = nil; !slices.ContainsFunc(c.sent, func(s sent) bool { return len(s.Frame.Answers) > 0 }); {
		c.run(beat)
	}
	changed := sum
	changed.Source = "another predicate"
	c.respec(asker, []aggregate.Spec{changed})
	clear(c.answers)
	for range 5 * time.Second / beat {
		c.run(beat)
		for _, a := range c.answers {
			if a.Spec != changed.Hash() {
				t.Fatalf("got the old spec's answer from %s", a.Host)
			}
		}
	}
	if a := c.answer("sum", dht.Root); a.Sites != 1 {
		t.Errorf("the one site on the new spec got %+v", a)
	}
}

func TestKeysGoOnlyToHostsOnTheSameSpec(t *testing.T) {
	whole := specOf("top", aggregate.Keyed, precision.Tolerance{})
	masked := whole
	masked.Source = "a mask"
	for _, stale := range sixSites {
		c := steady(t, masked)
		c.start(stale, []aggregate.Spec{whole})
		c.ask(otherThan(stale), "top", dht.Root)
		c.run(8 * time.Second)
		for _, s := range c.sent {
			if f := s.Frame; s.from == stale && len(f.Reports)+len(f.Grants)+len(f.Answers) > 0 {
				t.Fatalf("%s told %s %+v", stale, s.Stream.Peer, f)
			}
		}
		c.respec(stale, c.specs)
		if c.run(4 * time.Second); c.answer("top", dht.Root).Sites != len(sixSites) {
			t.Errorf("%s stays out once it has the mask", stale)
		}
	}
}
