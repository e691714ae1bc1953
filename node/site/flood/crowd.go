package flood

import "math"

const (
	crowdBits = 10
	// Each further packet of a conversation explains so many loose ones. The shortest have two for one.
	loosePerTalk = 0.75
	// So does each session that opens. Where round trips are long, its first packets fall in another second.
	loosePerSession = 2
	// Each further packet that a target streams out explains so many that are streamed to it, as in a call.
	streamedPerSent = 4
	// What is explained may come out higher by so many standard deviations, which counts where samples are few.
	crowdDeviations = 3
)

// A gauge counts in the open second and in the last two, and has the usual rate.
type gauge struct{ open, last, before, usual float32 }

func (g *gauge) close() { g.open, g.last, g.before = 0, g.open, g.last }

func (g *gauge) learn(gain float32) { g.usual += gain * (g.last - g.usual) }

func (g *gauge) rate() float64 { return float64(g.last+g.before) / seconds }

func (g *gauge) rise() float64 { return g.rate() - float64(g.usual) }

// What a crowd counts.
const (
	talk     = iota // packets of conversations that it receives
	sessions        // that it opens or accepts
	sent            // packets that it streams out, and its requests
	doings
)

// A crowd is what some addresses do that explains unanswered traffic to them.
type crowd [doings]gauge

// explains gives how many packets a second of a load it accounts for.
func (c *crowd) explains(l *load) float64 {
	opened := max(c[sessions].rate(), float64(c[sessions].usual))
	loose := loosePerTalk*max(c[talk].rise(), 0) + loosePerSession*opened
	streamed := streamedPerSent * max(c[sent].rise(), 0)
	most := func(rate float64) float64 { return rate + crowdDeviations*math.Sqrt(rate*l.weight()/seconds) }
	return min(most(loose), l.loose/seconds) + min(most(streamed), l.streamed/seconds)
}

// crowds count nearly all traffic, some of it by source. So it goes into a few cells by hash, and not into a table.
type crowds struct {
	addresses, networks [1 << crowdBits]crowd
	talk                gauge // of all
}

func cellOf(b block) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return (b.hi*odd ^ b.lo) * odd >> (64 - crowdBits)
}

func networkOf(b block) block { return b.cut(b.choose(network4, network6)) }

func (c *crowds) add(address block, doing int, amount float32) {
	c.addresses[cellOf(address)][doing].open += amount
	c.networks[cellOf(networkOf(address))][doing].open += amount
}

func (c *crowds) close() {
	for i := range c.networks {
		c.talk.open += c.networks[i][talk].open
		for doing := range doings {
			c.addresses[i][doing].close()
			c.networks[i][doing].close()
		}
	}
	c.talk.close()
}

func (c *crowds) learn(gain float64) {
	for i := range c.networks {
		for doing := range doings {
			c.addresses[i][doing].learn(float32(gain))
			c.networks[i][doing].learn(float32(gain))
		}
	}
}

// at gives the narrowest crowd that has all of a block.
func (c *crowds) at(b block, l levels) (sum crowd) {
	if b.bits == l.finest(b) {
		return c.addresses[cellOf(b)]
	}
	bits := min(b.choose(network4, network6), l.finest(b))
	b = b.cut(bits)
	for i := range uint64(1) << (bits - b.bits) {
		for doing, g := range &c.networks[cellOf(b.child(bits, i))] {
			sum[doing].last += g.last
			sum[doing].before += g.before
			sum[doing].usual += g.usual
		}
	}
	return sum
}
