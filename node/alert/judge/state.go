package judge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
)

// MaxFiring is the most keys that fire for one alert. Others fires for the rest.
const MaxFiring = 50

// An Incident is one key's time over the limit.
type Incident struct {
	Key   string    `json:"key,omitempty"`
	Began Evidence  `json:"began"`
	Ended *Evidence `json:"ended,omitempty"`
	// Withdrawn means that it ended with its rule, or because its metric no longer runs at
	// any site, or because its key has too little traffic to be listed. So Ended has no range.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Told means that the receiver has accepted the firing notice.
	Told bool `json:"told,omitempty"`
	// Widest is the most sites that were covered when it was told again.
	Widest int `json:"widest,omitempty"`

	// Of an Event: where it arose, its fields, and whether another event ended it.
	Place    dht.Vertex        `json:"place,omitempty"`
	Fields   map[string]string `json:"fields,omitempty"`
	Answered bool              `json:"answered,omitempty"`

	unsure bool // another sender may have resolved it
	// The ticks of its last event, and the last of its zone that may have lacked one.
	last, doubted aggregate.Tick
	worst         *Evidence // since Began
}

// Worst is the evidence that was furthest past the limit, of what this sender has seen.
func (i Incident) Worst() Evidence { return *cmp.Or(i.worst, &i.Began) }

// noteWorst takes a nil incident too.
func (i *Incident) noteWorst(c Condition, e Evidence) {
	if i == nil || !c.met(e.Range) {
		return
	}
	if worst := i.Worst(); c.Under && e.Hi < worst.Hi || !c.Under && e.Lo > worst.Lo {
		i.worst = &e
	}
}

// Firing reports whether the incident has yet to end.
func (i Incident) Firing() bool { return i.Ended == nil }

// WhenFired is the incident as it stood before it ended.
func (i Incident) WhenFired() Incident {
	i.Ended, i.Withdrawn, i.Answered = nil, false, false
	return i
}

// A State is all that is known of one alert. Its exported fields are what the
// next sender needs. The zero State has judged nothing.
type State struct {
	// Incidents are those that fire or are owed a notice, oldest first.
	// Invariant: of each key only the last may be firing.
	Incidents []Incident `json:"incidents"`
	// MissingSince has the sites that the last answer named as missing, by their
	// hash, and the tick from which each has been so.
	MissingSince map[uint64]aggregate.Tick `json:"missing_since,omitempty"`
	// Waiting has the waits to fire or resolve that have lasted a while.
	Waiting waits `json:"waiting,omitempty"`
	// Through is the tick up to which events are done with. It moves only when an incident
	// begins or ends, as hearing the later ones again changes nothing.
	Through aggregate.Tick `json:"through,omitempty"`

	tick   aggregate.Tick
	waits  waits
	places map[dht.Vertex]*place
}

// Judge takes the next answer. One that is no newer than the last is passed over.
func (s *State) Judge(c Condition, a *aggregate.Answer) {
	a = a.Strict() // a site with no verdict has not recovered, and counts against coverage
	s.followClock(a)
	if a.Tick <= s.tick {
		return
	}
	lasted := s.beginWaits(a)
	s.tick = a.Tick
	s.noteMissing(a)
	shown := c.evidence(a)
	c = c.InTotals(shown.Pace)
	for _, r := range s.readings(c, a) {
		evidence := shown
		evidence.Range = r.Range
		ended := c.gone(r.Range) || c.faded(a, r)
		open := s.firing(r.key)
		open.noteWorst(c, evidence)
		switch {
		case open == nil && c.met(r.Range) && c.trusts(a) && lasted(r.key, c.For):
			s.Incidents = append(s.Incidents, Incident{Key: r.key, Began: evidence})
		case open != nil && ended && s.vouches(c, a, open) && lasted(r.key, c.ResolveAfter):
			open.Ended = &evidence
			if c.byKey() && r.unlisted {
				open.Ended, open.Withdrawn = &Evidence{Tick: a.Tick, Sites: a.Sites, Expected: a.Expected}, true
			}
		case open != nil && c.met(r.Range) && (open.unsure || open.regains(c, a)):
			open.Told, open.Widest, open.unsure = false, max(open.Widest, a.Sites), false
		}
	}
	if a.Sites > 0 || a.Dormant == 0 || c.On == Coverage {
		return
	}
	for n := range s.Incidents {
		if i := &s.Incidents[n]; i.Firing() && s.vouches(c, a, i) && lasted(i.Key, c.ResolveAfter) {
			i.Ended, i.Withdrawn = &Evidence{Tick: a.Tick, Dormant: a.Dormant}, true
		}
	}
}

// regains reports whether an incident that began on part of its zone now sees more
// of it. Those sites may have had a sender of their own, across a partition, who has
// resolved the same identity meanwhile.
func (i Incident) regains(c Condition, a *aggregate.Answer) bool {
	beganOnPart := i.Began.Sites < i.Began.Expected
	seesMore := a.Sites > max(i.Began.Sites, i.Widest)
	return (c.On == Threshold || c.On == HeavyHitter || c.On == Flood) && beganOnPart && seesMore
}

