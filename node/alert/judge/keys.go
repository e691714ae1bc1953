package judge

import (
	"math"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
)

// Unbounded is the Hi of a percentile that may lie over the last edge. Infinity could not be stored as JSON.
const Unbounded = math.MaxFloat64

// WithSpec returns the condition with what it needs to know of its metric.
func (c Condition) WithSpec(spec aggregate.Spec) Condition {
	c.ListedFrom, c.OfEachKey = spec.Threshold, aggregate.Value{}
	for _, v := range spec.KeyValues() {
		if c.On == Threshold && v.Name == c.Value || c.On == HeavyHitter && spec.KeyRatio {
			c.OfEachKey, c.Banded = v, !spec.KeyRatio
		}
	}
	return c
}

func (c Condition) byKey() bool { return c.OfEachKey.Name != "" }

// readKeys leaves out the keys that may have no samples, or whose whole may be 0.
func (c Condition) readKeys(a *aggregate.Answer) (listed []reading) {
	isJudged := func(v aggregate.Value) bool { return v.Name == c.OfEachKey.Name && v.Known }
	for _, d := range a.Distributions {
		if i := slices.IndexFunc(d.Values, isJudged); i >= 0 {
			listed = append(listed, reading{key: d.Key, Range: Range{d.Values[i].Lo, min(d.Values[i].Hi, Unbounded)}})
		}
	}
	return listed
}

// harmless is a range on the good side of any limit. It stands for a key with too little traffic to be listed.
func (c Condition) harmless() Range {
	if c.Under {
		return Range{Unbounded, Unbounded}
	}
	return Range{}
}

// worse is the range of whichever of two values is further towards the limit's bad side.
func (c Condition) worse(a, b Range) Range {
	if c.Under {
		return Range{min(a.Lo, b.Lo), min(a.Hi, b.Hi)}
	}
	return Range{max(a.Lo, b.Lo), max(a.Hi, b.Hi)}
}
