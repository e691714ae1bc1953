package netflow

import "github.com/treeline-net/treeline/node/site/flow"

const reverseInitiator = 2 // in element 239: the destination began the connection

// counters says what the counters of a template mean.
type counters struct {
	// from has the fields of the forward bytes and packets, then of the reverse.
	// Those that the template lacks are skipped.
	from   [4]field
	totals [4]bool // which of those run from the flow's start
	narrow bool    // the bytes wrap at 32 bits

	unsized  bool
	events   bool // they are a firewall's: deltas in an update, and their sum in a teardown
	doubtful bool // the reverse are the outgoing counters, which may only repeat the forward
	named    bool // nameUnread has seen the template
}

func (t *template) isTotal(f field) bool { return t.ranks[f] >= totalRank }

// first returns the first of the fields that t has, or skipped.
func (t *template) first(choices ...field) field {
	for _, f := range choices {
		if t.has(f) {
			return f
		}
	}
	return skipped
}

// chooseCounters is called when t has all its fields.
func (t *template) chooseCounters() {
	c := &t.counters
	c.from = [4]field{
		t.first(octets, clientOctets, outOctets, layer2Octets),
		t.first(packets, clientPackets, outPackets, layer2Frames),
		t.first(reverseOctets, serverOctets), t.first(reversePackets, serverPackets),
	}
	if t.isTotal(octets) && t.has(clientOctets) {
		c.from[0], c.from[1] = clientOctets, t.first(clientPackets, packets)
	}
	if c.from[0] == octets && c.from[2] == skipped && t.has(outOctets) {
		// A delta cannot be held against a total, and is taken for the same traffic.
		c.doubtful = t.isTotal(octets) == t.isTotal(outOctets)
	}
	if c.doubtful {
		c.from[2], c.from[3] = outOctets, t.first(outPackets)
	}
	for i, f := range c.from {
		c.totals[i] = t.isTotal(f)
	}
	c.unsized = c.from[0] == skipped && c.from[2] == skipped && !t.ofPackets
	c.events = t.has(event) && (c.from[0] == clientOctets || c.unsized)
	for _, s := range t.steps {
		if s.field == c.from[0] && s.rank == t.ranks[s.field] {
			c.narrow = s.size == 4
		}
		// A client's counters go with the client's address, not with the first packet's.
		if c.from[0] == clientOctets && s.rank == connectionRank && s.field.isEnd() {
			t.ranks[s.field] = connectionRank
		}
	}
}

func (f field) isEnd() bool { return f >= src4 && f <= dst6 || f == srcPort || f == dstPort }

// readCounters sets the counters of d.record, each to the direction that it tells of.
func (d *Decoder) readCounters(id uint16, t *template, v *values) {
	r, c, n := &d.record, &t.counters, &v.number
	r.Exported = flow.Counts{Bytes: n[c.from[0]], Packets: n[c.from[1]]}
	r.Forward = r.Exported
	r.Reverse = flow.Counts{Bytes: n[c.from[2]], Packets: n[c.from[3]]}
	switch {
	case c.doubtful:
		d.judgeOutgoing(TemplateID{d.stream.domain, id}, t)
	case c.from[0] == clientOctets:
		ofConnection := t.ranks[src4] == connectionRank || t.ranks[src6] == connectionRank
		if n[initiator] == reverseInitiator && !ofConnection {
			r.Src, r.Dst = r.Dst, r.Src
			r.turn()
		}
		if ofConnection { // the other fields are of the first packet, which may be either side's
			r.description = description{}
		}
	case c.from[0] == octets && c.from[2] == serverOctets && t.has(clientOctets):
		// Beside both sides' counters, the plain ones may be of both sides together.
		both := flow.Counts{Bytes: n[clientOctets] + n[serverOctets], Packets: n[clientPackets] + n[serverPackets]}
		if covers(r.Forward, both) {
			r.Forward = minus(r.Forward, r.Reverse)
		}
	}
	if n[layer2Octets] > 0 && r.Forward.Bytes+r.Reverse.Bytes == 0 && !t.isTotal(layer2Octets) {
		d.noteOnce(bareFrames)
	}
}
