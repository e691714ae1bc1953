// Package incident finds, stores and lists stretches of trouble: a congested site or area, a flood,
// lost coverage, and an alert that fired. It owns history's records of the kind "incidents".
//
// A Tracker is a plain value that turns the root's answers into incidents. A replay drives one in
// capture time. In a live cluster the sender of alerts runs a Recorder, which feeds one from the cache
// of answers, has its incidents explained, and stores each change. The next sender adopts what it
// finds stored, and carries it on.
//
// Two senders may each raise the same trouble, across a partition or before one has heard of the
// other's records. Neither record is ever deleted: a reader merges them (merge.go). So senders need
// not agree on anything, and an ID that a notice has carried goes on working.
//
// A record holds facts. Its words and its link are made for each reader, from the facts that the
// mask and the reader's role leave (view.go).
package incident

import (
	"cmp"
	"net/netip"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
)

// An Incident is kept in the form in which clients get it.
type Incident = treelinev1.Incident

// The kinds of incident. An alert that is "on" one of the first three is explained as that is.
const (
	Congestion = "congestion"
	Flood      = "flood"
	Coverage   = "coverage"
	Alert      = "alert"
)

// Kinds lists them all.
var Kinds = []string{Congestion, Flood, Coverage, Alert}

// Limits on what one incident names.
const (
	MaxSites   = 100
	MaxSources = 10
)

// Trouble that is back within so many seconds of its end is the same incident, so that what
// flaps is listed once. A flood's is shorter, since its own tracker bridges pulses.
const (
	relapseTime      aggregate.Tick = 300
	floodRelapseTime aggregate.Tick = 60
)

func stamp(tick aggregate.Tick) *timestamppb.Timestamp { return timestamppb.New(tick.Time()) }

func tickOf(t *timestamppb.Timestamp) aggregate.Tick { return aggregate.Tick(t.GetSeconds()) }

func isOpen(i *Incident) bool { return i.GetEnded() == nil }

// overBy is the tick by which an incident that has ended was certainly over.
func overBy(i *Incident) aggregate.Tick { return tickOf(cmp.Or(i.GetOverBy(), i.GetEnded())) }

// mayLastTo reports whether an incident is open, or was not known to be over before a tick.
func mayLastTo(i *Incident, tick aggregate.Tick) bool { return isOpen(i) || overBy(i) >= tick }

// subjectOf is the kind of trouble that an incident is about.
func subjectOf(i *Incident) string { return cmp.Or(i.GetOn(), i.GetKind()) }

// targetOf is the zero prefix, which overlaps none, for an incident with no target.
func targetOf(i *Incident) netip.Prefix {
	target, _ := spelling.ExactPrefix(i.GetTarget())
	return target
}

// sameTrouble reports whether two incidents are about one congested place or one flood's target,
// though either may be an alert on it.
func sameTrouble(a, b *Incident) bool {
	switch subject := subjectOf(a); {
	case subject != subjectOf(b):
		return false
	case subject == Flood:
		return targetOf(a).Overlaps(targetOf(b))
	default:
		return subject == Congestion && a.GetZone() == b.GetZone() && a.GetArea() == b.GetArea()
	}
}

// continues reports whether trouble like later's, at a tick, belongs to an earlier incident.
// Lost coverage goes by its sites instead.
func continues(earlier, later *Incident, at aggregate.Tick) bool {
	switch kind := earlier.GetKind(); {
	case kind != later.GetKind():
		return false
	case kind == Alert:
		same := earlier.GetAlert() == later.GetAlert() && earlier.GetKey() == later.GetKey()
		return same && earlier.GetOn() == later.GetOn() && mayLastTo(earlier, at-relapseTime)
	case kind == Flood && earlier.GetTarget() == later.GetTarget():
		return mayLastTo(earlier, at-floodRelapseTime)
	case kind == Flood:
		return sameTrouble(earlier, later) && mayLastTo(earlier, at)
	}
	return sameTrouble(earlier, later) && mayLastTo(earlier, at-relapseTime)
}

func peakOf(i *Incident, name string) *treelinev1.Peak {
	at := slices.IndexFunc(i.GetPeak(), func(p *treelinev1.Peak) bool { return p.GetName() == name })
	if at < 0 {
		return nil
	}
	return i.Peak[at]
}

// notePeak keeps the worse of two peaks of one name, by what is certain of them.
func notePeak(i *Incident, peak *treelinev1.Peak) {
	switch old := peakOf(i, peak.GetName()); {
	case old == nil:
		i.Peak = append(i.Peak, peak)
	case peak.GetLowest() && peak.GetRange().GetHi() < old.GetRange().GetHi(),
		!peak.GetLowest() && peak.GetRange().GetLo() > old.GetRange().GetLo():
		i.Peak[slices.Index(i.Peak, old)] = peak
	}
}

func exactPeak(name string, value int, unit string, at aggregate.Tick) *treelinev1.Peak {
	exactly := &treelinev1.Range{Lo: float64(value), Hi: float64(value)}
	return &treelinev1.Peak{Name: name, Range: exactly, Unit: unit, Time: stamp(at)}
}

func siteIn(i *Incident, name string) *treelinev1.Contributor {
	at := slices.IndexFunc(i.GetSites(), func(c *treelinev1.Contributor) bool { return c.GetName() == name })
	if at < 0 {
		return nil
	}
	return i.Sites[at]
}

func namesOf(contributors []*treelinev1.Contributor) (names []string) {
	for _, c := range contributors {
		names = append(names, c.GetName())
	}
	return names
}
