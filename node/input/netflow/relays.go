package netflow

import (
	"cmp"
	"fmt"
	"net/netip"
)

// Once two senders have delivered the same records, they are merged into one exporter. The
// one that was heard first is the primary, and the other is its relay. All that either
// sends then counts under the primary, with its templates, rates and sequence numbers, so
// what one path loses the other makes good. They are split again if their datagrams diverge.

// maxRelays is the most senders known to pass on another's stream. Past it, all are learnt anew.
const maxRelays = 1 << 14

// A route is a stream as it arrives, from its exporter or from a relay.
type route struct {
	sender netip.AddrPort
	domain uint32
	format format
}

// from is the same stream, as it comes from another sender.
func (r route) from(sender netip.AddrPort) route { return route{sender, r.domain, r.format} }

// primaryOf returns the sender under which a route's datagrams count: its own, unless it is a relay.
func (d *Decoder) primaryOf(via route) netip.AddrPort {
	primary, relayed := d.primaries[via]
	if !relayed {
		return via.sender
	}
	if q := d.sequenceOf(via.from(primary)); q != nil && q.merged {
		return primary
	}
	return via.sender
}

// sequenceOf returns nil for a route whose numbers are not tracked.
func (d *Decoder) sequenceOf(r route) *sequence {
	if e := d.exporters[r.sender.Addr()]; e != nil {
		return e.sequences[stream{r.domain, r.sender.Port(), r.format}]
	}
	return nil
}

// distinct reports whether two addresses are known to be different exporters, as their rates differ.
func (d *Decoder) distinct(a, b netip.Addr) bool {
	one, other := d.exporters[a], d.exporters[b]
	if one == nil || other == nil {
		return true
	}
	forcedApart := one.forced != other.forced && one.forced != 0 && other.forced != 0
	return one != other && (forcedApart || one.sampling.contradicts(&other.sampling))
}

// merge makes one exporter of the sender at hand and that of the original. It reports
// whether the datagram is a mere copy. If not, it is still to be decoded.
func (d *Decoder) merge(via route, first original) (isCopy bool) {
	other := via.from(first.primary)
	ours, theirs := d.sequenceOf(via), d.sequenceOf(other)
	if ours == nil || theirs == nil || theirs.began <= ours.began {
		d.setPrimary(via, other.sender)
		return true
	}
	// The sender at hand is the older, and its relay was only faster with this datagram.
	d.setPrimary(other, via.sender)
	if first.content.Records == 0 {
		return false // the relay lacked the template, which the primary may have
	}
	// The records have counted, but the primary's stream must not miss their numbers.
	d.position = first.position
	d.trackSequence()
	return true
}

// setPrimary makes a route a relay of another sender.
func (d *Decoder) setPrimary(via route, primary netip.AddrPort) {
	if len(d.primaries) == maxRelays {
		clear(d.primaries)
	}
	delete(d.primaries, via.from(primary))
	d.primaries[via] = primary
	if q := d.sequenceOf(via.from(primary)); q != nil {
		q.merged = true
	}

	relay, e := d.exporters[via.sender.Addr()], d.exporters[primary.Addr()]
	if relay == e { // two ports of one address
		return
	}
	relay.primary = e.address
	e.primary = netip.Addr{}
	e.forced = cmp.Or(e.forced, relay.forced)
	d.note(Note{
		Topic:  OfOverlap,
		Saw:    fmt.Sprintf("%v sends the same datagrams as %v", relay.address, e.address),
		Effect: fmt.Sprintf("each counts once, under %v", e.address),
	})
}

// splitIfDiverged is for a datagram that has not been seen before. If it bears a number that
// another of a merged stream has had, the senders are two exporters after all, and are split.
// Or they are one that has restarted, and then its next copy merges them again.
func (d *Decoder) splitIfDiverged(via route) {
	if len(d.primaries) == 0 {
		return
	}
	q := d.sequenceOf(via.from(d.primaryOf(via)))
	if q == nil || !q.merged {
		return
	}
	p := d.header.position()
	if p.number == 0 && q.top.number == 0 { // the stream does not number its datagrams
		return
	}
	step := ahead(p.number, q.top.number)
	reusesLatest := step == 0 && q.top.span(q.by).end != p.number
	reusesOlder := step < 0 && ahead(p.clock, q.top.clock) > 0
	if reusesLatest || reusesOlder {
		q.merged = false
	}
}
