package incident

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// merge makes one incident of those that senders have raised for the same trouble. It gives them by
// their beginnings, and for every ID the incident that it is now a part of. It changes what it is given.
func merge(stored []*Incident) (merged []*Incident, byID map[string]*Incident) {
	slices.SortFunc(stored, func(a, b *Incident) int {
		return cmp.Or(cmp.Compare(tickOf(a.GetBegan()), tickOf(b.GetBegan())),
			cmp.Compare(tickOf(a.GetRaised()), tickOf(b.GetRaised())), cmp.Compare(a.GetId(), b.GetId()))
	})
	byID = map[string]*Incident{}
	var recent []*Incident // those of merged that a later one may continue
	for _, i := range stored {
		began := tickOf(i.GetBegan())
		recent = slices.DeleteFunc(recent, func(r *Incident) bool { return !mayLastTo(r, began-relapseTime) })
		at := slices.IndexFunc(recent, func(r *Incident) bool { return isDuplicate(r, i) })
		if at < 0 {
			merged, recent = append(merged, i), append(recent, i)
			byID[i.GetId()] = i
			continue
		}
		byID[i.GetId()] = recent[at]
		absorb(recent[at], i)
	}
	return merged, byID
}

func isDuplicate(earlier, later *Incident) bool {
	oneSender := earlier.GetSender() == later.GetSender()
	if earlier.GetKind() == Flood && oneSender && earlier.GetTarget() != later.GetTarget() {
		return false // its sender has told two attacks apart
	}
	if earlier.GetKind() != Coverage || later.GetKind() != Coverage {
		return continues(earlier, later, tickOf(later.GetBegan()))
	}
	isNews := func(lost *treelinev1.Contributor) bool { return !hadLost(earlier, lost) }
	return areSides(earlier, later) || !slices.ContainsFunc(later.GetSites(), isNews)
}

// hadLost reports whether an incident has a site as lost at the time when another has.
func hadLost(i *Incident, lost *treelinev1.Contributor) bool {
	own := siteIn(i, lost.GetName())
	return own != nil && (own.GetUntil() == nil || tickOf(own.GetUntil()) >= tickOf(lost.GetSince()))
}

// areSides reports whether two incidents of coverage are the two sides of one partition: each has lost
// the other's sender.
func areSides(earlier, later *Incident) bool {
	lacks := func(i *Incident, site string) bool { return cmp.Or(siteIn(i, site), siteIn(i, unnamed)) != nil }
	return earlier.GetSender() != later.GetSender() && mayLastTo(earlier, tickOf(later.GetBegan())) &&
		lacks(earlier, later.GetSender()) && lacks(later, earlier.GetSender())
}

func lostCount(i *Incident) float64 { return peakOf(i, "lost").GetRange().GetLo() }

// absorb adds a later incident to an earlier one.
func absorb(into, other *Incident) {
	if into.GetKind() == Coverage && areSides(into, other) {
		absorbSide(into, other)
		return
	}
	if compareEnds(other, into) > 0 {
		takeEnd(into, other)
	}
	if tickOf(other.GetRaised()) < tickOf(into.GetRaised()) {
		into.Raised = other.GetRaised()
	}
	into.Relapses = max(into.GetRelapses(), other.GetRelapses())
	if into.GetKind() != Coverage && tellsMore(other, into) {
		takeExplanation(into, other)
	}
	for _, peak := range other.GetPeak() {
		notePeak(into, peak)
	}
}

// absorbSide keeps the view of the larger side, for which the smaller one was lost.
func absorbSide(into, other *Incident) {
	loser := other
	if lostCount(other) < lostCount(into) {
		loser = proto.CloneOf(into)
		proto.Reset(into)
		proto.Merge(into, other)
		into.Began, into.BeginningUnseen = loser.GetBegan(), loser.GetBeginningUnseen()
	}
	// The sender that stayed on may be the only one to have seen the partition heal.
	if into.GetEndUnseen() && !isOpen(loser) && compareEnds(loser, into) > 0 {
		takeEnd(into, loser)
	}
}

func takeEnd(into, from *Incident) {
	into.Seen, into.Ended = from.GetSeen(), from.GetEnded()
	into.EndUnseen, into.OverBy = from.GetEndUnseen(), from.GetOverBy()
}

// compareEnds says which of two incidents knows more of how their trouble went on.
func compareEnds(a, b *Incident) int {
	known := func(i *Incident) int64 {
		if i.GetEndUnseen() {
			return i.GetSeen().GetSeconds() - 1
		}
		return max(i.GetSeen().GetSeconds(), i.GetEnded().GetSeconds())
	}
	return cmp.Compare(known(a), known(b))
}

func tellsMore(a, b *Incident) bool {
	facts := func(i *Incident) int { return len(i.GetSites()) + len(i.GetSigns()) + len(i.GetSources()) }
	return facts(a) > facts(b)
}
