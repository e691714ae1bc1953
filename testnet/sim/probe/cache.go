package probe

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/treeline-net/treeline/testnet/sim/workload"
)

const recordsPerDatagram = 24

// A cache adds up the packets that it samples by flow, as a router does. It is swept as each
// second ends, and sends what has timed out during the next, in IPFIX or NetFlow v9.
type cache struct {
	Config
	rng     *rand.Rand
	sampler *lottery
	phase   time.Duration // into each second, at which it sends

	entries  []*entry // by the second of their first packets
	byFlow   map[*workload.Flow]*entry
	sequence uint32
}

type entry struct {
	flow           *workload.Flow
	first, last    time.Duration
	bytes, packets uint64
}

// jitter is the most by which sending is late.
const jitter = 200 * time.Millisecond

func newCache(config Config, rng *rand.Rand) *cache {
	return &cache{
		Config: config, rng: rng, sampler: newLottery(1/float64(config.Sampling), rng),
		phase: time.Duration(rng.Int64N(int64(time.Second - jitter))), byFlow: map[*workload.Flow]*entry{},
	}
}

func (c *cache) see(second int, bursts []workload.Burst) (feed workload.Feed) {
	swept := time.Duration(second-1) * time.Second
	at := swept + c.phase + time.Duration(c.rng.Int64N(int64(jitter)))
	for entries := range slices.Chunk(c.sweep(swept), recordsPerDatagram) {
		export := workload.Export{At: at, Data: c.datagram(at, entries), Oldest: oldest(entries)}
		feed.Exports = append(feed.Exports, export)
	}
	for _, burst := range bursts {
		if c.Sampling == 1 {
			c.add(burst)
			continue
		}
		c.sampler.pick(burst.From, burst.To, func(packet int) {
			c.add(workload.Burst{Flow: burst.Flow, From: packet, To: packet + 1})
		})
	}
	feed.Oldest = oldest(c.entries)
	return feed
}

// oldest is the second of the first packet of some entries, or 0 if there are none.
func oldest(entries []*entry) int {
	if len(entries) == 0 {
		return 0
	}
	return int(entries[0].first/time.Second) + 1
}

func (c *cache) add(burst workload.Burst) {
	e := c.byFlow[burst.Flow]
	if e == nil {
		e = &entry{flow: burst.Flow, first: burst.Time(burst.From)}
		c.byFlow[burst.Flow] = e
		c.entries = append(c.entries, e)
	}
	e.last = burst.Time(burst.To - 1)
	e.bytes += burst.Bytes()
	e.packets += burst.Packets()
}

// sweep takes out the entries that have timed out.
func (c *cache) sweep(now time.Duration) (expired []*entry) {
	kept := c.entries[:0]
	for _, e := range c.entries {
		if now-e.first < c.Active && now-e.last < c.Inactive {
			kept = append(kept, e)
			continue
		}
		expired = append(expired, e)
		delete(c.byFlow, e.flow)
	}
	c.entries = kept
	return expired
}

// The information elements of a record, each with its size. All begin with the addresses,
// the ports, the protocol, the sampling interval, the bytes and the packets.
var (
	commonFields   = []uint16{8, 4, 12, 4, 7, 2, 11, 2, 4, 1, 34, 4, 1, 8, 2, 8}
	ipfixFields    = slices.Concat(commonFields, []uint16{152, 8, 153, 8}) // milliseconds since 1970
	netflow9Fields = slices.Concat(commonFields, []uint16{22, 4, 21, 4})   // milliseconds of uptime
)

// datagram holds its own template, so a node can read the first that it gets.
func (c *cache) datagram(at time.Duration, entries []*entry) []byte {
	const template, ipfixHeader = 256, 16
	fields, templateSet := ipfixFields, uint16(2)
	if c.Kind == NetFlow9 {
		fields, templateSet = netflow9Fields, 0
	}
	layout := appendShorts(appendShorts(nil, template, uint16(len(fields)/2)), fields...)
	var records []byte
	for _, e := range entries {
		records = c.appendRecord(records, e)
	}
	sets := appendSet(appendSet(nil, templateSet, layout), template, records)

	var header []byte
	now := uint32(workload.Time(at).Unix())
	if c.Kind == NetFlow9 {
		header = appendShorts(nil, 9, uint16(1+len(entries)))
		header = appendWords(header, uint32((uptime + at).Milliseconds()), now, c.sequence, 0)
		c.sequence++
	} else {
		header = appendShorts(nil, 10, uint16(ipfixHeader+len(sets)))
		header = appendWords(header, now, c.sequence, 0)
		c.sequence += uint32(len(entries))
	}
	return append(header, sets...)
}

func (c *cache) appendRecord(b []byte, e *entry) []byte {
	b = append(appendEnds(b, e.flow), tcp)
	b = be.AppendUint32(b, uint32(c.Sampling))
	b = be.AppendUint64(b, e.bytes)
	b = be.AppendUint64(b, e.packets)
	if c.Kind == NetFlow9 {
		return appendWords(b, uint32((uptime + e.first).Milliseconds()), uint32((uptime + e.last).Milliseconds()))
	}
	b = be.AppendUint64(b, uint64(workload.Time(e.first).UnixMilli()))
	return be.AppendUint64(b, uint64(workload.Time(e.last).UnixMilli()))
}

func appendSet(b []byte, id uint16, content []byte) []byte {
	return append(appendShorts(b, id, uint16(4+len(content))), content...)
}

func appendShorts(b []byte, shorts ...uint16) []byte {
	for _, short := range shorts {
		b = be.AppendUint16(b, short)
	}
	return b
}