// readings gives a range for each key that is firing or has room to, and for Others.
func (s *State) readings(c Condition, a *aggregate.Answer) (readings []reading) {
	listed, rest := c.read(a)
	if rest == nil {
		return listed
	}
	firing := map[string]bool{}
	for _, i := range s.Incidents {
		if i.Firing() && i.Key != Others {
			firing[i.Key] = true
		}
	}
	room, others, blurred := MaxFiring-len(firing), *rest, c.blurs(a, *rest)
	for _, r := range listed {
		certainly, _ := c.Past(r.Range)
		switch {
		case firing[r.key]:
			delete(firing, r.key)
			readings = append(readings, r)
		case !c.met(r.Range) && c.byKey(): // no floor bounds those
			others = c.worse(others, r.Range)
		case !c.met(r.Range):
		case room > 0 && r.key != Others && (certainly || !blurred):
			room--
			readings = append(readings, r)
		default:
			others = c.worse(others, r.Range)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(firing)) {
		readings = append(readings, reading{key: key, Range: *rest, unlisted: true})
	}
	return append(readings, reading{key: Others, Range: others, unlisted: c.Under && others == *rest})
}

func (s *State) firing(key string) *Incident {
	if i := slices.IndexFunc(s.Incidents, func(i Incident) bool { return i.Key == key && i.Firing() }); i >= 0 {
		return &s.Incidents[i]
	}
	return nil
}

func (s *State) noteMissing(a *aggregate.Answer) {
	before := s.MissingSince
	s.MissingSince = map[uint64]aggregate.Tick{}
	for _, site := range a.Missing {
		hash := xxhash.Sum64String(string(site))
		since, found := before[hash]
		if !found {
			since = a.Tick
		}
		s.MissingSince[hash] = since
	}
}

// vouches reports whether an answer sees all that an incident may rest on. A site
// that has been missing ever since it fired had no part in it.
func (s *State) vouches(c Condition, a *aggregate.Answer, i *Incident) bool {
	allNamed := len(a.Missing) == a.Expected-a.Sites
	switch {
	case a.Tick <= i.Began.Tick || a.Warming > 0:
		return false
	case c.On == Coverage:
		return true
	case c.On == Congestion && i.Key != Others:
		// An answer names the first of its missing sites, in order.
		site, _ := aggregate.SplitAreaKey(i.Key)
		at, missing := slices.BinarySearch(a.Missing, site)
		return !missing && (allNamed || at < len(a.Missing)) && !c.mayHide(a, i.Key)
	}
	return allNamed && !slices.ContainsFunc(slices.Collect(maps.Values(s.MissingSince)), func(since aggregate.Tick) bool {
		return since > i.Began.Tick
	})
}

// Withdraw ends what is firing, because its rule is no more. Only resolved notices are
// then owed. Each incident has one, since a post that failed may yet have arrived.
func (s *State) Withdraw(now aggregate.Tick) {
	s.waits, s.Waiting, s.Through, s.places = nil, nil, 0, nil
	for n, i := range s.Incidents {
		s.Incidents[n].Told = true
		if i.Firing() {
			s.Incidents[n].Ended, s.Incidents[n].Withdrawn = &Evidence{Tick: max(now, i.Began.Tick)}, true
		}
	}
}

// Relieved notes that another sender has had the incidents, and may have resolved
// them. Each is told again if it turns out to hold.
func (s *State) Relieved() {
	for n := range s.Incidents {
		s.Incidents[n].unsure = true
	}
}

// Idle reports whether the next sender would need nothing of the state.
func (s *State) Idle() bool { return len(s.Incidents)+len(s.Waiting) == 0 && s.Through == 0 }

// Adopt takes over the state of an earlier sender, or of one across a partition.
func (s *State) Adopt(other State) {
	if s.tick == 0 && len(s.Incidents) == 0 {
		s.MissingSince = maps.Clone(other.MissingSince)
	}
	s.waits, s.Through = s.waits.with(other.Waiting), max(s.Through, other.Through)
	if s.tick == 0 {
		s.Waiting = maps.Clone(other.Waiting)
	}
	// A site that either sender has seen may have a part in the incidents.
	for site, since := range s.MissingSince {
		if theirs, missing := other.MissingSince[site]; missing {
			s.MissingSince[site] = max(since, theirs)
		} else {
			delete(s.MissingSince, site)
		}
	}
	for _, theirs := range other.Incidents {
		switch open := s.firing(theirs.Key); {
		case slices.ContainsFunc(s.Incidents, theirs.same):
		case open == nil:
			s.Incidents = append(s.Incidents, theirs)
		case theirs.Firing() && theirs.Began.Tick < open.Began.Tick:
			open.Began = theirs.Began
		}
	}
}

func (i Incident) same(other Incident) bool {
	return i.Key == other.Key && i.Began.Tick == other.Began.Tick
}
