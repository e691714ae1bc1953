package incident

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/site/flood"
)

// MaxTracked is the most incidents of one kind that are open or may yet relapse. More are counted, and not raised.
const MaxTracked = 256

const (
	// blindTime is the longest gap between two looks across which a beginning or an end counts as seen.
	blindTime aggregate.Tick = 10
	// refreshTime is how often an open incident is stored again, for when it was last seen.
	refreshTime aggregate.Tick = 60
	// revisionBits are the low bits of a version.
	revisionBits = 20
)

// Metrics are those whose answers for the root a Tracker takes.
var Metrics = []string{coverageMetric, builtin.CongestedSites, builtin.CongestedAreas, builtin.Floods}

// A Tracker turns answers into incidents. Set the exported fields before use.
//
// An incident ends only on an answer that covers its sites. If it was out of sight until
// then, it ends at its last sighting, and says that its end was not seen.
type Tracker struct {
	Sender dht.Site
	// Running reports whether a site's node is up. Nil means that all are.
	Running func(dht.Site) bool
	// FloodSettings gives the cluster's. Nil means the defaults.
	FloodSettings func() *flood.Settings
	// Mask gives the one that is in force. Nil means none.
	Mask func() mask.Mask
	// Refused counts the sightings that raised no incident because of MaxTracked.
	Refused int

	tracks   []*track
	raised   int                       // how many, ever
	looked   map[string]aggregate.Tick // each metric's last answer
	warnings map[string]aggregate.Tick // since when each site or area has been in warning
	coverage coverageState

	attacks     flood.Tracker
	floodsSince aggregate.Tick // from which floods have been watched without a break
	neverBlind  bool           // the ticks that it is not given had no traffic
}

// A track is an incident that is open, or has ended lately.
type track struct {
	*Incident
	revision uint64
	stored   uint64 // the version that is known to be stored
	inquiry  inquiry
	// Of an alert: when it last began to fire, and when the tracker last heard of it.
	fired, heard aggregate.Tick
	// Of a flood: the ID of its attack, and the first and last ticks of the quiet since it last showed.
	attack              uint64
	quietSince, quietAt aggregate.Tick
	// cutBits is the longest that its target has been while a mask may have cut it short.
	cutBits int
}

// version orders the states of one incident, also between senders: the later sighting wins.
func (k *track) version() uint64 {
	return uint64(tickOf(k.GetSeen()))<<revisionBits | k.revision%(1<<revisionBits)
}

// changed marks news that cannot wait for the next refresh.
func (k *track) changed() {
	k.revision++
	k.stored = 0
}

// goesOn notes a sighting.
func (k *track) goesOn(now aggregate.Tick) {
	k.Seen = stamp(max(now, tickOf(k.GetSeen())))
	if isOpen(k.Incident) {
		return
	}
	if !k.GetEndUnseen() {
		k.Relapses++
	}
	k.Ended, k.OverBy, k.EndUnseen = nil, nil, false
	k.inquiry.due = now
	k.changed()
}

// endAt ends an incident that is gone at a tick.
func (k *track) endAt(now aggregate.Tick) {
	if now-tickOf(k.GetSeen()) > blindTime {
		k.endUnseen(now)
		return
	}
	k.Ended = stamp(max(now, tickOf(k.GetSeen())))
	k.changed()
}

func (k *track) endUnseen(now aggregate.Tick) {
	k.Ended, k.OverBy, k.EndUnseen = k.GetSeen(), stamp(now), true
	k.changed()
}

// Take takes the root's next answer for one of Metrics.
func (t *Tracker) Take(a *aggregate.Answer) {
	if t.looked == nil {
		t.looked, t.warnings = map[string]aggregate.Tick{}, map[string]aggregate.Tick{}
	}
	last := t.looked[a.Metric]
	if a.Tick <= last && last-a.Tick <= blindTime { // further back, the clock has been set
		return
	}
	t.looked[a.Metric] = a.Tick
	if a.Tick < last && a.Metric == builtin.Floods {
		t.attacks = flood.Tracker{}
	}
	firstLook := a.Tick-last > blindTime && !t.neverBlind
	switch a.Metric {
	case coverageMetric:
		t.takeCoverage(a, firstLook)
	case builtin.CongestedSites, builtin.CongestedAreas:
		t.takeCongestion(a, firstLook)
	case builtin.Floods:
		t.takeFloods(a, firstLook)
	}
}

