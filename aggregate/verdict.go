package aggregate

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

const (
	// Remembered is how long children are taken to share traffic after their samples last showed it.
	Remembered = 4 * time.Minute
	// MaxPairs is the most that a verdict lists. Past it, all children are taken to share.
	MaxPairs = 256

	// A verdict's Copies are a little above the sample's, and stand until they are far above.
	// Both are shares of its Bytes.
	copiesPadding, copiesSlack = 0.01, 0.025
)

// A Verdict is what the samples of flows say of one vertex. It is never changed.
type Verdict struct {
	Vertex dht.Vertex
	Pairs  []Pair  // the children that share traffic, in order
	Sites  dht.Set // up to MaxMissing of those beneath it that do, here or further down
	// Unjudged has up to MaxMissing children and sites whose samples the vertex has not had of
	// late. Another tree may have them first, and must not take the verdict to clear them.
	Unjudged []dht.Vertex
	Amount
}

// A Pair is two vertices that share traffic. One that is no child stands for all children
// that it may hold or lie in.
type Pair [2]dht.Vertex

func (p Pair) compare(other Pair) int { return slices.Compare(p[:], other[:]) }

// An Amount says that of the Bytes which some sites counted in the last Seconds, at most Copies
// were counted again. The zero Amount says nothing.
type Amount struct {
	Copies, Bytes uint64
	Seconds       int
	Coverage      uint64 // a digest of the sites
}

// worstVerdict has all children share.
func worstVerdict(v dht.Vertex) *Verdict { return &Verdict{Vertex: v, Pairs: []Pair{{v, v}}} }

// Equal reports whether two verdicts say the same.
func (v *Verdict) Equal(other *Verdict) bool { return v.Amount == other.Amount && v.SameSharing(other) }

// SameSharing is Equal but for the Amount.
func (v *Verdict) SameSharing(other *Verdict) bool {
	return v.Vertex == other.Vertex && slices.Equal(v.Pairs, other.Pairs) &&
		slices.Equal(v.Sites, other.Sites) && slices.Equal(v.Unjudged, other.Unjudged)
}

func checkVerdicts(g *Grant) error {
	unsound := func(v *Verdict) bool {
		return !v.Vertex.Valid() || !v.Vertex.Above(g.Child) || v.Seconds < 0 || len(v.Unjudged) > MaxMissing ||
			len(v.Pairs) > MaxPairs || len(v.Sites) > MaxMissing || !isSetBeneath(v.Sites, v.Vertex)
	}
	if len(g.Verdicts) > maxHeight || slices.ContainsFunc(g.Verdicts, unsound) {
		return errors.New("it has a verdict on overlap that no vertex above it can give")
	}
	return nil
}

// amountOf reads the sample of a sum.
func amountOf(sum *state) Amount {
	seconds, lag := uint64(sum.flows.Seconds), sum.caveats.Lag
	if sum.caveats.Sampled > 0 || sum.doubtOf(0).Weight > 0 || 2*lag >= seconds {
		return Amount{}
	}
	// The copies that an exporter tells of late have no match in the span's first seconds.
	copies := precision.Ceil(float64(sum.flows.Copies()) * float64(seconds) / float64(seconds-lag))
	return Amount{Copies: copies, Bytes: sum.flows.Bytes, Seconds: sum.flows.Seconds, Coverage: digestOf(sum.coverage)}
}

func digestOf(sites dht.Set) (digest uint64) {
	for _, site := range sites {
		digest += xxhash.Sum64String(string(site))
	}
	return digest
}

// copiesIn lets the copies grow with a total, since a verdict may be a tick older than that.
func (a Amount) copiesIn(bytes uint64) uint64 {
	return precision.Ceil(float64(a.Copies) * max(float64(bytes)/float64(max(a.Bytes, 1)), 1))
}

// revise is the suppression filter for amounts.
func (a Amount) revise(actual Amount) Amount {
	most := precision.Sum(actual.Copies, uint64(copiesSlack*float64(actual.Bytes)))
	holds := a.Seconds == actual.Seconds && a.Coverage == actual.Coverage && a.Copies >= actual.Copies
	if holds && a.copiesIn(actual.Bytes) <= most {
		return a
	}
	actual.Copies = precision.Sum(actual.Copies, uint64(copiesPadding*float64(actual.Bytes)))
	return actual
}

