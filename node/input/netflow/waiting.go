package netflow

import (
	"fmt"

	"github.com/treeline-net/treeline/node/site/packet"
)

// A running v9 or IPFIX exporter may sample, and say so only minutes after a node
// has first heard it. A node cannot go back, so it leaves the records out until
// then, unless they show that they are not sampled.

// wholeProof is by how many the records of whole TCP connections must outnumber
// those with only one end. Sampling 1 in 2 gets that far once in 65,536 times.
const wholeProof = 16

// noteStart ends the wait for an exporter's rates if it has only just started,
// since it then states them before its records. most is the highest number that
// a first datagram can bear.
func (d *Decoder) noteStart(most uint32) {
	if d.position.number <= most {
		d.endWait()
	}
}

func (d *Decoder) endWait() {
	if s := &d.from.sampling; s.waitUntil != 0 {
		s.waitUntil = 0
		d.learnt = true
	}
}

// awaitsRate reports whether a record that states no rate must wait for one.
func (d *Decoder) awaitsRate(t *template, v *values) bool {
	s := &d.from.sampling
	// A record with a field for its own rate has said all. Firewalls do not sample,
	// and probes that pair a flow's directions send any rate with their templates.
	if d.now >= s.waitUntil || t.rated || t.has(event) || t.counters.from[2] != skipped {
		return false
	}
	if v.number[protocol] == packet.TCP {
		switch packet.Flags(v.number[tcpFlags]) & (packet.FIN | packet.SYN | packet.ACK) {
		case packet.SYN | packet.FIN | packet.ACK:
			s.whole++
		case packet.SYN | packet.ACK, packet.FIN | packet.ACK:
			s.whole--
		}
	}
	if s.whole < wholeProof {
		return true
	}
	d.endWait()
	return false
}

// checkAssumption holds the first word on a scope against the rate at which the
// exporter's records have counted for want of one.
func (d *Decoder) checkAssumption(said rating) {
	e := d.from
	if e.assumed == 0 || said.basis != stated || said.rate == e.assumed {
		return
	}
	e.assumed = 0
	d.retract(OfSampling, "stated its sampling rate only after some records")
}

// Retracted says why counts cannot be bounded after one of Stats.Retractions.
const Retracted = "an exporter has shown that its earlier records were miscounted"

// retract owns up to records that have been counted wrongly.
func (d *Decoder) retract(topic Topic, why string) {
	d.stats.Retractions++
	d.note(Note{
		Topic: topic, Saw: fmt.Sprintf("%v %s", d.from.address, why),
		Effect: "those were miscounted, so a node leaves the site out until they have left the window",
	})
}
