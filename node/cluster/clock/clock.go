// Package clock is a node's wall clock: it notices when it is set, and tells
// from its peers' clocks whether it is wrong. It owns that verdict, and only reads the
// system's time: gossip brings the peers' samples, and nothing here sets a clock.
package clock

import (
	"slices"
	"sync/atomic"
	"time"
)

// MaxSkew is how far a site's clock may be from its peers' median.
const MaxSkew = 500 * time.Millisecond

var origin = time.Now()

// A Clock reads the system's time. The zero value is ready and safe for
// concurrent use.
type Clock struct{ skew atomic.Int64 }

// Now is the time of day.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

// Skew sets the clock ahead of the system's, to rehearse a wrong one.
func (c *Clock) Skew(by time.Duration) { c.skew.Store(int64(by)) }

// Steps is the sum of the jumps that the clock has made. Slewing leaves it alone.
func (c *Clock) Steps() time.Duration {
	now := time.Now()
	return now.Round(0).Sub(origin.Round(0)) - now.Sub(origin) + time.Duration(c.skew.Load())
}

// SteppedSince returns the jump since Steps gave before, if it is large enough
// to put input in the wrong tick.
func (c *Clock) SteppedSince(before time.Duration) (time.Duration, bool) {
	step := (c.Steps() - before).Round(time.Millisecond)
	return step, isStep(step)
}

func isStep(jump time.Duration) bool { return jump.Abs() > MaxSkew/2 }

// A Sample is a peer's time, read between two readings of this clock.
type Sample struct {
	Before, Peer, After time.Time
	Skewed              bool // the peer says that its own clock is wrong
}

// Judge returns how far this clock is ahead of the peers' median, and whether
// that is certainly over MaxSkew, however the round trips were divided.
// There must be at least one sample.
func Judge(samples []Sample) (offset time.Duration, skewed bool) {
	var offsets []time.Duration
	fast, slow := 0, 0
	for _, s := range samples {
		least, most := s.Before.Round(0).Sub(s.Peer), s.After.Round(0).Sub(s.Peer)
		offsets = append(offsets, least/2+most/2)
		if least > MaxSkew {
			fast++
		} else if most < -MaxSkew {
			slow++
		}
	}
	slices.Sort(offsets)
	n := len(offsets)
	return offsets[(n-1)/2]/2 + offsets[n/2]/2, 2*max(fast, slow) > n
}
