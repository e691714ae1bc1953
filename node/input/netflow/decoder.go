package netflow

import (
	"cmp"
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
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
	Rates Rates
	// Live says that a rate which comes later cannot put earlier records right. The
	// records of a new exporter that is joined midway are then Unrated, until it
	// has had time to state a rate.
	Live bool
	// KeepCopies counts a datagram each time that it is delivered.
	KeepCopies bool
	// OnRecord may be nil. Its argument is valid only during the call.
	OnRecord func(*Record)
}

// Stats counts what a Decoder has seen.
type Stats struct {
	Counts           // of all exporters, also those since forgotten
	NotExport uint64 // datagrams of some other protocol
	Refused   uint64 // datagrams from exporters beyond MaxExporters
	// Retractions is how often earlier records have turned out to be miscounted.
	Retractions uint64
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
	connections recent[flowKey, connectionState]
	spans       recent[flowKey, spanned]
	paths       recent[uint64, int64] // when each was last metered at ingress
	overlap     overlap
	routes      routes
	notes       notes
	originals   recent[uint64, original] // datagrams, by the hash of their bytes
	primaries   map[route]netip.AddrPort // for each relay, the sender whose stream it passes on
	held        held
	unsettled   map[*sequence]bool // those with open gaps
	settled     int64              // when they were last looked at
	sources     map[sourceKey]*dataSource
	links       map[portKey]*link
	samplers    int    // exporters that have had a rate above 1
	recalled    Memory // of exporters that have not been heard since
	learnt      bool   // a rate has changed since the last call of Memory

	sampledFlows recent[uint64, flow.Counts] // what each has had so far, where whole flows are sampled
	history      history                     // of all streams
	doubt        flow.Doubt                  // since the last call of Doubt
	doubted      Stats                       // as of then

	// These describe the datagram at hand.
	load     load
	from     *exporter
	stream   stream
	header   header
	position position
	late     bool // later ones have overtaken it
	now      int64
	counts   Counts
	record   Record
	frame    []byte // room for a sampled header
}

// NewDecoder returns a decoder that knows no exporter yet.
func NewDecoder(config Config) *Decoder {
	return &Decoder{
		config:    config,
		exporters: map[netip.Addr]*exporter{},
		fragments: map[fragmentKey]*fragments{},
		primaries: map[route]netip.AddrPort{},
		unsettled: map[*sequence]bool{},
		sources:   map[sourceKey]*dataSource{},
		links:     map[portKey]*link{},
	}
}

// Add decodes a datagram that arrived at now, and keeps no part of it. The
// records before any damage count.
func (d *Decoder) Add(from netip.AddrPort, now int64, datagram []byte) {
	format := formatOf(datagram)
	address := from.Addr().Unmap()
	d.from = d.exporters[address]
	if d.from == nil {
		if !format.begins(datagram) {
			d.stats.NotExport++
			return
		}
		d.from = d.admit(address, now)
		if d.from == nil {
			d.stats.Refused++
			return
		}
	}
	d.from.since = cmp.Or(d.from.since, now)
	d.stream = stream{format: format, port: from.Port()}
	d.now = now
	d.counts = Counts{Datagrams: 1}
	switch {
	case format == 0:
		d.stats.NotExport++
		return
	case !format.begins(datagram):
		d.counts.Malformed++
	default:
		d.header = format.header(datagram)
		d.stream.domain = d.header.domain
		d.deliver(netip.AddrPortFrom(address, from.Port()), datagram)
		d.readHeld()
	}
	d.from.heard = now
	d.from.formats |= format
	d.from.counts.add(&d.counts)
	d.stats.add(&d.counts)
	if now-d.settled > gapWait {
		d.Settle(now)
	}
}

// decode reads a datagram whose header is at hand.
func (d *Decoder) decode(datagram []byte) {
	d.position = d.header.position()
	d.late = false
	d.load = load{}
	if q := d.from.sequences[d.stream]; q != nil {
		d.late = q.awaits(d.position)
		if q.skipped(q.top, d.position) == 0 && d.from.latest != d.stream {
			q.lastInOrder = d.now
		}
	}
	var valid bool
	switch d.stream.format {
	case netflow1, netflow5, netflow7:
		valid = d.readFixed(datagram)
	case sflow5:
		valid = d.readSFlow(datagram)
	default:
		valid = d.readMessage(datagram)
	}
	if !valid {
		d.counts.Malformed++
	}
	d.remember()
}

// admit starts to follow an exporter. It returns nil if there is no room.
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
	e := newExporter(address)
	e.forced = d.config.Rates.forced(address)
	e.sampling = d.initialSampling(address, now)
	d.exporters[address] = e
	return e
}

// emit hands over d.record. weight is how many records it stands for, which is 1
// unless the exporter has dropped some.
func (d *Decoder) emit(said rating, weight float64) {
	r := &d.record
	d.setRate(said)
	if !r.plausible(weight) {
		d.counts.Malformed++
		return
	}
	d.noteRate(said)
	exported := r.Scale(r.Exported)
	d.addVariance(said, weight)
	r.Rate *= weight
	d.followSpan(r)
	d.load.bytes += r.Rate * float64(r.Forward.Bytes+r.Reverse.Bytes)
	d.load.packets += r.Rate * float64(r.Forward.Packets+r.Reverse.Packets)
	if r.Unrated || r.Unsized {
		d.leaveOut(r, said)
	}
	d.describe()
	d.countOnce(r)
	d.counts.addRecord(r, exported)
	if d.config.OnRecord != nil {
		d.config.OnRecord(r)
	}
}

// Stats returns the counts so far.
func (d *Decoder) Stats() Stats { return d.stats }

// Exporters describes each exporter, in the order of their addresses.
func (d *Decoder) Exporters() []Exporter {
	exporters := make([]Exporter, 0, len(d.exporters))
	for _, address := range d.addresses() {
		exporters = append(exporters, d.exporters[address].describe())
	}
	return exporters
}

func (d *Decoder) addresses() []netip.Addr {
	return slices.SortedFunc(maps.Keys(d.exporters), netip.Addr.Compare)
}

// Hindsight returns a decoder for reading the same datagrams again, which knows
// from the start the first rates that each exporter went on to state, what its outgoing counters
// mean, how often it updates a flow, and its interfaces' names.
// It returns nil if no record came before those were known.
func (d *Decoder) Hindsight(config Config) *Decoder {
	again, useful := NewDecoder(config), d.routes.belated
	again.routes.names = d.routes.names
	for address, e := range d.exporters {
		known := again.admit(address, e.heard)
		known.heard = e.heard
		known.sampling.foresee(&e.sampling)
		known.outVotes = e.outVotes.hindsight()
		known.updates = e.updates.hindsight()
		useful = useful || e.outVotes.misled() || known.updates != updates{}
		useful = useful || e.sampling.belated || e.sampling.byInterface && e.counts.Unrated > 0
	}
	if !useful {
		return nil
	}
	return again
}
