package scenario

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/testnet/sim/network"
)

// An Action is what a fault does.
type Action string

// The actions.
const (
	Crash     Action = "crash"
	Restart   Action = "restart"
	Partition Action = "partition"
	Heal      Action = "heal" // only ever the end of a partition
	SetLink   Action = "link"
	Skew      Action = "skew"
)

// anyZone stands for one of the zones beneath the root, picked by the seed.
const anyZone = "any zone"

// A Fault is something that happens to some sites.
type Fault struct {
	At Duration
	Do Action
	// Sites is a site, a zone, "any zone", or a percentage that the seed picks.
	Sites string
	// Roots puts the hosts of the metrics' roots among a percentage.
	Roots bool
	// Spread delays each site by a random time up to this.
	Spread Duration
	// For undoes the fault after that long, unless it is 0.
	For Duration

	Link *Link
	// A skewed clock is ahead By that much, and off by a random time of UpTo either way.
	By   Duration
	UpTo Duration `yaml:"up_to"`
}

// A Change is one step of a fault, with every choice made.
type Change struct {
	At    time.Duration
	Do    Action
	Sites []int // by their place in the roster
	Fault int   // its place in the scenario
	Link  network.Link
	Skew  time.Duration

	ends Action // the kind of fault that it undoes, if any
}

func (c *checker) faults() {
	const tooMany = "it has over %d faults; give one fault a percentage of the sites"
	if !c.require(len(c.Faults) <= MaxFaults, "faults", tooMany, MaxFaults) {
		return
	}
	shape := dht.NewShape(c.roster)
	kinds := []string{string(Crash), string(Restart), string(Partition), string(SetLink), string(Skew)}
	for i, f := range c.Faults {
		field := fmt.Sprintf("faults.%d.", i)
		c.oneOf(field+"do", "fault", string(f.Do), kinds)
		within(c, field+"at", f.At, 0, c.Duration)
		within(c, field+"for", f.For, 0, MaxDuration)
		within(c, field+"spread", f.Spread, 0, MaxDuration)
		within(c, field+"by", f.By, -MaxSkew, MaxSkew)
		within(c, field+"up_to", f.UpTo, 0, MaxSkew)

		c.selection(field+"sites", f.Sites, shape)
		_, isShare := percentage(f.Sites)
		c.require(!f.Roots || isShare, field+"roots", "roots goes with a percentage of the sites; give one, or remove it")
		c.require(f.Do != Partition || f.Spread == 0, field+"spread",
			"a partition cuts off its sites together; remove spread")
		c.require(f.Do != Restart || f.For == 0, field+"for", "a restart cannot be undone; use a crash with for")
		hasSkew, hasLink := f.By != 0 || f.UpTo != 0, f.Link != nil
		c.require(hasSkew == (f.Do == Skew), field+"do", "a skew, and no other fault, takes by or up_to, like by: 2s")
		ok := c.require(hasLink == (f.Do == SetLink), field+"do", "do: link, and no other fault, takes a link, like link: 3g")
		if ok && hasLink {
			c.link(field+"link", *f.Link)
		}
	}
}

// selection checks a field that pick will read.
func (c *checker) selection(field, sites string, shape *dht.Shape) {
	_, isShare := percentage(sites)
	zone, err := dht.ParseZone(sites)
	c.require(isShare || sites == anyZone || sites != "" && err == nil && shape.Has(zone), field,
		"%q names no sites; give a site like %s, a zone, / for all, %q or a percentage",
		sites, c.roster.Sites()[0], anyZone)
}

func percentage(sites string) (float64, bool) {
	share, err := shareOfAll(sites)
	return share, err == nil && units.IsPercent(sites)
}

// Changes lays out the faults in the order of time.
func (s *Scenario) Changes(seed uint64) []Change {
	rng, shape := rand.New(rand.NewPCG(seed, 1)), dht.NewShape(s.roster)
	undo := map[Action]Action{Crash: Restart, Partition: Heal, SetLink: SetLink, Skew: Skew}
	var changes []Change
	for i, f := range s.Faults {
		sites, together := s.pick(f.Sites, f.Roots, shape, rng), 1
		if f.Do == Partition {
			together = max(len(sites), 1)
		}
		for group := range slices.Chunk(sites, together) {
			c := Change{
				At: time.Duration(f.At) + time.Duration(rng.Float64()*float64(f.Spread)), Do: f.Do, Sites: group, Fault: i,
				Skew: time.Duration(f.By) + time.Duration((2*rng.Float64()-1)*float64(f.UpTo)),
			}
			if f.Link != nil {
				c.Link = f.Link.Figures()
			}
			changes = append(changes, c)
			if f.For > 0 {
				end := Change{
					At: c.At + time.Duration(f.For), Do: undo[f.Do], Sites: group, Fault: i,
					Link: s.Links.Figures(), ends: f.Do,
				}
				changes = append(changes, end)
			}
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.At, b.At) })
	return overlap(changes)
}

// overlap keeps the end of a fault from undoing another of its kind that still holds
// at the site. The latest of those applies again. Partitions add up by themselves.
func overlap(changes []Change) (kept []Change) {
	type place struct {
		site int
		kind Action
	}
	holding := map[place][]Change{}
	for _, c := range changes {
		switch at := (place{c.Sites[0], cmp.Or(c.ends, c.Do)}); {
		case at.kind == Partition:
		case at.kind == Restart:
			delete(holding, place{at.site, Crash})
		case c.ends == "":
			holding[at] = append(holding[at], c)
		default:
			others := slices.DeleteFunc(holding[at], func(begun Change) bool { return begun.Fault == c.Fault })
			holding[at] = others
			if len(others) > 0 {
				if at.kind == Crash {
					continue
				}
				c.Link, c.Skew = others[len(others)-1].Link, others[len(others)-1].Skew
			}
		}
		kept = append(kept, c)
	}
	return kept
}

// pick chooses the sites of a fault or a feed.
func (s *Scenario) pick(sites string, withRoots bool, shape *dht.Shape, rng *rand.Rand) []int {
	all := s.roster.Sites()
	var picked []int
	add := func(site dht.Site) {
		i, _ := slices.BinarySearch(all, site)
		picked = append(picked, i)
	}
	if share, ok := percentage(sites); ok {
		for _, tree := range s.Trees() {
			if withRoots {
				add(shape.Rank(tree.Label(), dht.Root)[0])
			}
		}
		slices.Sort(picked)
		roots := slices.Compact(picked)
		others := slices.DeleteFunc(rng.Perm(len(all)), func(i int) bool { return slices.Contains(roots, i) })
		count := int(math.Ceil(share*float64(len(all)) - 1e-9))
		return append(roots, others[:max(count-len(roots), 0)]...)
	}
	zone, _ := dht.ParseZone(sites) // it has been checked
	if sites == anyZone {
		zones := slices.DeleteFunc(shape.Zones(), func(z dht.Vertex) bool { return z.Depth() != 1 })
		zone = dht.Root
		if len(zones) > 0 {
			zone = zones[rng.IntN(len(zones))]
		}
	}
	for _, site := range shape.Sites(zone) {
		add(site)
	}
	return picked
}
