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

// A gauge has the counts of the last two seconds, and the usual rate.
type gauge struct{ last, before, usual float32 }

func (g *gauge) close(count float32) { g.last, g.before = count, g.last }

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
	// open has the counts of the open second. Apart from the rest, they stay in the processor's cache.
	open struct {
		addresses, networks [1 << crowdBits][doings]float32
	}
}

func cellOf(b block) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return (b.hi*odd ^ b.lo) * odd >> (64 - crowdBits)
}

func networkOf(b block) block { return b.cut(b.choose(network4, network6)) }

func (c *crowds) add(address block, doing int, amount float32) {
	c.open.addresses[cellOf(address)][doing] += amount
	c.open.networks[cellOf(networkOf(address))][doing] += amount
}

func (c *crowds) close() {
	var talked float32
	for i := range c.networks {
		talked += c.open.networks[i][talk]
		for doing := range doings {
			c.addresses[i][doing].close(c.open.addresses[i][doing])
			c.networks[i][doing].close(c.open.networks[i][doing])
		}
	}
	c.talk.close(talked)
	clear(c.open.addresses[:])
	clear(c.open.networks[:])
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
