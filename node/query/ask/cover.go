package ask

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
)

// A cover says how much of a question's period some sites know. The zero cover is that of no site.
type cover struct {
	presence
	seconds  int64 // summed over the sites
	lag      int64
	gaps     []*treelinev1.SiteGap // the longest
	steps    []presence
	leftOut  bool      // some traffic, for its owner to count
	keptMask mask.Mask // as in scan.Sampling
}

// A presence counts the sites that know some of a stretch, and those of them that have gaps in it.
type presence struct{ sites, partial uint32 }

// presenceOf takes a site that covers none of a stretch for present if it knows of traffic then. So is
// one whose exporters have reported only some of the last minutes, which are what an operator asks first.
func presenceOf(covered, seconds int64, hasTraffic bool) presence {
	switch {
	case covered == seconds:
		return presence{sites: 1}
	case covered > 0 || hasTraffic:
		return presence{sites: 1, partial: 1}
	}
	return presence{}
}

// hasTraffic reports whether a tally gives a lower end that holds whatever else has passed. A ratio
// or a percentile has none, and samples may count one flow many times.
func hasTraffic(v partial.Value, r *partial.Result, t *partial.Tally) bool {
	switch {
	case v.Kind == partial.DistinctKeys:
		return r.Amount(t).Lo > 0
	case v.Kind != partial.Sum, v.Name == "flows" && r.Wide&partial.BySampling != 0:
		return false
	}
	return t.Counts[0].Lo > 0
}

func (p *presence) add(other presence) {
	p.sites += other.sites
	p.partial += other.partial
}

func coverOf(site dht.Site, q *scan.Question, found *kept.Answer) cover {
	c := cover{seconds: q.Until - q.Since, lag: found.Lag, leftOut: found.LeftOut}
	lacking := make([]int64, q.Steps())
	for _, gap := range found.Gaps {
		c.seconds -= gap.Until - gap.From
		c.gaps = append(c.gaps, siteGap(site, gap.From, gap.Until, gap.Cause))
		for from := gap.From; q.Step > 0 && from < gap.Until; {
			step := (from - q.Since) / q.Step
			until := min(q.Since+(step+1)*q.Step, gap.Until)
			lacking[step] += until - from
			from = until
		}
	}
	knows := func(step int) bool { return hasTraffic(q.Value, &found.Result, tallyAt(&found.Total, step)) }
	c.presence, c.gaps = presenceOf(c.seconds, q.Until-q.Since, knows(partial.Whole)), longest(c.gaps)
	for step, lacks := range lacking {
		seconds := min(q.Step, q.Until-q.Since-int64(step)*q.Step)
		c.steps = append(c.steps, presenceOf(seconds-lacks, seconds, knows(step)))
	}
	return c
}

func siteGap(site dht.Site, since, until int64, cause string) *treelinev1.SiteGap {
	gap := &treelinev1.SiteGap{Since: timestamp(since), Until: timestamp(until), Cause: cause}
	if site != "" {
		gap.Site = new(string(site))
	}
	return gap
}

func stretches(gaps []*treelinev1.SiteGap) (all []scan.Stretch) {
	for _, gap := range gaps {
		all = append(all, scan.Stretch{From: gap.GetSince().GetSeconds(), Until: gap.GetUntil().GetSeconds()})
	}
	return all
}

func timestamp(seconds int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: seconds} }

func longest(gaps []*treelinev1.SiteGap) []*treelinev1.SiteGap {
	length := func(g *treelinev1.SiteGap) int64 { return g.GetUntil().GetSeconds() - g.GetSince().GetSeconds() }
	slices.SortStableFunc(gaps, func(a, b *treelinev1.SiteGap) int {
		return cmp.Or(cmp.Compare(length(b), length(a)), cmp.Compare(a.GetSite(), b.GetSite()))
	})
	return gaps[:min(len(gaps), aggregate.MaxMissing)]
}

// add takes in the cover of other sites.
func (c *cover) add(other cover) {
	c.presence.add(other.presence)
	c.seconds += other.seconds
	c.lag = max(c.lag, other.lag)
	c.leftOut = c.leftOut || other.leftOut
	c.keptMask = c.keptMask.Join(other.keptMask)
	c.gaps = longest(append(c.gaps, other.gaps...))
	if c.steps == nil {
		c.steps = make([]presence, len(other.steps))
	}
	for i, step := range other.steps {
		c.steps[i].add(step)
	}
}
