package netflow

import "github.com/treeline-net/treeline/node/site/flow"

// Two vantages that sample the same traffic each draw other flows from it, so most of what
// they share cannot be matched. Once they have a flow in common, one of them is a suspect:
// all that is counted from it may be counted twice. What the others tell is the least that passed.

// A standing is what has been counted from one vantage.
type standing struct {
	counted      flow.Counts // since it last had a rival, or else since it was first heard
	rivalUntil   int64       // it has had a flow in common with another lately until then
	suspectUntil int64
}

// suspect notes that two vantages have a flow in common, and that others may not be matched.
func (o *overlap) suspect(pair [2]vantageID, now int64) {
	kept, suspect := &o.standings[pair[0]-1], &o.standings[pair[1]-1]
	// The choice must stand. By turns, each could be trusted for the same packets.
	if now >= suspect.suspectUntil && (now < kept.suspectUntil || kept.counted.Bytes < suspect.counted.Bytes) {
		kept, suspect = suspect, kept
	}
	until := now + int64(overlapRetention.keep)
	kept.rivalUntil, suspect.rivalUntil, suspect.suspectUntil = until, until, until
}

// confirm notes that the current vantage has repeated what was counted from another.
func (o *overlap) confirm(other vantageID, repeated flow.Counts, now int64) {
	if now < o.standings[other-1].suspectUntil && now >= o.standings[o.id-1].suspectUntil {
		o.confirmed = plus(o.confirmed, repeated)
	}
}

// countedTwice is the most that may have been since the last call. For a new suspect that
// is all that it has ever told, since nobody knows when the overlap began.
func (o *overlap) countedTwice(now int64) flow.Counts {
	var suspected flow.Counts
	for i := range o.standings {
		s := &o.standings[i]
		if s.suspectUntil > o.judged {
			suspected = plus(suspected, s.counted)
		}
		if s.rivalUntil > o.judged {
			s.counted = flow.Counts{}
		}
	}
	suspected = minus(suspected, o.confirmed)
	o.confirmed, o.judged = flow.Counts{}, now
	return suspected
}
