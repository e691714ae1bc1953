package incident

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

// coverageMetric is the one from whose answers a lost site is missing.
const coverageMetric = builtin.Traffic

// unnamed stands for the missing sites that an answer, or an incident, has no room to name.
const unnamed = "(others)"

// In seconds.
const (
	// lostAfter outlasts a host's failover, during which the sites beneath it are missing.
	lostAfter aggregate.Tick = 5
	// joinTime is how long a node that has just joined has to begin to report.
	joinTime aggregate.Tick = 120
	// togetherTime is how soon after another a site must be lost to be in the same incident.
	togetherTime aggregate.Tick = 60
)

// coverageState is what the last answer showed.
type coverageState struct {
	expected int
	absent   map[dht.Site]absence
}

type absence struct {
	since     aggregate.Tick
	joining   bool // it may never have reported
	firstLook bool
}

func (t *Tracker) takeCoverage(a *aggregate.Answer, firstLook bool) {
	missing := slices.Clone(a.Missing)
	unnamedCount := a.Expected - a.Sites - len(a.Missing)
	if unnamedCount > 0 {
		missing = append(missing, unnamed)
	}
	before := t.coverage
	t.coverage = coverageState{expected: a.Expected, absent: map[dht.Site]absence{}}
	for _, site := range missing {
		gone, known := before.absent[site]
		if !known {
			gone = absence{since: a.Tick, joining: firstLook || a.Expected > before.expected, firstLook: firstLook}
		}
		t.coverage.absent[site] = gone
		if a.Tick-gone.since >= t.patience(site, gone) {
			t.noteLost(site, gone, a.Tick)
		}
	}
	for _, k := range t.open(Coverage) {
		k.reviewLost(a, unnamedCount)
	}
}

func (t *Tracker) patience(site dht.Site, gone absence) aggregate.Tick {
	if gone.joining && (site == unnamed || t.Running == nil || t.Running(site)) {
		return joinTime
	}
	return lostAfter
}

// noteLost puts a site in an incident, unless it is in one.
func (t *Tracker) noteLost(site dht.Site, gone absence, now aggregate.Tick) {
	var relapsed, together *track
	for _, k := range t.ofKind(Coverage) {
		lost := siteIn(k.Incident, string(site))
		switch {
		case lost != nil && lost.GetUntil() == nil:
			return
		case lost != nil && gone.since-tickOf(lost.GetUntil()) <= relapseTime:
			relapsed = k
		case k.GetSender() != string(t.Sender) && siteIn(k.Incident, string(t.Sender)) != nil:
			// It is the other side's view of a partition.
		case lost == nil && slices.ContainsFunc(k.GetSites(), gone.follows):
			together = k
		}
	}
	lost := &treelinev1.Contributor{Name: string(site), Since: stamp(gone.since)}
	switch {
	case relapsed != nil:
		siteIn(relapsed.Incident, string(site)).Until = nil
		relapsed.goesOn(now)
		relapsed.changed()
	case together != nil:
		together.addLost(lost, now)
	default:
		trouble := &Incident{Kind: Coverage, Began: lost.GetSince(), BeginningUnseen: gone.firstLook}
		for _, k := range t.raise(trouble, now) {
			k.addLost(lost, now)
		}
	}
}

func (gone absence) follows(other *treelinev1.Contributor) bool {
	return max(gone.since-tickOf(other.GetSince()), tickOf(other.GetSince())-gone.since) <= togetherTime
}

func (k *track) addLost(lost *treelinev1.Contributor, now aggregate.Tick) {
	if len(k.Sites) >= 2*MaxSites { // as many again as one answer names, for those lost in turn
		lost.Name = unnamed
	}
	if rest := siteIn(k.Incident, lost.GetName()); rest != nil {
		rest.Until = nil
	} else {
		k.Sites = append(k.Sites, lost)
		k.changed()
	}
	k.Zone = string(commonZone(namesOf(k.GetSites())))
	k.goesOn(now)
}

// reviewLost notes the sites that are back or retired, and ends the incident with the last.
func (k *track) reviewLost(a *aggregate.Answer, unnamedCount int) {
	count, still := 0, false
	for _, lost := range k.GetSites() {
		name := lost.GetName()
		switch {
		case lost.GetUntil() != nil:
		case name == unnamed && unnamedCount > 0:
			count, still = count+unnamedCount, true
		case a.Missing.Has(dht.Site(name)):
			count, still = count+1, true
		case name != unnamed && mayLack(a, dht.Site(name)):
			still = true
		default:
			lost.Until = stamp(a.Tick)
			k.changed()
		}
	}
	if !still {
		k.endAt(a.Tick)
		return
	}
	k.goesOn(a.Tick)
	notePeak(k.Incident, exactPeak("lost", count, "sites", a.Tick))
}

// commonZone is the narrowest zone or site that holds all of some sites.
func commonZone(sites []string) dht.Vertex {
	if len(sites) == 0 || slices.Contains(sites, unnamed) {
		return dht.Root
	}
	zone := dht.Vertex(sites[0])
	for _, site := range sites[1:] {
		zone = dht.Common(zone, dht.Vertex(site))
	}
	return zone
}
