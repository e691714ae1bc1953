package flood

import (
	"slices"

	"github.com/treeline-net/treeline/node/metric/floodkey"
)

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
		crowd := d.crowds.at(n.block, d.levels)
		attack += max(rates[floodkey.SYNs]-loosePerTalk*float64(crowd[talk].last), 0)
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
