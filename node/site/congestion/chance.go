package congestion

import "math"

const (
	// siteCertainty is the surprise that raises a site's sign: that of 4.6 standard errors.
	siteCertainty = 10.5
	// leastChance is the least that a baseline allows for one client to suffer in calm, however
	// steady its votes were.
	leastChance = 0.004
)

// areaCertainty is so much higher that chance raises one of all the areas no more often than the site.
func areaCertainty(areas int) float64 { return siteCertainty + math.Log(float64(max(areas, 1))) }

// surprise is minus the logarithm of the chance that calm gives so many votes a mean so far
// above the baseline's.
//
// Round trips have heavy tails, so no bell curve is assumed. Of all votes with a given variance
// that reach at most so far, those likeliest to have a high mean take just two values, as a coin
// does (Hoeffding, 1963, theorem 3). So this is the likelihood-ratio test of two coins, the
// window's and the baseline's, which also allows for the doubt in a young baseline.
func surprise(votes, excess, learntVotes, variance, reach float64) float64 {
	if excess <= 0 || reach <= 0 {
		return 0
	}
	usual := max(variance/(variance+reach*reach), leastChance)
	now := usual + (1-usual)*min(excess/reach, 1)
	pooled := (votes*now + learntVotes*usual) / (votes + learntVotes)
	return votes*divergence(now, pooled) + learntVotes*divergence(usual, pooled)
}

// divergence is Kullback and Leibler's, between two coins.
func divergence(p, q float64) float64 {
	heads := p * math.Log(p/q)
	if p >= 1 {
		return heads
	}
	return heads + (1-p)*math.Log((1-p)/(1-q))
}