// sight notes trouble, and gives its tracks. There are two if another sender has raised it too.
// If fits is not nil, it says which of those in the same place it may continue.
func (t *Tracker) sight(trouble *Incident, now aggregate.Tick, fits func(*track) bool) (tracks []*track) {
	var ended *track
	for _, k := range t.tracks {
		switch {
		case !continues(k.Incident, trouble, now) || fits != nil && !fits(k):
		case isOpen(k.Incident):
			tracks = append(tracks, k)
		default:
			ended = k
		}
	}
	if len(tracks) == 0 && ended != nil {
		tracks = []*track{ended}
	}
	if len(tracks) == 0 {
		tracks = t.raise(trouble, now)
	}
	for _, k := range tracks {
		k.goesOn(now)
	}
	return tracks
}

// raise gives the track of a new incident, or none if there is no room.
func (t *Tracker) raise(i *Incident, now aggregate.Tick) []*track {
	if len(t.ofKind(i.GetKind())) >= MaxTracked {
		t.Refused++
		return nil
	}
	// The ID owes nothing to the place, or it would give away an address that a later mask hides.
	t.raised++
	digest := sha256.Sum256(fmt.Append(nil, t.Sender, " ", now, t.raised))
	i.Id, i.Sender, i.Raised, i.Seen = fmt.Sprintf("%x", digest[:5]), string(t.Sender), stamp(now), stamp(now)
	k := &track{Incident: i}
	t.borrowExplanation(k)
	t.tracks = append(t.tracks, k)
	return []*track{k}
}

func (t *Tracker) ofKind(kind string) (tracks []*track) {
	for _, k := range t.tracks {
		if k.GetKind() == kind {
			tracks = append(tracks, k)
		}
	}
	return tracks
}

func (t *Tracker) open(kind string) []*track {
	return slices.DeleteFunc(t.ofKind(kind), func(k *track) bool { return !isOpen(k.Incident) })
}

func (t *Tracker) find(id string) *track {
	at := slices.IndexFunc(t.tracks, func(k *track) bool { return k.GetId() == id })
	if at < 0 {
		return nil
	}
	return t.tracks[at]
}

// A Version is one state of an incident. Of two with the same ID, the greater Number stands.
type Version struct {
	*Incident
	Number uint64
}

// Adopt carries on the incidents that other senders have stored.
func (t *Tracker) Adopt(stored []Version, now aggregate.Tick) {
	for _, v := range stored {
		k := t.find(v.GetId())
		if k != nil && k.version() >= v.Number || k == nil && !mayLastTo(v.Incident, now-relapseTime) {
			continue
		}
		if k == nil {
			k = &track{heard: now}
			t.tracks = append(t.tracks, k)
		}
		k.Incident, k.revision, k.stored = proto.CloneOf(v.Incident), v.Number%(1<<revisionBits), v.Number
	}
}

// TakeUnstored gives copies of the incidents that the caller is now to store. With all, that is any
// that has been seen since it last was.
func (t *Tracker) TakeUnstored(all bool) (due []Version) {
	for _, k := range t.tracks {
		age := tickOf(k.GetSeen()) - aggregate.Tick(k.stored>>revisionBits)
		if k.version() > k.stored && (all || age >= refreshTime) {
			k.stored = k.version()
			due = append(due, Version{proto.CloneOf(k.Incident), k.stored})
		}
	}
	return due
}

// Advance lets time pass. It forgets the incidents that are stored and can no longer relapse.
func (t *Tracker) Advance(now aggregate.Tick) {
	t.endSilentAlerts(now)
	t.tracks = slices.DeleteFunc(t.tracks, func(k *track) bool {
		return k.stored == k.version() && !mayLastTo(k.Incident, now-relapseTime)
	})
}

// mayLack reports whether an answer may leave a site out. It names only the first of those that it does.
func mayLack(a *aggregate.Answer, site dht.Site) bool {
	return mayBeAmong(a.Missing, a.Expected-a.Sites, site) || mayBeAmong(a.UnjudgedSites, a.Unjudged, site)
}

func mayBeAmong(named dht.Set, count int, site dht.Site) bool {
	at, found := slices.BinarySearch(named, site)
	return found || count > len(named) && at == len(named)
}
