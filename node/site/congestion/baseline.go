package congestion

import (
	"math"
	"time"
)

const (
	// memory is the calm time over which a baseline's old samples fade. It is
	// long so that a crowd that gathers over hours is not learnt as calm.
	memory = 24 * time.Hour
	// relearnAfter is when a raised sign is taken for the site's new normal.
	relearnAfter = 24 * time.Hour
	// usualSwing is in standard deviations of the calm windows' values.
	usualSwing = 2
)

// Baselines is all that a Detector has learnt, and all that needs storing.
type Baselines [signs]Baseline

// A Baseline is one sign in calm time.
type Baseline struct {
	Evidence
	Squares     float64 // of the windows' values, each weighted by its samples
	RaisedSince int64   // 0 while the sign is not raised
}

// learn adds a calm window, and ages the earlier ones.
func (b *Baseline) learn(window Evidence, age time.Duration) {
	if window.Samples == 0 {
		return
	}
	fade := math.Exp(-float64(age) / float64(memory))
	b.Evidence = Evidence{b.Sum * fade, b.Samples * fade, b.Scatter * fade}.plus(window)
	b.Squares = b.Squares*fade + window.Sum*window.mean()
}

// usualHigh is how high the sign goes in calm. Where nights are much better
// than days, an ordinary day is well above the mean, and is no trouble.
func (b *Baseline) usualHigh() float64 {
	mean := b.mean()
	return mean + usualSwing*math.Sqrt(max(b.Squares/b.Samples-mean*mean, 0))
}
