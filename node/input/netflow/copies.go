package netflow

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/node/site/flow"
)

const (
	// maxCopies is the most that relays make of one datagram.
	maxCopies = 3
	// maxRelays is the most senders known to pass on another's stream. Past it, all are learnt anew.
	maxRelays = 1 << 14
)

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
	c.Exported, c.Scaled = plus(c.Exported, more.Exported), plus(c.Scaled, more.Scaled)
}

// AsExported returns the counts with the records of copies added in.
func (c Counts) AsExported() Counts {
	c.Records += c.Copies.Records
	c.Exported, c.Scaled = plus(c.Exported, c.Copies.Exported), plus(c.Scaled, c.Copies.Scaled)
	return c
}

// A route is a stream as it arrives, from its exporter or from a relay.
type route struct {
	sender netip.AddrPort
	domain uint32
	format format
}

// from is the same stream, as it comes from another sender.
func (r route) from(sender netip.AddrPort) route { return route{sender, r.domain, r.format} }

// An original is a datagram as it first came.
type original struct {
	Copies  // what one more would repeat
	sender  netip.AddrPort
	at      int64
	place   place
	repeats int32
	relayed bool // another sender delivered it
}

// showsRelay is false of templates and rates, which routers of one kind send alike.
func (o *original) showsRelay() bool { return o.Records > 0 || o.place.undecoded > 0 }

// originals recognises a datagram that is delivered twice by its bytes, which
// include its number and the exporter's clock. The number alone would not do, as
// exporters restart theirs, and some never advance it.
//
// Once two senders have delivered the same records they are one exporter, under
// the address that was heard first. Its templates, rates and numbers then hold for
// both, and what one path loses the other makes good.
type originals struct {
	byHash recent[uint64, original]
	relays map[route]netip.AddrPort
}

func (o *originals) find(hash uint64, now int64) (first original, found bool) {
	first, found = o.byHash.get(hash)
	return first, found && now-first.at <= int64(originalRetention.keep)
}

func (o *originals) keep(hash uint64, first original) {
	o.byHash.put(hash, first, first.at, originalRetention)
}

// deliver decodes a datagram with a sound header, unless it is a copy.
func (d *Decoder) deliver(sender netip.AddrPort, datagram []byte) {
	if d.config.KeepCopies {
		d.decode(datagram)
		return
	}
	known, hash, by := &d.originals, xxhash.Sum64(datagram), route{sender, d.stream.domain, d.stream.format}
	first, found := known.find(hash, d.now)
	if found { // its sender may since have turned out to be a relay
		joined := d.sourceOf(by.from(first.sender))
		first.sender, first.relayed = joined, first.relayed || joined != first.sender
	} else if len(known.relays) > 0 {
		d.part(by.from(d.sourceOf(by)))
	}
	source := d.sourceOf(by)
	switch {
	case !found:
	case first.sender == source && (source != sender || first.relayed): // it has come by two paths
		d.counts.Copies = first.Copies
		return
	case first.sender == source:
		if d.repeated(hash, first, datagram) {
			return
		}
	case source != sender && first.Records > 0: // it repeats yet another sender
		d.counts.Copies = first.Copies
		return
	case source == sender && first.showsRelay() && !d.distinct(sender.Addr(), first.sender.Addr()):
		if d.join(by, first) {
			d.counts.Copies = first.Copies
			return
		}
	}
	if source != sender {
		d.from.heard = d.now
		d.from, d.stream.port = d.exporters[source.Addr()], source.Port()
	}
	d.decode(datagram)
	c := &d.counts
	known.keep(hash, original{
		Copies: Copies{1, c.Records, c.Exported, c.Scaled}, at: d.now, place: d.place,
		sender: source, relayed: source != sender,
	})
	if q := d.from.sequences[d.stream]; q != nil && c.Records > 0 && !q.moved {
		q.unmoved++
	}
}

