package export

import (
	"fmt"
	"maps"
	"math"

	"github.com/treeline-net/treeline/node/flow"
	"github.com/treeline-net/treeline/node/packet"
)

const (
	packetFields = 1<<frameSection | 1<<ipSection | 1<<frameSize | 1<<packetSize

	reverseInitiator = 2 // in element 239: the destination began the connection
)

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
		t.first(octets, clientOctets, outOctets, layer2Octets), t.first(packets, clientPackets, outPackets, layer2Frames),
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
	c.unsized = c.from[0] == skipped && c.from[2] == skipped && t.present&packetFields == 0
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
	r.Forward, r.Reverse = r.Exported, flow.Counts{Bytes: n[c.from[2]], Packets: n[c.from[3]]}
	switch {
	case c.doubtful:
		d.judgeOutgoing(TemplateID{d.stream.domain, id}, t)
	case c.from[0] == clientOctets:
		ofConnection := t.ranks[src4] == connectionRank || t.ranks[src6] == connectionRank
		if n[initiator] == reverseInitiator && !ofConnection {
			r.Src, r.Dst = r.Dst, r.Src
		}
	case c.from[0] == octets && c.from[2] == serverOctets && t.has(clientOctets):
		// Beside both sides' counters, the plain ones may be of both sides together.
		both := flow.Counts{Bytes: n[clientOctets] + n[serverOctets], Packets: n[clientPackets] + n[serverPackets]}
		if covers(r.Forward, both) {
			r.Forward = minus(r.Forward, r.Reverse)
		}
	}
	if n[layer2Octets] > 0 && r.Forward.Bytes+r.Reverse.Bytes == 0 && !t.isTotal(layer2Octets) {
		d.noteOnce(&d.from.outVotes.namedFrames, "%s counts layer 2 bytes in records that have no IP bytes", "they are left out")
	}
}

// noteOnce makes a note on counters, which names the exporter, unless that is done.
func (d *Decoder) noteOnce(done *bool, saw, effect string) {
	if !*done {
		*done = true
		d.note(Note{Topic: OfCounters, Saw: fmt.Sprintf(saw, d.from.address), Effect: effect})
	}
}

// Elements 23 and 24 are, by the standard, the flow's own packets as they leave
// the device, and a FortiGate fills them so. nProbe and Meraki put the reverse
// direction there. Nothing in a template says which, so the records must: counters
// that cannot be of the same packets are the reverse. Those that could be, as a
// ping's could, go the way that the exporter's other records have voted.
const (
	reverseVote, repeatVote = 4, -1
	mostVotes               = 16

	mostRewritten = 64 // bytes that translation or a tunnel adds to a packet, or takes from it
	bareSegment   = 80 // bytes in a TCP packet that has no payload, at most
)

// outVotes is one exporter's evidence. Above zero, its outgoing counters are the reverse.
type outVotes struct {
	all        int
	byTemplate map[TemplateID]int
	guessed    bool // some were left out with no evidence

	namedRepeats, namedFrames bool
}

func (o *outVotes) add(id TemplateID, vote int) {
	if o.byTemplate == nil || len(o.byTemplate) > MaxTemplates {
		o.byTemplate = map[TemplateID]int{}
	}
	o.all = min(max(o.all+vote, -mostVotes), mostVotes)
	o.byTemplate[id] = min(max(o.byTemplate[id]+vote, -mostVotes), mostVotes)
}

func (o *outVotes) of(id TemplateID) int {
	if votes := o.byTemplate[id]; votes != 0 {
		return votes
	}
	return o.all
}

// misled reports whether later records have shown a guess to be wrong.
func (o *outVotes) misled() bool { return o.guessed && o.all > 0 }

func (o *outVotes) hindsight() outVotes {
	return outVotes{all: o.all, byTemplate: maps.Clone(o.byTemplate)}
}

// judgeOutgoing keeps the reverse counters of d.record only if that is what they are.
func (d *Decoder) judgeOutgoing(id TemplateID, t *template) {
	r, votes := &d.record, &d.from.outVotes
	in, out := r.Forward, r.Reverse
	switch {
	case out == flow.Counts{}:
	case in == flow.Counts{}:
		// A router that meters at egress fills in only the outgoing counters.
		if evidence := votes.of(id); evidence < 0 || evidence == 0 && r.side == atEgress {
			r.Forward, r.Reverse = out, in
		}
	case !samePackets(in, out, votes.of(id) < 0):
		votes.add(id, reverseVote)
	default:
		// The two directions of TCP are hardly ever alike, once they carry data.
		if r.Protocol == packet.TCP && t.has(packets) && in.Bytes > bareSegment*in.Packets {
			votes.add(id, repeatVote)
		}
		if votes.of(id) > 0 {
			return
		}
		r.Reverse = flow.Counts{}
		votes.guessed = votes.guessed || votes.all == 0
		d.noteOnce(&votes.namedRepeats,
			"%s repeats its incoming counters in the outgoing ones (elements 23 and 24)", "those are left out")
	}
}

// samePackets reports whether out could be the packets of in after a device has
// handled them. expected says that the exporter's others were.
func samePackets(in, out flow.Counts, expected bool) bool {
	if in.Packets == 0 || out.Packets == 0 {
		return out.Bytes <= in.Bytes && in.Bytes-out.Bytes <= in.Bytes/50
	}
	if out.Packets > in.Packets {
		return false
	}
	size := float64(in.Bytes) / float64(in.Packets)
	change := math.Abs(float64(out.Bytes)/float64(out.Packets) - size)
	// Each was changed by as much. A query and its answer look so too.
	rewritten := in.Packets == out.Packets && change <= mostRewritten && math.Abs(change-math.Round(change)) < 1e-6
	// Or some were dropped, which leaves their mean size much as it was.
	return change <= size/50 || rewritten && (expected || in.Packets > 2)
}
