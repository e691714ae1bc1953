package site

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/site/congestion"
)

// MaxListedAreas is the most areas that one site names in congested_areas.
const MaxListedAreas = 100

// storedPerSecond is the mean bytes of areas' baselines that a site offers for storing. So
// those of a few areas are stored as they change, and those of 20,000 a few times an hour.
const storedPerSecond = 2000

// verdicts is a site's detector of congestion, with what the site has made public of it.
type verdicts struct {
	*congestion.Detector
	judging Judging
	mask    mask.Mask // the cluster's

	listed map[congestion.Area]bool // in congested_areas at the last tick

	stored   congestion.Baselines
	areasDue aggregate.Tick // when their part of stored is renewed
}

func newVerdicts(judging Judging, cluster mask.Mask, from congestion.Baselines) verdicts {
	return verdicts{Detector: congestion.New(judging.under(cluster), from), judging: judging, mask: cluster, stored: from}
}

func (s *Site) judgeCongestion(second *second) {
	v := &s.verdicts
	if cluster := s.windows.mask; cluster != v.mask {
		v.storeAll()
		*v = newVerdicts(v.judging, cluster, v.stored)
	}
	v.Close(second.tick.Time().UnixNano())
	second.congestion = v.Status()
	if s.config.Inbox != nil { // only a live site has a store
		s.relearnIfAsked()
		v.storeWhatIsDue(second.tick)
	}
}

func (v *verdicts) storeWhatIsDue(tick aggregate.Tick) {
	v.stored.Site = v.SiteBaselines()
	if tick >= v.areasDue {
		v.storeAll()
		v.areasDue = tick + aggregate.Tick(len(v.stored.Areas)/storedPerSecond)
	}
}

// storeAll keeps the areas as they were while the node hides all addresses. It does that after a long
// stop, until it is sure of the cluster's mask, and the detector has none of them meanwhile.
func (v *verdicts) storeAll() {
	v.stored.Site = v.SiteBaselines()
	if v.mask != mask.All {
		v.stored = v.Baselines()
	}
}

// forget drops all baselines, the stored ones too.
func (v *verdicts) forget() {
	v.Relearn()
	v.stored, v.areasDue = congestion.Baselines{}, 0
}

// fill gives a metric that lists states its keys.
func (v *verdicts) fill(w *aggregate.Window, site dht.Site, status *congestion.Status) {
	switch ofAreas := w.Spec().Key == aggregate.ByArea; {
	case ofAreas && (status.State >= congestion.Normal || status.JudgedAreas > 0):
		v.listAreas(w, site, status)
	case status.State < congestion.Normal:
		w.Unjudged()
	case status.State > congestion.Normal:
		w.AddKey([]byte(site), severityOf(status.State))
	}
}

// listAreas names the worst. Among equals it keeps to those that it named before, since
// each change of the list costs bytes up the whole tree.
func (v *verdicts) listAreas(w *aggregate.Window, site dht.Site, status *congestion.Status) {
	if status.Resuming {
		w.Note(aggregate.Caveats{Warming: 1})
	}
	rank := func(a *congestion.AreaVerdict) int {
		if v.listed[a.Area] {
			return 2*int(a.State) + 1
		}
		return 2 * int(a.State)
	}
	areas := make([]*congestion.AreaVerdict, len(status.Areas))
	for i := range areas {
		areas[i] = &status.Areas[i]
	}
	slices.SortStableFunc(areas, func(a, b *congestion.AreaVerdict) int { return cmp.Compare(rank(b), rank(a)) })

	severities := map[string]uint64{} // names may coincide: the merged areas are the others too
	v.listed = map[congestion.Area]bool{}
	for i, a := range areas {
		name := aggregate.OtherAreas
		if i < MaxListedAreas {
			name, v.listed[a.Area] = a.Area.String(), true
		}
		key := aggregate.AreaKey(site, name)
		severities[key] = max(severities[key], severityOf(a.State))
	}
	for key, severity := range severities {
		w.AddKey([]byte(key), severity)
	}
}

// severityOf is 1 for a warning, and 2 for congestion.
func severityOf(raised congestion.State) uint64 { return uint64(raised - congestion.Normal) }
