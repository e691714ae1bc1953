package netflow

import (
	"cmp"
	"math"
)

const (
	// maxRate is above what routers can be set to. Any rate under 256 is beyond it
	// when its four bytes are reversed.
	maxRate = 1<<24 - 1
	// reversedStep divides any rate under 65,536 whose four bytes are reversed.
	reversedStep = 1 << 16
)

// A rating is what an exporter has said of a record's sampling.
type rating struct {
	rate    float64 // if the basis is stated or absurd
	basis   basis
	ofFlows bool // it takes a flow whole, or not at all
}

var unsampled = rating{rate: 1, basis: stated}

type basis uint8

const (
	silent  basis = iota // it gives no rate, and no sign of sampling
	stated               // the rate is 1 if it says that the record is not sampled
	unknown              // the record may well be sampled, at a rate that has not come or has lapsed
	awaited              // it was joined midway, and has not had time to say
	absurd               // its rate cannot be true
)

// ratingOf judges a rate as it came, where 0 is none.
func ratingOf(rate float64) rating {
	switch {
	case rate == 0:
		return rating{}
	case rate >= 1 && rate <= maxRate:
		return rating{rate: rate, basis: stated}
	case math.IsNaN(rate) || math.IsInf(rate, 0):
		return rating{rate: -1, basis: absurd}
	}
	return rating{rate: rate, basis: absurd}
}

// rating is what a record itself states, in any of the ways of RFC 3954,
// RFC 5477 and RFC 7014.
func (v *values) rating(t *template) rating {
	if !t.rated {
		return rating{}
	}
	// RouterOS 6 writes element 34 of each flow in little endian. In an option
	// record, 65,536 itself is more likely what it seems.
	if n := v.number[interval]; n != 0 && n%reversedStep == 0 && (!t.options || n > reversedStep) {
		return rating{rate: float64(n), basis: absurd}
	}
	ofPackets, ofFlows := v.packetRate(t), v.flowRate()
	if ofFlows == 0 {
		return ratingOf(ofPackets)
	}
	said := ratingOf(cmp.Or(ofPackets, 1) * ofFlows)
	said.ofFlows = ofFlows > 1
	return said
}

func (v *values) packetRate(t *template) float64 {
	n := func(f field) float64 { return float64(v.number[f]) }
	switch {
	case n(sampleSize) > 0 && n(population) > 0:
		return n(population) / n(sampleSize)
	case n(packetInterval) > 0 && t.has(packetSpace):
		return v.cycle(packetInterval, packetSpace)
	case n(timeInterval) > 0:
		return v.cycle(timeInterval, timeSpace)
	case v.probability != 0:
		return 1 / v.probability
	case n(hashMax) > 0 && t.has(selectedMax):
		return (n(hashMax) - n(hashMin) + 1) / (n(selectedMax) - n(selectedMin) + 1)
	}
	// With no space beside it, routers mean a packet interval as the rate.
	return cmp.Or(n(randomInterval), n(interval), n(packetInterval))
}

func (v *values) flowRate() float64 {
	return cmp.Or(v.cycle(flowInterval, flowSpace), v.cycle(flowTimeInterval, flowTimeSpace))
}

// cycle is the rate of a sampler that takes so much and then skips so much, or 0.
func (v *values) cycle(taken, skipped field) float64 {
	if v.number[taken] == 0 {
		return 0
	}
	return 1 + float64(v.number[skipped])/float64(v.number[taken])
}

// setRate gives d.record its rate, by the operator's word and the exporter's.
func (d *Decoder) setRate(said rating) {
	r, given := &d.record, d.config.Rates.Default
	switch {
	case d.from.forced != 0:
		r.Rate = float64(d.from.forced)
	case said.basis == stated:
		r.Rate = said.rate
	default:
		r.Rate = float64(max(given, 1))
		r.Unrated = d.lacksRate(said) && !r.Unsized
	}
}

// lacksRate reports whether a record may be sampled at a rate that nobody has given.
func (d *Decoder) lacksRate(said rating) bool {
	return said.basis != stated && said.basis != silent && d.from.forced == 0 && d.config.Rates.Default == 0
}

// noteRate keeps account of where d.record's rate came from.
func (d *Decoder) noteRate(said rating) {
	r := &d.record
	if d.from.forced != 0 || said.basis == stated {
		d.from.listRate(r.Rate)
		if r.Rate > 1 {
			d.noteSampled()
		}
		return
	}
	d.counts.Unstated++
	if !r.Unrated && !r.Unsized {
		d.from.assumed = r.Rate
	}
	switch {
	case r.Unsized:
	case said.basis == absurd:
		d.noteAbsurd(said.rate)
	case d.config.Rates.Default == 0:
		d.noteUnstated(said.basis)
	}
}
