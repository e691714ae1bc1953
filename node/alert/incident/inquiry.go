package incident

import (
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
)

// inquiryPauses are the seconds between the inquiries into one incident; the last repeats. The first
// ones are short, since a flood is raised before much of it is among the kept flows.
var inquiryPauses = []aggregate.Tick{1, 1, 2, 5, 20, 60, 300}

// floodSpan is how much of a flood is explained, in seconds from its beginning.
const floodSpan aggregate.Tick = 600

// An inquiry is how far the explaining of an incident has come.
type inquiry struct {
	due      aggregate.Tick // of the next
	last     aggregate.Tick // when the last began
	count    int
	underWay bool
	answered bool // one has ended, however it did
}

func isExplainable(i *Incident) bool {
	return subjectOf(i) == Congestion && i.GetArea() != aggregate.OtherAreas || targetOf(i).IsValid()
}

// needsInquiry is true of an open incident, and of a flood until all of it has been asked about.
func (k *track) needsInquiry() bool {
	if subjectOf(k.Incident) != Flood {
		return isOpen(k.Incident)
	}
	const settling = 4 // the seconds after which kept flows can be asked
	end := tickOf(k.GetBegan()) + floodSpan
	if !isOpen(k.Incident) {
		end = min(end, tickOf(k.GetEnded()))
	}
	return k.inquiry.last < end+settling
}

// NextInquiry gives a copy of an incident that is due to be explained, or nil. The caller must report
// to Explained. An alert's incident is left to that of the trouble which it is on, if there is one.
func (t *Tracker) NextInquiry(now aggregate.Tick) *Incident {
	var next *track
	for _, k := range t.tracks {
		if !isExplainable(k.Incident) || k.inquiry.underWay || k.inquiry.due > now || !k.needsInquiry() {
			continue
		}
		if (k.GetKind() != Alert || t.troubleOf(k) == nil) && (next == nil || k.inquiry.count < next.inquiry.count) {
			next = k
		}
	}
	if next == nil {
		return nil
	}
	q := &next.inquiry
	q.due, q.last, q.underWay = now+inquiryPauses[min(q.count, len(inquiryPauses)-1)], now, true
	q.count++
	return proto.CloneOf(next.Incident)
}

// troubleOf gives the incident of the congestion or flood for which an alert fired, or nil. Of floods
// within one another, it is the one whose target is most like the alert's.
func (t *Tracker) troubleOf(alert *track) (trouble *track) {
	distance := func(k *track) int {
		bits := targetOf(k.Incident).Bits() - targetOf(alert.Incident).Bits()
		return max(bits, -bits)
	}
	for _, k := range t.tracks {
		if k.GetKind() != Alert && alert.firedFor(k) && (trouble == nil || distance(k) < distance(trouble)) {
			trouble = k
		}
	}
	return trouble
}

func (k *track) firedFor(trouble *track) bool {
	return k.GetKind() == Alert && sameTrouble(k.Incident, trouble.Incident) &&
		mayLastTo(trouble.Incident, max(k.fired, tickOf(k.GetBegan()))) && mayLastTo(k.Incident, tickOf(trouble.GetBegan()))
}

func (t *Tracker) borrowExplanation(k *track) {
	if trouble := t.troubleOf(k); trouble != nil {
		takeExplanation(k.Incident, trouble.Incident)
		k.inquiry.answered = trouble.inquiry.answered
	}
}

// Explained takes what an Explainer has found out about an incident, which is nil if that failed.
func (t *Tracker) Explained(id string, found *Incident) {
	asked := t.find(id)
	if asked == nil {
		return
	}
	asked.inquiry.underWay = false
	if found != nil && asked.isCut() {
		found.Filters = nil
	}
	for _, k := range t.tracks {
		if k != asked && (!k.firedFor(asked) || t.troubleOf(k) != asked) {
			continue
		}
		k.inquiry.answered = true
		if found != nil && improves(found, k.Incident) {
			takeExplanation(k.Incident, found)
			k.changed()
		}
	}
}

// improves keeps the verdict of congestion at its worst, and the latest that says what a flood is.
func improves(found, known *Incident) bool {
	if subjectOf(known) == Flood {
		return found.Where != nil || known.Where == nil
	}
	suffering := func(i *Incident) float64 { return peakOf(i, "suffering").GetRange().GetLo() }
	return suffering(found) >= suffering(known)
}

// takeExplanation copies the fields that an Explainer sets. Their parts are never changed, so they are shared.
func takeExplanation(into, from *Incident) {
	into.Signs, into.Suffering, into.Sources, into.Sites = from.Signs, from.Suffering, from.Sources, from.Sites
	into.Vector, into.Where, into.Filters = from.Vector, from.Where, from.Filters
	if peak := peakOf(from, "suffering"); peak != nil {
		notePeak(into, peak)
	}
	if into.GetKind() == Flood && len(from.GetSites()) < MaxSites {
		into.Zone = string(commonZone(namesOf(from.GetSites())))
	}
}
