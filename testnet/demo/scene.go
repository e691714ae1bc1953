package demo

import (
	"cmp"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// FlowRecord is the bytes that central collection sends for each flow, as
// unsampled IPFIX would.
const FlowRecord = 48

// A Scene is what is known at one tick. Only Story and the exact values come
// from the generator; the rest is what the nodes said. It never changes.
type Scene struct {
	Time    time.Time
	Elapsed time.Duration
	Story   string
	Address string // of a node that anybody may ask
	Page    string // that node's web page

	Sites []*treelinev1.StatusResponse // by name
	// Answers holds the root's latest answer for each metric that has one.
	Answers map[string]*Checked
	// Hitters are the root's largest destinations at this tick.
	Hitters []Hitter
	// Events are those that the rules have derived since the scene before.
	Events []*treelinev1.Event
	// EventsArePartial says that a site was missing from a tick of those, or a tick itself.
	EventsArePartial bool
	// Flood is the cluster's latest incident of that kind, or nil.
	Flood *treelinev1.Incident
	Audit Audit
}

// An Area is one that a site has raised.
type Area struct {
	Site, Name, State string
}

// Areas are those that the root's latest answer lists, in order.
func (s *Scene) Areas() (areas []Area) {
	answer := s.Answers["congested_areas"]
	if answer == nil {
		return nil
	}
	for _, k := range answer.GetTop() {
		site, name := aggregate.SplitAreaKey(k.GetKey())
		areas = append(areas, Area{string(site), name, []string{"normal", "warning", "congested"}[min(k.GetHi(), 2)]})
	}
	slices.SortFunc(areas, func(a, b Area) int {
		return cmp.Or(cmp.Compare(a.Site, b.Site), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return areas
}

// A Checked is an answer, with the exact values for its own tick and sites.
type Checked struct {
	*treelinev1.Answer
	// Comparisons has one for each value that is known and has an exact
	// counterpart, followed by one for each key.
	Comparisons []Comparison
}

// Find returns the comparison for a value or key. The receiver may be nil.
func (c *Checked) Find(name string) (Comparison, bool) {
	if c != nil {
		for _, comparison := range c.Comparisons {
			if comparison.Name == name {
				return comparison, true
			}
		}
	}
	return Comparison{}, false
}

// A Comparison puts an exact value beside the range that ought to contain it.
type Comparison struct {
	Metric string
	Time   time.Time
	Name   string // of a value, or a key
	Lo, Hi float64
	Exact  float64
}

// Holds reports whether the range contains the exact value.
func (c Comparison) Holds() bool { return c.Lo <= c.Exact && c.Exact <= c.Hi }

// A Hitter is one of the root's largest keys.
type Hitter struct {
	Comparison
	// Place is the best that it can have in any one site's own answer for the same
	// tick, and Site is where. It is 0 unless every site answered for that tick.
	Place int
	Site  string
}

// Hidden reports whether the key is certainly in no site's own top ten.
func (h Hitter) Hidden() bool { return h.Place > 10 }

// An Audit counts the comparisons so far.
type Audit struct {
	Checked, Outside uint64
	// Unchecked counts answers whose exact values could not be had: their host did
	// not know every site yet, or they came later than the generator remembers.
	Unchecked uint64
	// Violations are the first of those outside, up to MaxViolations.
	Violations []Comparison
}

// MaxViolations is the most that an Audit lists.
const MaxViolations = 10

// Cost is what all the nodes have sent since they started, and what they would
// have sent to a central collector.
type Cost struct {
	Streams, Gossip uint64 // bytes
	Flows           uint64
}

// Cost adds up the nodes' own counters.
func (s *Scene) Cost() (c Cost) {
	for _, site := range s.Sites {
		c.Streams += site.GetTotal().GetBytesSent()
		c.Gossip += site.GetGossipBytesSent()
		c.Flows += site.GetInput().GetFlowsBegun()
	}
	return c
}

// Sent is Treeline's bytes.
func (c Cost) Sent() uint64 { return c.Streams + c.Gossip }

// Central is central collection's bytes.
func (c Cost) Central() uint64 { return FlowRecord * c.Flows }
