package netflow

import (
	"fmt"

	"github.com/treeline-net/treeline/node/site/flow"
)

// Doubt bounds what the records since its last call leave open. A node calls it at the end
// of each second, before which nothing later may have been added.
func (d *Decoder) Doubt(now int64) flow.Doubt {
	for _, e := range d.exporters {
		if now-e.heard >= forgetAfter {
			continue
		}
		d.raiseWeight(d.weightOf(e, now))
		for _, q := range e.sequences {
			d.boundLoss(q, now)
		}
	}
	d.boundUnread()
	twice := d.overlap.countedTwice(now)
	doubt := d.doubt
	doubt.Bytes.Spurious, doubt.Packets.Spurious = twice.Bytes, twice.Packets
	d.doubt = flow.Doubt{}
	return doubt
}

// Dropped tells of datagrams that were lost with their senders unknown, as at a full socket.
func (d *Decoder) Dropped(datagrams uint64) {
	d.loseAny(datagrams, "exports were lost at the full socket")
}

// boundUnread is for what has come, but could not be counted.
func (d *Decoder) boundUnread() {
	now, before := d.stats, d.doubted
	d.doubted = now
	d.loseAny(now.Malformed-before.Malformed, "exports were damaged")
	// Nothing shows that what these held is like the records that were read.
	switch {
	case now.UndecodedSets-before.UndecodedSets > now.RecoveredSets-before.RecoveredSets:
		d.giveUp("records have come without their template; have the exporter send its templates more often")
	case now.Refused > before.Refused:
		d.giveUp("datagrams were refused, as there are over %d exporters", MaxExporters)
	}
}

// leaveOut bounds the traffic of a record that has no known rate, or no bytes.
func (d *Decoder) leaveOut(r *Record, said rating) {
	packets := float64(r.Forward.Packets+r.Reverse.Packets) * r.Rate
	switch {
	case r.Forward == flow.Counts{} && r.Reverse == flow.Counts{}: // an entry in a log
	case d.lacksRate(said):
		d.giveUp("%v has sent records with no known sampling rate; have it send its sampler table, or %s",
			d.from.address, force(d.from.address))
	default:
		d.doubt.Bytes.Unseen.Mean += packets * jumboPacket
		d.doubt.Packets.Unseen.Mean += packets
	}
}

// giveUp says why some traffic cannot be bounded, unless a reason has been given.
func (d *Decoder) giveUp(format string, args ...any) {
	if d.doubt.Unbounded == "" {
		d.doubt.Unbounded = fmt.Sprintf(format, args...)
	}
}

func (d *Decoder) raiseWeight(weight flow.Counts) {
	d.doubt.Bytes.Weight = max(d.doubt.Bytes.Weight, weight.Bytes)
	d.doubt.Packets.Weight = max(d.doubt.Packets.Weight, weight.Packets)
}
