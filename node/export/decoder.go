// Package export reads what routers say about their traffic: NetFlow v1, v5, v7
// and v9, IPFIX and sFlow v5.
//
// A Decoder is a plain value that turns datagrams, or the frames of a capture of
// them, into Records. A Collector receives datagrams from the network. Times are
// Unix nanoseconds.
package export

import (
	"cmp"
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"time"
)

const (
	// MaxExporters is the most addresses that a Decoder follows. Past it a new
	// one is refused, until another has been silent for forgetAfter.
	MaxExporters = 4096
	forgetAfter  = int64(time.Hour)
)

var be = binary.BigEndian

// Config sets up a Decoder.
type Config struct {
	// Rate is the sampling rate of exporters that state none. With 0 they are
	// taken to be unsampled, unless they show some sign of sampling.
	Rate uint32
	// OnRecord may be nil. Its argument is valid only during the call.
	OnRecord func(*Record)
}

// Stats counts what a Decoder has seen.
type Stats struct {
	Counts           // of all exporters, also those since forgotten
	NotExport uint64 // datagrams of some other protocol
	Refused   uint64 // datagrams from exporters beyond MaxExporters
}

// A Decoder follows the templates and sampling rates of each exporter.
type Decoder struct {
	config      Config
	exporters   map[netip.Addr]*exporter
	templates   int   // of all exporters
	sweptAt     int64 // when silent exporters were last looked for
	stats       Stats
	fragments   map[fragmentKey]*fragments
	totals      recent[flowKey, total]
	connections recent[flowKey, tally]
	paths       recent[uint64, int64] // when each was last metered at ingress
	overlap     overlap
	notes       notes

	// These describe the datagram at hand.
	from   *exporter
	stream stream
	header header
	now    int64
	counts Counts
	record Record
}

// NewDecoder returns a decoder that knows no exporter yet.
func NewDecoder(config Config) *Decoder {
	return &Decoder{config: config, exporters: map[netip.Addr]*exporter{}, fragments: map[fragmentKey]*fragments{}}
}

// Add decodes a datagram that arrived at now, and keeps no part of it. The
// records before any damage count.
func (d *Decoder) Add(from netip.AddrPort, now int64, datagram []byte) {
	format := formatOf(datagram)
	address := from.Addr().Unmap()
	if d.from = d.exporters[address]; d.from == nil {
		if !format.begins(datagram) {
			d.stats.NotExport++
			return
		}
		if d.from = d.admit(address, now); d.from == nil {
			d.stats.Refused++
			return
		}
	}
	d.from.since = cmp.Or(d.from.since, now)
	d.stream, d.now, d.counts = stream{format: format, port: from.Port()}, now, Counts{Datagrams: 1}
	switch {
	case format == 0:
		d.stats.NotExport++
		return
	case !format.begins(datagram), !d.decode(datagram):
		d.counts.Malformed++
	}
	d.from.heard, d.from.formats = now, d.from.formats|format
	d.from.counts.add(&d.counts)
	d.stats.add(&d.counts)
}

// decode reports whether the whole datagram was sound.
func (d *Decoder) decode(datagram []byte) bool {
	d.header = d.stream.format.header(datagram)
	switch d.stream.format {
	case netflow1, netflow5, netflow7:
		return d.fixed(datagram)
	case sflow5:
		return d.sflow(datagram)
	}
	return d.message(datagram)
}

func (d *Decoder) admit(address netip.Addr, now int64) *exporter {
	if len(d.exporters) == MaxExporters && now-d.sweptAt >= int64(time.Second) {
		d.sweptAt = now
		for silent, e := range d.exporters {
			if now-e.heard >= forgetAfter {
				d.templates -= len(e.templates)
				delete(d.exporters, silent)
			}
		}
	}
	if len(d.exporters) == MaxExporters {
		return nil
	}
	d.exporters[address] = newExporter(address)
	return d.exporters[address]
}

// emit hands over d.record. stated is the exporter's rate for it, or 0, and
// sampled says that there ought to be one.
func (d *Decoder) emit(stated float64, sampled bool) {
	r := &d.record
	r.Rate = cmp.Or(stated, float64(d.config.Rate), 1)
	r.Unrated = sampled && stated == 0 && d.config.Rate == 0 && !r.Unsized
	if !r.plausible() {
		d.counts.Malformed++
		return
	}
	d.countOnce(r)
	d.counts.addRecord(r)
	if stated == 0 {
		d.counts.Unstated++
	} else {
		d.from.noteRate(stated)
	}
	if d.config.OnRecord != nil {
		d.config.OnRecord(r)
	}
}

// Stats returns the counts so far.
func (d *Decoder) Stats() Stats { return d.stats }

// Exporters describes each exporter, in the order of their addresses.
func (d *Decoder) Exporters() []Exporter {
	exporters := make([]Exporter, 0, len(d.exporters))
	for _, address := range slices.SortedFunc(maps.Keys(d.exporters), netip.Addr.Compare) {
		exporters = append(exporters, d.exporters[address].describe(address))
	}
	return exporters
}

// Hindsight returns a decoder for reading the same datagrams again, which knows
// from the start the first rates that each exporter went on to state, and what its
// outgoing counters mean. It returns nil if no record came before those were known.
func (d *Decoder) Hindsight(config Config) *Decoder {
	again, useful := NewDecoder(config), false
	for address, e := range d.exporters {
		again.exporters[address] = newExporter(address)
		again.exporters[address].heard = e.heard
		for _, statement := range e.sampling.first {
			again.exporters[address].sampling.state(statement.scope, statement.rate)
		}
		again.exporters[address].outVotes = e.outVotes.hindsight()
		useful = useful || e.outVotes.misled()
		useful = useful || e.counts.Unstated > 0 && len(e.sampling.first) > 0
	}
	if !useful {
		return nil
	}
	return again
}
