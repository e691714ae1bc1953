package flood

const (
	crowdBits = 10
	// mostTide is the most by which a site's growth raises what is expected of a target.
	mostTide = 4
	// tideGain smooths that growth over about 10 s.
	tideGain = 0.1
)

// A gauge counts packets in the open second and in the last two, and has their usual rate.
type gauge struct{ open, last, before, usual float32 }

func (g *gauge) close() { g.open, g.last, g.before = 0, g.open, g.last }

func (g *gauge) rate() float64 { return float64(g.last+g.before) / 2 }

func (g *gauge) learn(packets, gain float64) { g.usual += float32(gain * (packets - float64(g.usual))) }

// crowds count the packets of conversations by their receivers, to explain the loose packets that come
// with them. That is nearly all traffic, so it goes into a few cells by hash, and not into a table.
type crowds struct {
	addresses, networks [1 << crowdBits]gauge
	all                 gauge
}

func cellOf(b block) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return (b.hi*odd ^ b.lo) * odd >> (64 - crowdBits)
}

func networkOf(b block) block { return b.cut(b.choose(network4, network6)) }

func (c *crowds) add(receiver block, packets float32) {
	c.addresses[cellOf(receiver)].open += packets
	c.networks[cellOf(networkOf(receiver))].open += packets
}

func (c *crowds) close() {
	for i := range c.networks {
		c.all.open += c.networks[i].open
		c.addresses[i].close()
		c.networks[i].close()
	}
	c.all.close()
}

func (c *crowds) learn(gain float64) {
	for i := range c.networks {
		c.addresses[i].learn(float64(c.addresses[i].last), gain)
		c.networks[i].learn(float64(c.networks[i].last), gain)
	}
	c.all.learn(float64(c.all.last), gain)
}

// at gives the narrowest gauge that has all the conversations of a block.
func (c *crowds) at(b block, l levels) *gauge {
	switch {
	case b.bits == l.finest(b):
		return &c.addresses[cellOf(b)]
	case b.bits >= b.choose(network4, network6):
		return &c.networks[cellOf(networkOf(b))]
	}
	return &c.all
}

// A tide is how much busier than usual a site is, floods apart. Usual rates follow too slowly
// for a morning, since they must not follow an attack that ramps up.
type tide struct{ now, smooth, usual float64 }

func (t *tide) learn(calm, gain float64) {
	t.smooth += max(gain, tideGain) * (calm - t.smooth)
	t.usual += gain * (calm - t.usual)
}

// at is the factor on the usual rate of a block, given its packets. A narrow block gets only
// as much as the rest of the site has grown, so that it cannot excuse itself.
func (t *tide) at(b block, packets, usual float64) float64 {
	factor := t.smooth / max(t.usual, 1)
	if b.bits > b.choose(network4, network6) {
		factor = min(factor, (t.now-packets+1)/max(t.usual-usual, 1))
	}
	return min(max(factor, 1), mostTide)
}
