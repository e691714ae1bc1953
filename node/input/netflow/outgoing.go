package netflow

import (
	"maps"
	"math"

	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
)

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
		if votes.misled() && d.from.raise(notedMisled) {
			d.retract(OfCounters, "showed only after some records that elements 23 and 24 are the reverse")
		}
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
		d.noteOnce(repeatedCounters)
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
