package flood

import (
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/node/config/mask"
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
	d.tide.now = d.crowds.talk.rate() + both.packets()/seconds
	packets := float64(d.crowds.talk.last) + last.packets()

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
