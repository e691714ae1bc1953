package netflow

import (
	"net/netip"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/node/site/flow"
)

// A datagram that is delivered twice must count once. A copy is recognised by its bytes,
// which include its sequence number and the exporter's clock. The number alone would not
// do, as exporters restart theirs, and some never advance it.
//
// Equal bytes are not always a copy, though. Routers of one kind send equal templates.
// And an exporter whose header never changes sends equal datagrams for equal traffic:
// its stream is called frozen, and nothing that it repeats is dropped.

// maxCopies is the most that relays make of one datagram.
const maxCopies = 3

// originalRetention is how long after a datagram a copy of it is recognised.
var originalRetention = retention{keep: 10 * time.Minute, most: 1 << 15}

// Copies counts datagrams that had come before, and what they repeated.
type Copies struct {
	Datagrams, Records uint64
	Exported, Scaled   flow.Counts
}

func (c *Copies) add(more *Copies) {
	c.Datagrams += more.Datagrams
	c.Records += more.Records
	c.Exported = plus(c.Exported, more.Exported)
	c.Scaled = plus(c.Scaled, more.Scaled)
}

// negated is what takes c back out of a sum. The counters are unsigned, and wrap.
func (c *Copies) negated() Copies {
	return Copies{
		Datagrams: -c.Datagrams,
		Records:   -c.Records,
		Exported:  flow.Counts{Bytes: -c.Exported.Bytes, Packets: -c.Exported.Packets},
		Scaled:    flow.Counts{Bytes: -c.Scaled.Bytes, Packets: -c.Scaled.Packets},
	}
}

// AsExported returns the counts with the records of copies added in.
func (c Counts) AsExported() Counts {
	c.Records += c.Copies.Records
	c.Exported = plus(c.Exported, c.Copies.Exported)
	c.Scaled = plus(c.Scaled, c.Copies.Scaled)
	return c
}

// An original is what is remembered of a datagram's first delivery.
type original struct {
	content  Copies         // what each copy of it repeats
	primary  netip.AddrPort // the sender under which it counted
	relayed  bool           // it came from one of that sender's relays
	repeats  int32          // how often the same sender has sent it again
	at       int64
	position position
}

// showsRelay reports whether a second sender of this datagram must be a relay. That
// takes records, as routers of one kind send the same templates and rates.
func (o *original) showsRelay() bool { return o.content.Records > 0 || o.position.undecoded > 0 }

// deliver decodes a datagram whose header has been read, unless it is a copy.
func (d *Decoder) deliver(sender netip.AddrPort, datagram []byte) {
	if d.config.KeepCopies {
		d.decode(datagram)
		return
	}
	via := route{sender, d.stream.domain, d.stream.format}
	hash := xxhash.Sum64(datagram)
	first, seen := d.findOriginal(hash, via)
	if !seen {
		d.splitIfDiverged(via)
	}
	primary := d.primaryOf(via)
	if !seen {
		d.decodeOriginal(hash, sender, primary, datagram)
		return
	}

	var isCopy bool
	relayed := sender != primary
	sameExporter := first.primary == primary
	switch {
	case sameExporter && (relayed || first.relayed): // it has come by two paths
		isCopy = true
	case sameExporter && d.mayRepeatItself(&first): // it is the exporter's own, and no copy
	case sameExporter:
		d.countRepeat(hash, first, datagram)
		return
	case relayed: // a known relay repeats yet another sender
		isCopy = first.content.Records > 0
	case first.showsRelay() && !d.distinct(sender.Addr(), first.primary.Addr()):
		isCopy = d.merge(via, first)
	}
	if isCopy {
		d.counts.Copies = first.content
		return
	}
	d.decodeOriginal(hash, sender, primary, datagram)
}

// findOriginal looks for an earlier delivery of the datagram at hand.
func (d *Decoder) findOriginal(hash uint64, via route) (first original, seen bool) {
	first, seen = d.originals.get(hash)
	if !seen || d.now-first.at > int64(originalRetention.keep) {
		return original{}, false
	}
	// The sender under which it counted may since have turned out to be a relay.
	if primary := d.primaryOf(via.from(first.primary)); primary != first.primary {
		first.primary = primary
		first.relayed = true
	}
	return first, true
}

// decodeOriginal decodes a datagram as its primary sender's, and remembers it.
func (d *Decoder) decodeOriginal(hash uint64, sender, primary netip.AddrPort, datagram []byte) {
	relayed := sender != primary
	if relayed {
		d.from.heard = d.now // Add will do this only for the primary
		d.from = d.exporters[primary.Addr()]
		d.stream.port = primary.Port()
	}
	d.decode(datagram)

	content := Copies{Datagrams: 1, Records: d.counts.Records, Exported: d.counts.Exported, Scaled: d.counts.Scaled}
	first := original{content: content, primary: primary, relayed: relayed, at: d.now, position: d.position}
	d.originals.put(hash, first, first.at, originalRetention)
	if q := d.from.sequences[d.stream]; q != nil && content.Records > 0 && !q.moved {
		q.unmoved++
	}
}

// mayRepeatItself reports whether the stream at hand can send a datagram again that is no
// copy. A frozen one can. So can one that may yet prove frozen, if the datagram has no records.
func (d *Decoder) mayRepeatItself(first *original) bool {
	q := d.from.sequences[d.stream]
	if q == nil || q.moved {
		return false
	}
	return q.frozen() || first.content.Records == 0
}

// countRepeat takes a datagram that the same sender has sent before for a copy, until there
// are more than any relay makes. If the stream's header has never changed, they then show that
// it is frozen: all were the exporter's own, so those that were dropped are decoded after all.
func (d *Decoder) countRepeat(hash uint64, first original, datagram []byte) {
	first.repeats++
	q := d.from.sequences[d.stream]
	if first.repeats <= maxCopies || q == nil || q.moved {
		d.originals.put(hash, first, first.at, originalRetention)
		d.counts.Copies = first.content
		return
	}
	q.unmoved += int(first.repeats)
	for range first.repeats {
		d.decode(datagram)
	}
	var dropped Copies
	for range maxCopies {
		dropped.add(&first.content)
	}
	d.counts.Copies = dropped.negated()
}