// repeated handles a datagram that its own sender has sent before, unless it is
// to be decoded like any other.
func (d *Decoder) repeated(hash uint64, first original, datagram []byte) (handled bool) {
	q := d.from.sequences[d.stream]
	if q.frozen() || first.Records == 0 && q != nil && !q.moved {
		return false
	}
	first.repeats++
	if first.repeats <= maxCopies || q == nil || q.moved {
		d.originals.keep(hash, first)
		d.counts.Copies = first.Copies
		return true
	}
	// No relay makes so many. They were an exporter's, whose header never changes.
	q.unmoved += int(first.repeats)
	for range first.repeats {
		d.decode(datagram)
	}
	taken := Copies{}
	for range maxCopies {
		taken.add(&first.Copies)
	}
	d.counts.Copies = taken.negated()
	return true
}

// negated is what takes c back out of a sum.
func (c *Copies) negated() Copies {
	return Copies{
		-c.Datagrams, -c.Records,
		flow.Counts{Bytes: -c.Exported.Bytes, Packets: -c.Exported.Packets},
		flow.Counts{Bytes: -c.Scaled.Bytes, Packets: -c.Scaled.Packets},
	}
}

// sourceOf returns the sender under which a route's datagrams count.
func (d *Decoder) sourceOf(by route) netip.AddrPort {
	source, relayed := d.originals.relays[by]
	if !relayed {
		return by.sender
	}
	if q := d.sequenceOf(by.from(source)); q != nil && q.shared {
		return source
	}
	return by.sender
}

// sequenceOf returns nil for a route that is not followed.
func (d *Decoder) sequenceOf(r route) *sequence {
	if e := d.exporters[r.sender.Addr()]; e != nil {
		return e.sequences[stream{r.domain, r.sender.Port(), r.format}]
	}
	return nil
}

// part ends a joining if a new datagram bears a number that another has had. The
// senders are then two exporters after all, or one that has restarted, and whose
// next copy joins them again.
func (d *Decoder) part(source route) {
	q, p := d.sequenceOf(source), d.header.place()
	if q == nil || !q.shared || p.number == 0 && q.top.number == 0 {
		return
	}
	step := ahead(p.number, q.top.number)
	if step == 0 && q.top.span(q.by).end != p.number || step < 0 && ahead(p.clock, q.top.clock) > 0 {
		q.shared = false
	}
}

// distinct reports whether two addresses are known to be different exporters.
func (d *Decoder) distinct(a, b netip.Addr) bool {
	one, other := d.exporters[a], d.exporters[b]
	if one == nil || other == nil {
		return true
	}
	forcedApart := one.forced != other.forced && one.forced != 0 && other.forced != 0
	return one != other && (forcedApart || one.sampling.contradicts(&other.sampling))
}

// join makes one exporter of the sender at hand and that of the original. The one
// that was heard first has the templates and rates. join reports whether the
// datagram is done with.
func (d *Decoder) join(by route, first original) (done bool) {
	ours, theirs := d.sequenceOf(by), d.sequenceOf(by.from(first.sender))
	if ours == nil || theirs == nil || theirs.began <= ours.began {
		d.link(by, first.sender)
		return true
	}
	d.link(by.from(first.sender), by.sender)
	if first.Records == 0 {
		return false
	}
	d.place = first.place
	d.follow()
	return true
}

func (d *Decoder) link(by route, source netip.AddrPort) {
	relays := d.originals.relays
	if len(relays) == maxRelays {
		clear(relays)
	}
	delete(relays, by.from(source))
	relays[by] = source
	if q := d.sequenceOf(by.from(source)); q != nil {
		q.shared = true
	}
	relay, e := d.exporters[by.sender.Addr()], d.exporters[source.Addr()]
	if relay == e {
		return
	}
	relay.relays, e.relays = e.address, netip.Addr{}
	e.forced = cmp.Or(e.forced, relay.forced)
	d.note(Note{
		Topic: OfOverlap, Saw: fmt.Sprintf("%v sends the same datagrams as %v", relay.address, e.address),
		Effect: fmt.Sprintf("each counts once, under %v", e.address),
	})
}