// match compares the samples of some parts, and merges them into that of their sum.
func (s *state) match(parts []*state) (pairs []Pair, sites dht.Set) {
	samples := make([]overlap.Sample, len(parts))
	for i, part := range parts {
		samples[i] = part.flows
	}
	s.flows = overlap.Merge(samples...)
	places, sites := overlap.Match(samples)
	for _, p := range places {
		a, b := parts[p[0]].child, parts[p[1]].child
		pairs = append(pairs, Pair{min(a, b), max(a, b)})
	}
	return pairs, sites
}

// judge gives the verdict on the tick that a vertex has just added up from parts.
func (v *vertex) judge(parts []*state, shape *dht.Shape) {
	pairs, sites := v.sum.match(parts)
	v.sharing.note(v.settled, pairs, sites)
	since := v.remembersSince()
	v.sharing.forget(since)
	next := v.sharing.verdict(v.id, since)
	next.Unjudged = v.unjudged(shape)
	for _, part := range parts {
		next.Sites = firstSites(next.Sites.Union(part.overlapping))
	}
	var actual, last Amount
	if len(next.Pairs) > 0 {
		actual = amountOf(&v.sum)
	}
	if v.verdict != nil {
		last = v.verdict.Amount
	}
	// Other trees may use the verdict at the next tick, so copies that are growing get a tick's start.
	growth := actual.Copies - min(v.copies, actual.Copies)
	v.copies = actual.Copies
	actual.Copies = precision.Sum(actual.Copies, growth)
	next.Amount = last.revise(actual)
	v.verdict = next
}

// remembersSince is sooner once the sites have new rules of ownership, which are meant to end
// overlap. Only what shows after a whole window of those still counts.
func (v *vertex) remembersSince() Tick {
	if len(v.sum.coverage) > 0 && v.sum.stamp != v.stamp {
		v.stamp = v.sum.stamp
		if v.verdict != nil {
			v.restamped = v.settled - 1
		}
	}
	since := v.settled - ticks(Remembered)
	if renewed := v.restamped + ticks(v.layout.Window); renewed <= v.settled {
		return max(since, renewed)
	}
	return since
}

// sharing has the last tick at which each pair and site was known to share traffic.
type sharing struct {
	pairs map[Pair]Tick
	sites map[dht.Site]Tick
}

func (s *sharing) note(tick Tick, pairs []Pair, sites dht.Set) {
	if s.pairs == nil {
		s.pairs, s.sites = map[Pair]Tick{}, map[dht.Site]Tick{}
	}
	for _, pair := range pairs {
		if len(s.pairs) > MaxPairs {
			s.pairs[Pair{dht.Root, dht.Root}] = tick
			break
		}
		s.pairs[pair] = tick
	}
	for _, site := range sites {
		if len(s.sites) < dht.MaxSites {
			s.sites[site] = tick
		}
	}
}

func (s *sharing) forget(before Tick) {
	maps.DeleteFunc(s.pairs, func(_ Pair, last Tick) bool { return last < before })
	maps.DeleteFunc(s.sites, func(_ dht.Site, last Tick) bool { return last < before })
}

// verdict has all that was known since a tick, and no amount.
func (s *sharing) verdict(v dht.Vertex, since Tick) *Verdict {
	verdict := &Verdict{Vertex: v, Pairs: notedSince(s.pairs, since), Sites: notedSince(s.sites, since)}
	slices.SortFunc(verdict.Pairs, Pair.compare)
	verdict.Sites = firstSites(dht.NewSet(verdict.Sites...))
	if len(verdict.Pairs) > MaxPairs {
		verdict.Pairs = worstVerdict(v).Pairs
	}
	return verdict
}

func notedSince[Thing comparable](noted map[Thing]Tick, since Tick) (things []Thing) {
	for thing, last := range noted {
		if last >= since {
			things = append(things, thing)
		}
	}
	return things
}
