package probe

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/treeline-net/treeline/testnet/sim/workload"
)

const (
	samplesPerDatagram = 8
	// uptime is how long an exporter has run when the simulation starts.
	uptime = time.Hour
)

// An agent sends sFlow v5 for one port. A datagram goes when it is full, or else as its second ends.
type agent struct {
	rate             uint32
	sampler, dropper *lottery

	pool, drops, samples, datagrams uint32 // so far
}

// A sample is a packet, with the agent's counters as it was taken.
type sample struct {
	flow        *workload.Flow
	packet      int
	pool, drops uint32
}

func (s sample) time() time.Duration { return s.flow.Time(s.packet) }

func newAgent(config Config, rng *rand.Rand) *agent {
	return &agent{
		rate:    uint32(config.Sampling),
		sampler: newLottery(1/float64(config.Sampling), rng), dropper: newLottery(config.Drops, rng),
	}
}

func (a *agent) see(second int, bursts []workload.Burst) (feed workload.Feed) {
	var taken []sample
	for _, burst := range bursts {
		a.sampler.pick(burst.From, burst.To, func(packet int) {
			if a.dropper.hit() {
				a.drops++
				return
			}
			taken = append(taken, sample{burst.Flow, packet, a.pool + uint32(packet-burst.From+1), a.drops})
		})
		a.pool += uint32(burst.Packets())
	}
	// On a wire the flows' packets are mingled. The counters rise all the same.
	mingled := slices.Clone(taken)
	slices.SortStableFunc(mingled, func(a, b sample) int { return cmp.Compare(a.time(), b.time()) })
	for i := range mingled {
		mingled[i].pool, mingled[i].drops = taken[i].pool, taken[i].drops
	}
	for samples := range slices.Chunk(mingled, samplesPerDatagram) {
		at := time.Duration(second)*time.Second - 1
		if len(samples) == samplesPerDatagram {
			at = samples[len(samples)-1].time()
		}
		feed.Exports = append(feed.Exports, workload.Export{At: at, Data: a.datagram(at, samples)})
	}
	return feed
}

func (a *agent) datagram(at time.Duration, samples []sample) []byte {
	const (
		version, ipv4, address          = 5, 1, 0xc0000201
		flowSample, rawHeader, ethernet = 1, 1, 1
		port, otherPort, checksum       = 1, 2, 4

		headers    = LinkHeader + ipHeader + tcpHeader
		padding    = -headers & 3
		recordSize = 4*4 + headers + padding
		sampleSize = 10*4 + recordSize
	)
	a.datagrams++
	b := appendWords(nil, version, ipv4, address, 0, a.datagrams, uint32((uptime + at).Milliseconds()))
	b = appendWords(b, uint32(len(samples)))
	for _, s := range samples {
		a.samples++
		length := uint32(LinkHeader + s.flow.Sizes[s.packet%2] + checksum)
		b = appendWords(b, flowSample, sampleSize, a.samples, port, a.rate, s.pool, s.drops, port, otherPort, 1)
		b = appendWords(b, rawHeader, recordSize, ethernet, length, checksum, headers)
		b = AppendFrame(b, s.flow, s.packet)
		b = append(b, make([]byte, padding)...)
	}
	return b
}

func appendWords(b []byte, words ...uint32) []byte {
	for _, word := range words {
		b = be.AppendUint32(b, word)
	}
	return b
}
