package aggregate

import "github.com/treeline-net/treeline/dht"

// A Tree names the tree of a metric, or that of a file of rules. One field is set.
type Tree struct {
	Metric string
	Rules  string
}

// RulesTag begins the Label of a tree of events. No metric's name may hold its colon.
const RulesTag = "rules:"

// OfEvents reports whether the tree carries events, and not ranges.
func (t Tree) OfEvents() bool { return t.Rules != "" }

// Label spells the tree as one string, by which its hosts are ranked and the wire names it.
func (t Tree) Label() string {
	if t.OfEvents() {
		return RulesTag + t.Rules
	}
	return t.Metric
}

// At is the topic of one of the tree's zones.
func (t Tree) At(zone dht.Vertex) Topic { return Topic{t.Metric, t.Rules, zone} }

// A Topic is one zone's answers for a metric, or else for a file of rules. The zone
// may be a single site.
type Topic struct {
	Metric string
	Rules  string
	Zone   dht.Vertex
}

// Tree is the one that computes the topic.
func (t Topic) Tree() Tree { return Tree{t.Metric, t.Rules} }
