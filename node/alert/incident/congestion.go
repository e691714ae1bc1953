package incident

import (
	"maps"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

// congested is the severity that raises an incident. The warning that led to it is its beginning.
const congested = 2

// takeCongestion takes an answer about sites, or one about areas.
func (t *Tracker) takeCongestion(a *aggregate.Answer, firstLook bool) {
	ofAreas := a.Metric == builtin.CongestedAreas
	severity := map[string]uint64{}
	for _, key := range a.Top {
		severity[key.Key] = key.Lo
		if key.Lo >= congested {
			t.sightCongestion(key.Key, a.Tick, firstLook)
		} else if t.warnings[key.Key] == 0 {
			t.warnings[key.Key] = a.Tick
		}
	}
	maps.DeleteFunc(t.warnings, func(key string, _ aggregate.Tick) bool {
		_, area := aggregate.SplitAreaKey(key)
		return (area != "") == ofAreas && severity[key] != congested-1
	})

	for _, k := range t.open(Congestion) {
		if (k.Area != nil) != ofAreas || tickOf(k.GetSeen()) >= a.Tick || mayLack(a, dht.Site(k.GetZone())) {
			continue
		}
		_, listed := severity[keyOf(k.Incident)]
		crowdedOut := ofAreas && severity[aggregate.AreaKey(dht.Site(k.GetZone()), aggregate.OtherAreas)] >= congested
		if listed || !crowdedOut && a.Floor < congested {
			k.endAt(a.Tick)
		}
	}
}

func keyOf(i *Incident) string {
	if i.Area == nil {
		return i.GetZone()
	}
	return aggregate.AreaKey(dht.Site(i.GetZone()), i.GetArea())
}

func (t *Tracker) sightCongestion(key string, now aggregate.Tick, firstLook bool) {
	site, area := aggregate.SplitAreaKey(key)
	trouble := &Incident{Kind: Congestion, Zone: string(site), Began: stamp(now), BeginningUnseen: firstLook}
	if since := t.warnings[key]; since != 0 {
		trouble.Began = stamp(since)
	}
	if area != "" {
		wholeSite := t.isCongested(trouble)
		trouble.Area = &area
		if wholeSite && !t.isCongested(trouble) { // the site's incident stands for its areas
			return
		}
	}
	for _, k := range t.sight(trouble, now, nil) {
		notePeak(k.Incident, exactPeak("severity", congested, string(aggregate.Severity), now))
	}
}

func (t *Tracker) isCongested(place *Incident) bool {
	return slices.ContainsFunc(t.open(Congestion), func(k *track) bool { return sameTrouble(k.Incident, place) })
}
