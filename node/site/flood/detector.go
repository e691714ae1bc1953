package flood

import (
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

const (
	// seconds is how many a target is judged over.
	seconds = 2
	// A block with fewer packets in them is neither judged nor learnt.
	quietPackets = 4

	// A site takes its first learnFor seconds of traffic as usual. Until settleFor, each second
	// weighs as much as those before it. Then usual rates are a mean over about half an hour.
	learnFor, settleFor = 5, 30
	usualGain           = 1.0 / 1800
	// A target that has risen is learnt more slowly still, and a flooded one not at all.
	risenGain = usualGain / 4
)

// A Detector finds the targets that have risen at one site. It must be made by NewDetector.
type Detector struct {
	settings *Settings
	mask     mask.Mask
	levels   levels
	sites    int // that share the least rate

	tally   tally
	crowds  crowds
	tide    tide
	usuals  usuals
	age     int             // the seconds of traffic that it has learnt from
	recall  map[block]Rates // the usual rates before a restart, while it learns; nil if there was none
	trusts  bool            // it takes even a flood as usual, while it learns
	listing listing

	// These describe the second that is closing.
	window  entries
	nodes   []node
	targets []target
	flooded []block
}

// A node is a block of one of the levels, with its traffic.
type node struct {
	block
	both, last load // of the seconds that it is judged over, and of the later one
	usual      Rates
}

// NewDetector returns one that has seen nothing.
func NewDetector() *Detector { return &Detector{levels: levelsUnder(mask.None), sites: 1} }

// Follow gives the cluster's settings, mask and number of sites, between two seconds. The mask must keep
// 16 bits of IPv6. Other exemptions or another mask change what is counted, so all that is not flooded is learnt anew.
func (d *Detector) Follow(settings *Settings, m mask.Mask, sites int) {
	if m != d.mask || !settings.exemptsSame(d.settings) {
		d.age = 0
	}
	if m != d.mask {
		d.tally = tally{}
	}
	d.settings, d.mask, d.levels, d.sites = settings, m, levelsUnder(m), max(sites, 1)
}

// Relearn takes all the traffic of the next seconds as usual, on an operator's word.
func (d *Detector) Relearn() { d.age, d.recall, d.trusts = 0, nil, true }

// Add counts a delta, which has been given its direction and its owners, in the open second.
func (d *Detector) Add(delta *flow.Delta, source Source) {
	client, server := delta.Client.Port(), delta.Server.Port()
	whole := source == Record
	up := half{delta.Up, &delta.UpMarks, client, server, delta.UpBegins || whole, source, delta.UpVariance.Packets}
	down := half{delta.Down, &delta.DownMarks, server, client, delta.DownBegins || whole, source, delta.DownVariance.Packets}
	if up.Packets > 0 {
		c := classify(delta.Protocol, &up, &down, false)
		d.count(delta.Server.Addr(), c, delta.Up, delta.UpVariance, lane{delta.Direction, delta.UpLeft})
	}
	if down.Packets > 0 {
		c := classify(delta.Protocol, &down, &up, true)
		d.count(delta.Client.Addr(), c, delta.Down, delta.DownVariance, lane{delta.Direction.Reverse(), delta.DownLeft})
	}
}

func (d *Detector) count(receiver netip.Addr, c class, counts flow.Counts, variance flow.Variance, in lane) {
	at := blockAt(receiver)
	special := at.hi>>48 == 0 && !at.is4() // it is unknown, or no address of a network
	at = at.cut(d.levels.finest(at))
	if c == conversation {
		d.crowds.add(at, float32(counts.Packets))
		return
	}
	if c == reply || special || receiver.IsMulticast() || d.settings.Exempts(receiver) {
		return
	}
	packets := float64(counts.Packets)
	e := entry{block: at, lane: in, load: load{flows: 1}}
	e.amounts[floodkey.Packets], e.amounts[floodkey.Bytes], e.variance = packets, float64(counts.Bytes), variance
	switch c {
	case opening:
		e.amounts[floodkey.SYNs], e.loose = packets, packets
	case loose:
		e.loose = packets
	case amplified:
		e.amplified = packets
	}
	d.tally.add(&e, d.levels)
}

// A Second is what a detector is told of the one that it closes.
type Second struct {
	// Blind says that traffic is lacking from it, so that it shows no usual rate.
	Blind bool
	// Unsettled says that exporters have yet to tell of flows that began before the site did.
	Unsettled bool
	// Flooded has the targets that are under attack, here or over all sites.
	Flooded []netip.Prefix
}

// Close ends the open second, and gives what has risen. That is valid until the next call.
func (d *Detector) Close(second Second) []Rise {
	d.window = d.tally.close()
	d.crowds.close()
	d.nodes, d.targets, d.flooded = d.nodes[:0], d.targets[:0], d.flooded[:0]
	for _, target := range second.Flooded {
		d.flooded = append(d.flooded, blockOf(target))
	}
	both, last := d.survey()
	d.tide.now = d.crowds.all.rate() + both.packets()/seconds
	packets := float64(d.crowds.all.last) + last.packets()

	// A silent site may have lost its feed, and must find its usual rates as it left them.
	learns := packets > 0 && !second.Blind
	if learns {
		d.age++
	}
	if second.Unsettled {
		d.age = min(d.age, 1)
	}
	if d.age <= learnFor {
		if !learns {
			return nil
		}
		d.learnAtOnce(packets)
	}
	for i := range d.nodes {
		d.judge(&d.nodes[i])
	}
	if learns && d.age > learnFor {
		d.learn(packets)
	}
	return d.list()
}

// survey makes a node of each block that is not quiet, each after those within it.
func (d *Detector) survey() (both, last load) {
	for rest := d.window; len(rest) > 0; {
		var n node
		n, rest = d.visit(rest[0].cut(d.levels.widest(rest[0].block)), rest)
		both.add(&n.both)
		last.add(&n.last)
	}
	return both, last
}

// visit takes the entries of a block from the front of some, and returns the rest.
func (d *Detector) visit(b block, rest entries) (node, entries) {
	n := node{block: b}
	end := 0
	for ; end < len(rest) && b.holds(rest[end].block); end++ {
		n.both.add(&rest[end].load)
		if !rest[end].old {
			n.last.add(&rest[end].load)
		}
	}
	if n.both.packets() < quietPackets {
		return n, rest[end:]
	}
	for within := rest[:end]; len(within) > 0; {
		if within[0].bits == b.bits {
			within = within[1:]
		} else {
			_, within = d.visit(within[0].cut(d.levels.below(b)), within)
		}
	}
	n.usual = d.usuals.at(b)
	d.nodes = append(d.nodes, n)
	return n, rest[end:]
}

func (d *Detector) isFlooded(b block) bool {
	return slices.ContainsFunc(d.flooded, func(target block) bool { return target.holds(b) })
}

// learnAtOnce takes a second as usual before it is judged, but for what is surely an attack.
func (d *Detector) learnAtOnce(packets float64) {
	gain := 1 / float64(d.age)
	d.usuals.fade(gain)
	d.crowds.learn(gain)
	d.tide.learn(packets, gain)
	for i := range d.nodes {
		n := &d.nodes[i]
		d.usuals.learn(n.block, d.innocent(n))
		n.usual = d.usuals.at(n.block)
	}
}

// innocent is the part of a node's last second that a site which has just begun takes as usual.
func (d *Detector) innocent(n *node) Rates {
	rates, recalled := n.last.amounts, d.recall[n.block]
	switch flooded := d.isFlooded(n.block); {
	case d.trusts:
		return rates
	case flooded && d.recall == nil:
		return n.usual
	case flooded:
		return recalled
	case d.recall != nil:
		_, multiple := rates.against(recalled.times(mostTide).plus(d.settings.Least(n.prefix()), 0.5))
		if multiple > 1 {
			return recalled
		}
		return rates
	}
	attack := n.last.amplified
	if n.bits == d.levels.finest(n.block) { // a whole network gets the SYNs of every scan
		attack += max(rates[floodkey.SYNs]-looseShare*float64(d.crowds.at(n.block, d.levels).last), 0)
	}
	if attack < n.last.packets()/2 {
		return rates
	}
	return rates.times(1 - attack/max(n.last.packets(), 1))
}

// learn follows the judging of a second. What has risen counts little, and a flood nothing.
func (d *Detector) learn(packets float64) {
	gain := usualGain
	if d.age <= settleFor {
		gain = 1 / float64(d.age)
	}
	d.recall, d.trusts = nil, false
	d.usuals.fade(gain)
	for i := range d.nodes {
		n := &d.nodes[i]
		rates := n.last.amounts
		switch {
		case d.isFlooded(n.block):
			rates = n.usual
		case slices.ContainsFunc(d.targets, func(t target) bool { return t.holds(n.block) || n.holds(t.block) }):
			rates = n.usual.plus(rates.plus(n.usual, -1), d.risenShare(n, gain))
		}
		d.usuals.learn(n.block, rates)
	}
	d.crowds.learn(gain)
	for _, t := range d.targets {
		packets -= t.rise[floodkey.Packets]
	}
	d.tide.learn(max(packets, 0), gain)
}

// risenShare is how much of its rise a node learns, which is in a target or holds one.
func (d *Detector) risenShare(n *node, gain float64) float64 {
	if slices.ContainsFunc(d.flooded, n.holds) {
		return 0
	}
	return risenGain / gain
}
