package probe

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/treeline-net/treeline/testnet/internal/sflow"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// uptime is how long an exporter has run when the simulation starts.
const uptime = time.Hour

// An agent sends sFlow v5 for one port. A datagram goes when it is full, or else as its second ends.
type agent struct {
	encoder          sflow.Agent
	sampler, dropper *lottery

	pool, drops uint32 // so far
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
		encoder: sflow.Agent{Address: [4]byte{192, 0, 2, 1}, Rate: uint32(config.Sampling)},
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
	for samples := range slices.Chunk(mingled, sflow.SamplesPerDatagram) {
		at := time.Duration(second)*time.Second - 1
		if len(samples) == sflow.SamplesPerDatagram {
			at = samples[len(samples)-1].time()
		}
		feed.Exports = append(feed.Exports, workload.Export{At: at, Data: a.datagram(at, samples)})
	}
	return feed
}

func (a *agent) datagram(at time.Duration, samples []sample) []byte {
	taken := make([]sflow.Sample, len(samples))
	for i, s := range samples {
		taken[i] = sflow.Sample{
			Headers: AppendFrame(nil, s.flow, s.packet), Length: LinkHeader + s.flow.Sizes[s.packet%2],
			Pool: s.pool, Drops: s.drops,
		}
	}
	return a.encoder.Datagram(uptime+at, taken)
}

func appendWords(b []byte, words ...uint32) []byte {
	for _, word := range words {
		b = be.AppendUint32(b, word)
	}
	return b
}
