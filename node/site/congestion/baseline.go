package congestion

import (
	"math"
	"time"
)

const (
	// memory is the calm time over which a baseline's old votes fade. It is
	// long so that a crowd that gathers over hours is not learnt as calm.
	memory = 24 * time.Hour
	// relearnAfter is when trouble is taken for the new normal.
	relearnAfter = 24 * time.Hour
	// usualSwing is in standard deviations of the calm windows' means.
	usualSwing = 2
	// enoughVotes make a baseline.
	enoughVotes = 12
)

// A baseline is how one poll's votes fall in calm. It is stored as it is.
type baseline struct {
	Votes          float32 // a client has one in each slot in which it was heard
	Mean, Variance float32 // of the scores
	Swing          float32 // the part of Variance that lies between windows
	Value          float32 // the sign as it is reported, in its own unit
}

func (b *baseline) learnt() bool { return b.Votes >= enoughVotes }

// learn adds a calm window, and ages the earlier ones.
func (b *baseline) learn(window baseline, age time.Duration) {
	if window.Votes == 0 {
		return
	}
	kept := b.Votes * float32(math.Exp(-float64(age)/float64(memory)))
	b.Votes = kept + window.Votes
	share, step := window.Votes/b.Votes, window.Mean-b.Mean
	between := share * (1 - share) * step * step
	b.Mean += share * step
	b.Variance += share*(window.Variance-b.Variance) + between
	b.Swing += between - share*b.Swing
	b.Value += share * (window.Value - b.Value)
}

// usualExcess is how far above its mean a window goes in calm. Where nights are much
// better than days, an ordinary day is well above the mean, and is no trouble.
func (b *baseline) usualExcess() float64 { return usualSwing * math.Sqrt(float64(b.Swing)) }
