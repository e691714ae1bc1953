package clock_test

import (
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/cluster/clock"
)

func TestOnlyCertainSkewCounts(t *testing.T) {
	for _, c := range []struct {
		roundTrip int
		peers     []int // their clocks, in ms after the question left
		offset    int
		skewed    bool
	}{
		{0, []int{-501}, 501, true},
		{0, []int{-500}, 500, false},
		{0, []int{900, 800, 0}, -800, true},
		{0, []int{9000, 0}, -4500, false},
		{0, []int{9000, -9000, 0}, 0, false},
		{600, []int{1000}, -700, false}, // the peer may have read its clock at the last moment
		{600, []int{1101}, -801, true},
	} {
		now := time.Unix(1e9, 0)
		at := func(ms int) time.Time { return now.Add(time.Duration(ms) * time.Millisecond) }
		var samples []clock.Sample
		for _, peer := range c.peers {
			samples = append(samples, clock.Sample{Before: now, Peer: at(peer), After: at(c.roundTrip)})
		}
		if offset, skewed := clock.Judge(samples); int(offset.Milliseconds()) != c.offset || skewed != c.skewed {
			t.Errorf("%+v: got %v, %t", c, offset, skewed)
		}
	}
}

func TestStepsAreNoticed(t *testing.T) {
	var c clock.Clock
	before := c.Steps()
	if _, set := c.SteppedSince(before); set {
		t.Error("a clock that was left alone has stepped")
	}
	c.Skew(-time.Hour)
	if step, set := c.SteppedSince(before); !set || step != -time.Hour {
		t.Errorf("got %v, %t", step, set)
	}
}
