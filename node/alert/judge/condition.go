// Package judge decides from a topic's answers when an alert fires and when it
// resolves, and which notices are owed. It is a plain value: answers go in, and
// nothing here reads a clock or does I/O.
//
// An alert resolves only on evidence: its range is wholly on the good side of the limit,
// no window is warming, and no site has gone missing since it fired. One on events
// resolves on an event that ends it, or after a stretch in which none can have been missed.
package judge

import (
	"strings"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
)

// A Subject is what a condition looks at in an answer.
type Subject string

// The subjects, and what each compares with the limit.
const (
	Congestion  Subject = "congestion"   // each site's or area's severity
	HeavyHitter Subject = "heavy_hitter" // each key
	Threshold   Subject = "threshold"    // one value, or each key's
	Coverage    Subject = "coverage"     // the number of missing sites
	Flood       Subject = "flood"        // each attack, of which the caller makes a key
	Event       Subject = "event"        // nothing: it hears ticks of events, and no answers
)

// Others is the key that stands for the greatest of those with no incident of
// their own: the keys under an answer's floor, and those past MaxFiring.
const Others = "(others)"

// A Condition says when an alert fires.
type Condition struct {
	On    Subject
	Value string // of a Threshold
	Limit float64
	// Unit is that of Limit, or empty for the value's own.
	Unit     aggregate.Unit
	Under    bool // a Threshold fires under its limit, not over it
	Share    bool // Limit is a share of the total, or of the expected sites
	Possibly bool // some of a range past the limit is enough

	For, ResolveAfter time.Duration

	// Of a HeavyHitter: the share of the total from which its metric lists every key.
	ListedFrom float64
	// OfEachKey has the name and unit of a ratio or a percentile, if that is judged for each listed key.
	OfEachKey aggregate.Value
	// Banded says that it is a percentile, whose range ends on edges. The value is then over Lo, and never on it.
	Banded bool

	// Of an Event: the alert's zone, and whether each site derives the type by itself.
	Zone    dht.Vertex
	AtSites bool
}

// IsRate reports whether the limit is on the mean rate over the window.
func (c Condition) IsRate() bool { return strings.HasSuffix(string(c.Unit), perSecond) }

// perSecond ends the unit of every rate. Alone it stands for that of any count.
const perSecond = "/s"

// Suits reports whether the limit's unit is one that a value can be held against.
func (c Condition) Suits(v aggregate.Value) bool {
	switch rate := v.RateUnit(); {
	case c.Unit == perSecond:
		return rate != "" && rate != aggregate.BitsPerSecond // which could be meant as bytes
	case c.IsRate():
		return strings.EqualFold(string(c.Unit), string(rate))
	}
	return c.Unit == "" || c.Unit == v.Unit
}

// InTotals returns the condition with a limit on a rate turned into one on the total over the window.
func (c Condition) InTotals(pace aggregate.Pace) Condition {
	if c.IsRate() {
		c.Limit = pace.Total(c.Limit)
	}
	return c
}

// A Range contains the true value of what is judged.
type Range struct {
	Lo float64 `json:"lo"`
	Hi float64 `json:"hi"`
}

// Past reports whether all of a range is past the limit, and whether any of it is.
func (c Condition) Past(r Range) (certainly, possibly bool) {
	if c.Under {
		return r.Hi < c.Limit, r.Lo < c.Limit
	}
	return r.Lo > c.Limit || c.Banded && r.Lo == c.Limit && r.Lo > 0, r.Hi > c.Limit
}

func (c Condition) met(r Range) bool {
	certainly, possibly := c.Past(r)
	return certainly || c.Possibly && possibly
}

// gone is not the opposite of met. A range that straddles the limit resolves
// nothing, so its width is the hysteresis of an alert that fires on certainty.
func (c Condition) gone(r Range) bool {
	_, possibly := c.Past(r)
	return !possibly
}

// trusts reports whether an answer can fire the alert. A count over a part of the
// sites or of the window may be low for that reason alone.
func (c Condition) trusts(a *aggregate.Answer) bool {
	return !c.Under || c.Possibly || a.Sites == a.Expected && a.Warming == 0
}

// mayHide reports whether an area that an answer does not list may be past the limit all
// the same, among those that its site has no room for.
func (c Condition) mayHide(a *aggregate.Answer, key string) bool {
	site, _ := aggregate.SplitAreaKey(key)
	others, hidden := aggregate.AreaKey(site, aggregate.OtherAreas), false
	for _, k := range a.Top {
		if k.Key == key {
			return false
		}
		hidden = hidden || k.Key == others && float64(k.Hi) > c.Limit
	}
	return hidden
}

// A reading is the range of one key. Subjects with no keys have the key "".
type reading struct {
	key string
	Range
	unlisted bool // the range is only that of the floor
}

// read gives the ranges that an answer knows, heaviest first, and the range of
// any other key if it knows that.
func (c Condition) read(a *aggregate.Answer) (listed []reading, rest *Range) {
	if c.byKey() {
		if v := c.value(a); !v.Known || !c.Suits(v) {
			return nil, nil
		}
		return c.readKeys(a), new(c.harmless())
	}
	switch c.On {
	case Coverage:
		missing, expected := float64(a.Expected-a.Sites), float64(a.Expected)
		if a.Expected+a.Dormant > 0 {
			listed = []reading{{Range: c.scale(Range{missing, missing}, Range{expected, expected})}}
		}
	case Threshold:
		if v := c.value(a); v.Known && c.Suits(v) {
			listed = []reading{{Range: Range{v.Lo, v.Hi}}}
		}
	case Congestion, HeavyHitter, Flood:
		v := c.value(a)
		if !a.Keyed || !v.Known || !c.Suits(v) {
			return nil, nil
		}
		total := Range{v.Lo, v.Hi}
		for _, k := range a.Top {
			listed = append(listed, reading{key: k.Key, Range: c.scale(Range{float64(k.Lo), float64(k.Hi)}, total)})
		}
		rest = new(c.scale(Range{0, float64(a.Floor)}, total))
	}
	return listed, rest
}

// value is the one that is judged, or that the keys add up to. It is unknown if the answer has none.
func (c Condition) value(a *aggregate.Answer) aggregate.Value {
	for _, v := range a.Values {
		if c.byKey() {
			return aggregate.Value{Name: c.OfEachKey.Name, Unit: c.OfEachKey.Unit, Known: v.Known}
		}
		if c.On != Threshold || v.Name == c.Value {
			return v
		}
	}
	return aggregate.Value{}
}

// scale puts a part in the terms of the limit.
func (c Condition) scale(part, whole Range) Range {
	switch {
	case !c.Share:
		return part
	case part.Hi == 0 || whole.Hi == 0:
		return Range{}
	}
	return Range{part.Lo / whole.Hi, part.Hi / max(whole.Lo, part.Hi)}
}
