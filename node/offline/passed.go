package offline

import (
	"cmp"
	"math"
	"net/netip"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/precision"
)

// Passed has ranges that hold the traffic itself, of which exports tell by samples and with losses.
type Passed struct {
	Bytes, Packets precision.Range
	TopSrc, TopDst Top     // the report's addresses, in its order
	Confidence     float64 // 1, or precision.Confidence
	// Unbounded says why every upper end is precision.Unbounded, or is empty.
	Unbounded string
}

// firstVariance is the units that the first variance counts as. It leaves room for smaller and far greater ones.
const firstVariance = 1 << 16

// doubts add up all that lies between some records and the traffic.
type doubts struct {
	flow.Doubt
	variance flow.Variance
	talkers  *talkers // of the variances of bytes; nil until there is one
	unit     float64  // of those
}

func (d *doubts) add(more flow.Doubt) {
	d.Bytes, d.Packets = d.Bytes.Add(more.Bytes), d.Packets.Add(more.Packets)
	d.Unbounded = cmp.Or(d.Unbounded, more.Unbounded)
}

func (d *doubts) addVariance(delta *flow.Delta) {
	up, down := delta.UpVariance, delta.DownVariance
	d.variance.Bytes += up.Bytes + down.Bytes
	d.variance.Packets += up.Packets + down.Packets
	if up.Bytes+down.Bytes == 0 {
		return
	}
	if d.talkers == nil {
		d.talkers, d.unit = newTalkers(maxTalkers), (up.Bytes+down.Bytes)/firstVariance
	}
	sent, received := precision.Ceil(up.Bytes/d.unit), precision.Ceil(down.Bytes/d.unit)
	d.talkers.add(delta.Client.Addr(), sent, received)
	d.talkers.add(delta.Server.Addr(), received, sent)
}

// passed widens a report's counts.
func (d *doubts) passed(r *Report) Passed {
	p := Passed{Confidence: precision.Confidence, Unbounded: d.Unbounded}
	if d.Bytes == (flow.Bound{}) && d.Packets == (flow.Bound{}) {
		p.Confidence = 1
	}
	if d.Unbounded != "" {
		d.Bytes.Unseen.Mean, d.Packets.Unseen.Mean = math.Inf(1), math.Inf(1)
	}
	p.Bytes = d.Bytes.Traffic(precision.Exactly(r.IPBytes), d.variance.Bytes)
	p.Packets = d.Packets.Traffic(precision.Exactly(r.IPPackets), d.variance.Packets)
	var src, dst *summary.Keys
	if d.talkers != nil && d.variance.Bytes/d.unit < math.MaxInt64 { // or else their sums may have wrapped
		src, dst = d.talkers.sums()
	}
	p.TopSrc, p.TopDst = d.widen(r.TopSrc, src), d.widen(r.TopDst, dst)
	return p
}

// widen takes the addresses' own variances, if they are known.
func (d *doubts) widen(counted Top, variances *summary.Keys) Top {
	own := map[netip.Addr]float64{}
	for _, t := range counted.Talkers {
		own[t.Addr] = d.variance.Bytes
		if variances != nil {
			own[t.Addr] = float64(variances.Floor()) * d.unit
		}
	}
	if variances != nil {
		for key, units := range variances.All() {
			addr, _ := netip.AddrFromSlice([]byte(key))
			if _, listed := own[addr]; listed {
				own[addr] = float64(units.Hi) * d.unit
			}
		}
	}
	hidden := min(d.variance.Bytes, float64(d.Bytes.Weight)*float64(counted.Floor))
	top := Top{Floor: d.Bytes.Traffic(precision.Range{Hi: counted.Floor}, hidden).Hi}
	for _, t := range counted.Talkers {
		top.Talkers = append(top.Talkers, Talker{t.Addr, d.Bytes.Traffic(t.Bytes, own[t.Addr])})
	}
	return top
}
