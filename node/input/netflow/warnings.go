package netflow

import (
	"fmt"
	"math/bits"
	"net/netip"
)

// A warning is a reason for the operator to look at an exporter's counts. Each is noted once.
type warning uint16

const (
	hasNoRate warning = 1 << iota // some record has counted as unsampled for want of a rate
	hasRate                       // some record was sampled at a known rate
	notedSilent
	notedPartly
	notedUnknown
	notedAwaited
	notedAbsurd
	notedDrops
	notedMisled
)

// raise sets a warning, and reports whether it is new.
func (e *exporter) raise(d warning) bool {
	before := e.warnings
	e.warnings |= d
	return e.warnings != before
}

const leftOut = "a node's site is missing while such records come, and analyze counts them unscaled"

func force(address netip.Addr) string { return fmt.Sprintf("give --sampling-rate %v=N", address) }

// noteSampled is for each record with a known rate above 1.
func (d *Decoder) noteSampled() {
	if !d.from.raise(hasRate) {
		return
	}
	d.samplers++
	d.checkSilence(d.from)
	// The first to sample casts suspicion on all others, and the second on the first. Later ones add none.
	if d.samplers > 2 {
		return
	}
	for _, address := range d.addresses() {
		d.checkSilence(d.exporters[address])
	}
}

// noteUnstated is for each record with no usable rate of its own or the operator's.
func (d *Decoder) noteUnstated(why basis) {
	e := d.from
	switch {
	case why == silent && e.raise(hasNoRate):
		d.checkSilence(e)
	case why == unknown && e.raise(notedUnknown):
		d.note(Note{
			Topic: OfSampling, Saw: fmt.Sprintf("%v has sent sampled records with no current rate", e.address),
			Effect: leftOut, Change: "have it send its sampler table every minute, or " + force(e.address),
		})
	case why == awaited && e.raise(notedAwaited):
		d.note(Note{
			Topic:  OfSampling,
			Saw:    fmt.Sprintf("%v is new to this node, and had not said whether it samples", e.address),
			Effect: "the site is missing until it does or its records show that it does not, for ten minutes at most",
			Change: "to end the wait, " + force(e.address) + ", with 1 for no sampling",
		})
	}
}

// checkSilence names an exporter whose records count as unsampled beside others that do not.
func (d *Decoder) checkSilence(e *exporter) {
	var saw string
	switch samples := e.warnings&hasRate != 0; {
	case e.warnings&hasNoRate == 0:
		return
	case !samples && d.samplers > 0 && e.raise(notedSilent):
		saw = "states no sampling rate, though other exporters do"
	case samples && len(e.sampling.scopes) > 0 && e.raise(notedPartly):
		saw = "has stated a sampling rate for only some of its records"
	default:
		return
	}
	d.note(Note{
		Topic: OfSampling, Saw: fmt.Sprintf("%v %s", e.address, saw), Effect: "records with no rate count as unsampled",
		Change: force(e.address) + ", with 1 if that is right",
	})
}

func (d *Decoder) noteAbsurd(rate float64) {
	e := d.from
	if !e.raise(notedAbsurd) {
		return
	}
	n := Note{Topic: OfSampling, Saw: fmt.Sprintf("%v states a sampling rate that cannot be true", e.address)}
	if rate >= reversedStep && rate < 1<<32 {
		n.Saw += fmt.Sprintf(", %.0f", rate)
		if reversed := bits.ReverseBytes32(uint32(rate)); reversed < reversedStep {
			n.Saw += fmt.Sprintf(", which is %d with its bytes reversed", reversed)
		}
	}
	n.Effect, n.Change = leftOut, force(e.address)
	if d.config.Rates.Default != 0 {
		n.Effect, n.Change = "--sampling-rate applies instead", ""
	}
	d.note(n)
}

func (d *Decoder) noteDrops() {
	if e := d.from; e.raise(notedDrops) {
		d.note(Note{
			Topic: OfSampling, Saw: fmt.Sprintf("%v drops some of its samples", e.address),
			Effect: "those that it sends count for the dropped ones too",
		})
	}
}
