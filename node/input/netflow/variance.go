package netflow

import (
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/precision"
)

// A sampled record carries the variance of its counts. But a key may have had traffic and
// no sample at all, so a site must also know the weight of a sample: the most that one can
// stand for. That is the exporter's highest rate times its largest packet or, if it samples
// whole flows, its largest flow.

// The sizes of IP packets. A record gives only their mean, so a mean above one of
// these limits is taken to show that packets may reach the next.
const (
	leastPacket    = 20
	ethernetPacket = 1500
	tunnelPacket   = 1600
	jumboPacket    = 9216
	offloadPacket  = 1<<16 + 40
)

// sampledRetention is how long the records of a sampled flow are added up.
var sampledRetention = retention{keep: 35 * time.Minute, most: 1 << 17}

// A peak is the greatest of what an exporter has sampled in some minutes.
type peak struct {
	rate   float64
	packet uint64      // in bytes
	flow   flow.Counts // scaled; zero unless it samples flows
}

func (p peak) max(other peak) peak {
	return peak{max(p.rate, other.rate), max(p.packet, other.packet), greatest(p.flow, other.flow)}
}

func greatest(a, b flow.Counts) flow.Counts {
	return flow.Counts{Bytes: max(a.Bytes, b.Bytes), Packets: max(a.Packets, b.Packets)}
}

func (p peak) weight() flow.Counts {
	if p.rate <= 1 {
		return flow.Counts{}
	}
	size := float64(max(p.packet, ethernetPacket))
	return greatest(p.flow, flow.Counts{Bytes: precision.Ceil(p.rate * size), Packets: precision.Ceil(p.rate)})
}

// peaks forget as a recent does, but only as records come. An idle sampler keeps its weight.
type peaks struct {
	newer, older peak
	turned       int64
}

// weightOf is that of an exporter's samples, whether or not it has sent any.
func (d *Decoder) weightOf(e *exporter, now int64) flow.Counts {
	p := e.peaks.newer.max(e.peaks.older)
	if e.counts.Records > 0 {
		return p.weight()
	}
	p.rate = max(e.statedRate(now), float64(d.config.Rates.Default))
	if e.forced != 0 {
		p.rate = float64(e.forced)
	}
	if d.config.Live && p.rate == 0 && e.formats == sflow5 && d.stats.Records == 0 {
		d.giveUp("%v has sent no sample yet, so its sampling rate is not known", e.address)
	}
	return p.weight()
}

// statedRate is the highest that is in force by the exporter's option records, or 0.
func (e *exporter) statedRate(now int64) (rate float64) {
	for _, said := range e.sampling.scopes {
		if said.basis == stated && !said.stale(now) && e.forced == 0 {
			rate = max(rate, said.rate)
		}
	}
	return rate
}

// addVariance gives d.record, whose Rate is the stated one, its variance. It stands for
// so many records.
func (d *Decoder) addVariance(said rating, weight float64) {
	r, e := &d.record, d.from
	p := &e.peaks
	// A record is played for as long as it lasted, and its weight must hold until then.
	if d.now-p.turned > recentPast+int64(min(e.counts.Longest, longestPlay)) {
		*p = peaks{newer: peak{rate: e.statedRate(d.now)}, older: p.newer, turned: d.now}
	}
	rate := r.Rate * weight
	if rate == 1 {
		return
	}
	p.newer.rate = max(p.newer.rate, r.Rate)
	p.newer.packet = max(p.newer.packet, packetLimit(r.Forward), packetLimit(r.Reverse))
	largest := max(p.newer.packet, p.older.packet)
	if weight > 1 {
		d.raiseWeight(peak{rate: rate, packet: largest}.weight())
	}
	scale := rate * (rate - 1)
	for i, c := range [...]flow.Counts{r.Forward, r.Reverse} {
		r.variance[i] = flow.Variance{Bytes: scale * mostSquares(c, largest), Packets: scale * float64(c.Packets)}
	}
	if said.ofFlows {
		d.addFlowVariance(scale)
	}
}

// packetLimit is the largest packet that the counts show to be possible.
func packetLimit(c flow.Counts) uint64 {
	if c.Packets == 0 || c.Bytes <= ethernetPacket*c.Packets {
		return ethernetPacket
	}
	for _, limit := range [...]uint64{tunnelPacket, jumboPacket, offloadPacket} {
		if c.Bytes <= limit*c.Packets {
			return limit
		}
	}
	return (c.Bytes + c.Packets - 1) / c.Packets
}

// mostSquares bounds the sum of the squares of the packets' sizes. That is greatest
// when each is of the least size or of the largest.
func mostSquares(c flow.Counts, largest uint64) float64 {
	bytes, packets, most := float64(c.Bytes), float64(c.Packets), float64(largest)
	if c.Packets == 1 {
		return bytes * bytes
	}
	least := float64(leastPacket)
	if c.Packets == 0 || bytes < least*packets { // some exporters count only payloads
		least = 0
	}
	return min(bytes*bytes, (most+least)*bytes-packets*most*least)
}

// addFlowVariance is for a sampler that takes a flow whole or not at all. All the flow's
// records, both ways, are then one sample, so each adds what it makes that one's square grow by.
func (d *Decoder) addFlowVariance(scale float64) {
	r, p := &d.record, &d.from.peaks.newer
	key := d.from.salt ^ (d.flowHash(r, &r.Src, &r.Dst) + d.flowHash(r, &r.Dst, &r.Src))
	before, _ := d.sampledFlows.get(key)
	after := plus(before, plus(r.Forward, r.Reverse))
	d.sampledFlows.put(key, after, d.now, sampledRetention)
	p.flow = greatest(p.flow, r.Scale(after))
	both := plus(before, after)
	for i, c := range [...]flow.Counts{r.Forward, r.Reverse} {
		r.variance[i].Bytes = scale * float64(c.Bytes) * float64(both.Bytes)
		r.variance[i].Packets = scale * float64(c.Packets) * float64(both.Packets)
	}
}

// counted is one direction of r, scaled, less what other records have told of.
func (r *Record) counted(direction int, seen flow.Counts) (flow.Counts, flow.Variance) {
	all, variance := r.Scale(seen), r.variance[direction]
	if r.repeated[direction] == (flow.Counts{}) {
		return all, variance
	}
	part := minus(all, r.repeated[direction])
	variance.Bytes *= float64(part.Bytes) / float64(max(all.Bytes, 1))
	variance.Packets *= float64(part.Packets) / float64(max(all.Packets, 1))
	return part, variance
}
