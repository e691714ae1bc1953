package site

import (
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

// The values that a spec can name: those of one direction of a flow, and those
// of a whole flow. Besides them there is the site's "severity".
var (
	directedValues = map[string]func(flow.Counts) uint64{
		"bytes":   func(c flow.Counts) uint64 { return c.Bytes },
		"packets": func(c flow.Counts) uint64 { return c.Packets },
	}
	// Only flow records are sampled, and they have no other values.
	variances = map[string]func(flow.Variance) float64{
		"bytes":   func(v flow.Variance) float64 { return v.Bytes },
		"packets": func(v flow.Variance) float64 { return v.Packets },
	}
	flowValues = map[string]func(*flow.Delta) uint64{
		"bytes":      func(d *flow.Delta) uint64 { return d.Up.Bytes + d.Down.Bytes },
		"packets":    func(d *flow.Delta) uint64 { return d.Up.Packets + d.Down.Packets },
		"sessions":   func(d *flow.Delta) uint64 { return uint64(d.Opened) },
		"ended":      func(d *flow.Delta) uint64 { return uint64(d.Ended) },
		"unanswered": func(d *flow.Delta) uint64 { return uint64(d.Unanswered) },
		"sent":       func(d *flow.Delta) uint64 { return uint64(d.Sent) },
		"resent":     func(d *flow.Delta) uint64 { return uint64(d.Resent) },
	}
	sampleValues = map[string]sampleOf{
		"rtt":      func(d *flow.Delta) (time.Duration, bool) { return d.RTT, d.HasRTT },
		"quic_rtt": func(d *flow.Delta) (time.Duration, bool) { return d.QUICRTT, d.HasQUICRTT },
		"delay":    func(d *flow.Delta) (time.Duration, bool) { return d.Delay, d.HasDelay },
	}
)

// A sampleOf reads one of metric.Samples, if a delta has it.
type sampleOf func(*flow.Delta) (time.Duration, bool)

// Count reads one of metric.Counts from a flow's delta.
func Count(name string, d *flow.Delta) uint64 { return flowValues[name](d) }

// paths are the two directions of the flow at hand. What concerns a session as a
// whole, such as its RTT, belongs to the one from the client.
type paths struct {
	up, down flowkey.Path
	unsure   bool // the last predicate depended on a field that they do not know
}

func (p *paths) set(d *flow.Delta) { d.Paths(&p.up, &p.down) }

// narrow sets part to as much of d as the predicate picks, and reports whether
// that can be anything.
func (p *paths) narrow(part, d *flow.Delta, where *field.Predicate) bool {
	ofUp, ofDown := field.No, field.No
	if d.HasUp() {
		ofUp = where.Judge(&p.up)
	}
	if d.Down != (flow.Counts{}) {
		ofDown = where.Judge(&p.down)
	}
	p.unsure = ofUp == field.Maybe || ofDown == field.Maybe
	up, down := ofUp == field.Yes, ofDown == field.Yes
	keepHalves(part, d, up, down)
	return up || down
}

// keepHalves sets part to one direction of d, or to both.
func keepHalves(part, d *flow.Delta, up, down bool) {
	switch {
	case up && down:
		*part = *d
	case up:
		*part = *d
		part.Down, part.DownVariance = flow.Counts{}, flow.Variance{}
	case down:
		*part = flow.Delta{Down: d.Down, DownVariance: d.DownVariance}
	}
}

// counters lead deltas into the windows that share a predicate, or have none.
type counters struct {
	where    *field.Predicate
	filtered *aggregate.Window // that of the predicate
	sums     []sum
	directed []keyed[directed]
	sessions []keyed[func(*flow.Delta) uint64]
	samples  []keyed[sampler]
	key      []byte
}

type sum struct {
	window   *aggregate.Window
	value    int
	of       func(*flow.Delta) uint64
	variance func(flow.Variance) float64 // nil if the value is never sampled
}

type sampler struct {
	read sampleOf
	band func([]byte, uint64) []byte // nil if the metric has no key
}

// directed reads a value of one direction.
type directed struct {
	amount   func(flow.Counts) uint64
	variance func(flow.Variance) float64
}

type keyed[Of any] struct {
	window *aggregate.Window
	keyOf  func([]byte, *flowkey.Path) []byte
	of     Of
}

func newKeyed[Of any](m measured, of Of) keyed[Of] {
	if m.KeyOf != nil {
		return keyed[Of]{m.window, m.KeyOf, of}
	}
	kind, _ := m.Key.(flowkey.Kind) // any other kind comes with a KeyOf
	return keyed[Of]{m.window, kind.Append, of}
}

// ofBand is the part or the whole of a ratio by key, as a sum by key.
func (m measured) ofBand(band int) measured {
	ratio, sum := m.Metric, *m.Metric
	sum.KeyRatio, sum.Band = false, nil
	sum.KeyOf = func(key []byte, p *flowkey.Path) []byte { return ratio.Band(ratio.KeyOf(key, p), uint64(band)) }
	m.Metric = &sum
	return m
}

// connect reports whether a metric of this kind can have the value.
func (c *counters) connect(m measured, index int, value string) bool {
	switch isKeyed := m.Kind == aggregate.Keyed; {
	case m.ListsStates():
		return value == "severity"
	case m.KeyRatio:
		for i, band := range m.Bands {
			c.connect(m.ofBand(i), 0, band.Name)
		}
	case m.Band != nil: // its answers call the value "samples"
		c.samples = append(c.samples, newKeyed(m, sampler{sampleValues[m.Written.GetValues()[0]], m.Band}))
	case !isKeyed && m.Kind != aggregate.Sum && m.Kind != aggregate.Ratio:
		c.samples = append(c.samples, keyed[sampler]{window: m.window, of: sampler{read: sampleValues[value]}})
		return sampleValues[value] != nil
	case flowValues[value] == nil:
		return false
	case !isKeyed:
		c.sums = append(c.sums, sum{m.window, index, flowValues[value], variances[value]})
	case directedValues[value] != nil:
		c.directed = append(c.directed, newKeyed(m, directed{directedValues[value], variances[value]}))
	default:
		c.sessions = append(c.sessions, newKeyed(m, flowValues[value]))
	}
	return true
}

func (c *counters) take(d *flow.Delta, p *paths) {
	sampled := d.UpVariance != flow.Variance{} || d.DownVariance != flow.Variance{}
	for _, sum := range c.sums {
		if amount := sum.of(d); amount > 0 {
			sum.window.Add(sum.value, amount)
		}
		if sampled && sum.variance != nil {
			sum.window.AddVariance(sum.value, sum.variance(d.UpVariance)+sum.variance(d.DownVariance))
		}
	}
	if d.HasRTT || d.HasQUICRTT || d.HasDelay {
		c.takeSamples(d, &p.up)
	}
	for _, k := range c.sessions {
		if amount := k.of(d); amount > 0 {
			c.key = k.keyOf(c.key[:0], &p.up)
			k.window.AddKey(c.key, amount)
		}
	}
	c.takeDirection(&p.up, d.Up, d.UpVariance)
	c.takeDirection(&p.down, d.Down, d.DownVariance)
}

func (c *counters) takeSamples(d *flow.Delta, path *flowkey.Path) {
	for _, k := range c.samples {
		span, has := k.of.read(d)
		switch sample := uint64(max(span, 0)); {
		case !has:
		case k.of.band == nil:
			k.window.Observe(sample)
		default:
			c.key = k.of.band(k.keyOf(c.key[:0], path), sample)
			k.window.AddKey(c.key, 1)
		}
	}
}

func (c *counters) takeDirection(path *flowkey.Path, counts flow.Counts, variance flow.Variance) {
	if counts == (flow.Counts{}) {
		return
	}
	for _, k := range c.directed {
		c.key = k.keyOf(c.key[:0], path)
		k.window.AddKey(c.key, k.of.amount(counts))
		if variance != (flow.Variance{}) {
			k.window.AddKeyVariance(c.key, k.of.variance(variance))
		}
	}
}
