package ask

import (
	"cmp"
	"maps"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/precision"
)

// MaxCandidates is the most keys that every site is asked to count.
const MaxCandidates = 4096

// A round is what one walk asks of each site, besides the question.
type round struct {
	ranks  bool // it wants only the hi of each key's first count, and not its tallies
	series bool

	// A site lists its top keys, those of at least so much, and the given ones.
	top     int
	atLeast uint64
	keys    []string

	owned     bool // as in scan.Question
	depth     int
	ownerGaps []*treelinev1.SiteGap

	sampleMask mask.Mask // as in scan.Sampling
	drawOver   *float64  // as in scan.Question
}

// rounds finds the largest keys of a zone, by Cao and Wang's threshold algorithm.
//
//  1. Each site lists its own top keys. The k-th largest sum of those is a bar that k keys reach.
//  2. Each site lists all its keys over half its share of the bar. A key that none lists
//     stays under half the bar. This is skipped if unlisted keys are that low already.
//  3. Each site tallies the candidates: the keys that may still be over the bar.
//  4. If there is a series, and there were more candidates than k, the k largest get theirs.
//
// One round does where no key is at two sites.
type rounds struct {
	question *Question
	sites    int
	lacking  bool // some site is missing

	next  round
	floor partial.Count // of the keys that are no longer in the running
}

func newRounds(q *Question, sites, missing int) *rounds {
	r := &rounds{question: q, sites: sites, lacking: missing > 0}
	r.next = round{top: q.Limit, owned: sites > 1, depth: q.Zone.Depth()}
	r.next.ranks = sites > 1 && len(q.By) > 0 && !q.bySite()
	r.next.series = !r.next.ranks
	if r.lacking {
		r.next.depth = dht.MaxNameDepth // what a site left to its owner may be in nobody's count
	}
	return r
}

// left is how many rounds share the time that remains. One is kept in hand for a new start.
func (r *rounds) left() int {
	switch {
	case r.sites == 1:
		return 1
	case r.next.ranks && r.next.atLeast == 0:
		return 4
	case r.next.ranks || !r.next.series:
		return 3
	}
	return 2
}

// take reads the merged part of a round. It reports true if that is the answer, and has then
// cut its keys to the limit. Otherwise it sets the next round.
func (r *rounds) take(p *part, missing int) (done bool) {
	q := r.question
	switch {
	case p.cover.sites == 0:
		return true
	case missing > 0 && !r.lacking:
		*r = *newRounds(q, r.sites, missing)
		return false
	case p.cover.leftOut && len(p.cover.gaps) > 0 && r.next.ownerGaps == nil:
		r.allowFor(p.cover.gaps)
		return false
	case r.next.ranks:
		r.narrow(p)
		return false
	case !r.next.sampleMask.Covers(p.cover.keptMask): // another site may have the same flows with more bits
		r.next.sampleMask = r.next.sampleMask.Join(p.cover.keptMask)
		return false
	}
	p.keepLargest(q.Limit)
	r.floor = greater(r.floor, p.Floor)
	if !r.next.series {
		r.tally(slices.Sorted(maps.Keys(p.Keys)))
		return false
	}
	p.Floor = r.floor
	if p.Weight > 0 && r.next.top == 0 {
		// A ranking tells no variances. No sample stands for more than the weight, which bounds them.
		p.Floor.Variance = min(float64(p.Weight)*float64(p.Floor.Hi), p.Total.Whole.Counts[0].Variance)
	}
	return true
}

// allowFor starts again, so that what the sites left to an owner during some gaps is in hi.
func (r *rounds) allowFor(gaps []*treelinev1.SiteGap) {
	q := r.question
	if len(gaps) >= aggregate.MaxMissing { // there may be more than those
		gaps = []*treelinev1.SiteGap{siteGap("", q.Since, q.Until, "")}
	}
	lacking, depth := r.lacking, r.next.depth
	*r = *newRounds(q, r.sites, 0)
	r.lacking, r.next.depth, r.next.ownerGaps = lacking, depth, gaps
}

// narrow follows a ranking.
func (r *rounds) narrow(p *part) {
	k := r.question.Limit
	leaders := largest(p.ranks, k, func(rank precision.Range) uint64 { return rank.Lo })
	var bar uint64
	if len(leaders) == k {
		bar = p.ranks[leaders[k-1]].Lo
	}
	if r.next.atLeast == 0 && 0 < bar && bar < 2*min(p.Floor.Hi, precision.Unbounded/2) {
		r.next.atLeast = max(bar/uint64(2*p.cover.sites), 1)
		return
	}

	for _, key := range leaders {
		delete(p.ranks, key)
	}
	candidates := leaders
	r.floor = p.Floor
	for _, key := range largest(p.ranks, MaxCandidates, mostOf) {
		if rank := p.ranks[key]; rank.Hi <= bar || len(candidates) == MaxCandidates {
			r.floor.Hi = max(r.floor.Hi, rank.Hi)
			break
		}
		candidates = append(candidates, key)
	}
	r.tally(candidates)
}

func (r *rounds) tally(keys []string) {
	series := r.question.Step == 0 || len(keys) <= r.question.Limit
	r.next.ranks, r.next.series = false, series
	r.next.top, r.next.atLeast, r.next.keys = 0, 0, keys
}

func mostOf(rank precision.Range) uint64 { return rank.Hi }

// greater bounds two floors.
func greater(a, b partial.Count) partial.Count {
	return partial.Count{Range: precision.Range{Hi: max(a.Hi, b.Hi)}, Variance: max(a.Variance, b.Variance)}
}

// largest gives up to n keys by falling size.
func largest[V any](all map[string]V, n int, sizeOf func(V) uint64) []string {
	type sized struct {
		key  string
		size uint64
	}
	list := make([]sized, 0, len(all))
	for key, value := range all {
		list = append(list, sized{key, sizeOf(value)})
	}
	slices.SortFunc(list, func(a, b sized) int {
		if a.size != b.size {
			return cmp.Compare(b.size, a.size)
		}
		return cmp.Compare(a.key, b.key)
	})
	keys := make([]string, min(n, len(list)))
	for i := range keys {
		keys[i] = list[i].key
	}
	return keys
}
