package netflow

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
)

// A Memory is what a Decoder has learnt of each exporter's sampling, in the form
// that a node stores.
type Memory map[netip.Addr]ExporterMemory

// An ExporterMemory is one entry of a Memory. With no statements, it is known to make none.
type ExporterMemory struct {
	Heard      int64       `json:"heard"`
	Announced  bool        `json:"announced"` // it has a template for rates
	Statements []Statement `json:"statements"`
}

// A Statement is a rate that an exporter gave in an option record.
type Statement struct {
	Of     string `json:"of"` // one of kindNames
	ID     uint64 `json:"id"`
	IPFIX  bool   `json:"ipfix"`
	Domain uint32 `json:"domain"`
	Port   uint16 `json:"port"`
	// Rate is 0 for none.
	Rate    float64 `json:"rate"`
	Absurd  bool    `json:"absurd,omitempty"`
	OfFlows bool    `json:"of_flows,omitempty"`
	First   int64   `json:"first"`
	Last    int64   `json:"last"`
	Pace    int64   `json:"pace"`
	Lapsed  int64   `json:"lapsed,omitempty"`
}

var kindNames = []string{ofDomain: "domain", ofSampler: "sampler", ofInterface: "interface", ofTemplate: "template"}

// Learnt reports whether a rate has changed since the last call of Memory.
func (d *Decoder) Learnt() bool { return d.learnt }

// Memory returns what is worth keeping over a restart. It shares nothing with d.
func (d *Decoder) Memory() Memory {
	d.learnt = false
	memory := Memory{}
	// Exporters that have not been heard since the restart give way to those that have.
	for address, remembered := range d.recalled {
		if len(memory)+len(d.exporters) < MaxExporters {
			memory[address] = remembered
		}
	}
	for address, e := range d.exporters {
		e = cmp.Or(d.exporters[e.primary], e) // after a restart, a relay may be heard first
		if s := &e.sampling; len(s.scopes) > 0 || e.heard >= max(s.waitUntil, s.promised) {
			memory[address] = s.remembered(e.heard)
		}
	}
	return memory
}

func (s *sampling) remembered(heard int64) ExporterMemory {
	r := ExporterMemory{Heard: heard, Announced: s.announced}
	for _, said := range s.sorted(func(said *statement) int64 { return int64(said.turn) }) {
		from := said.stream
		r.Statements = append(r.Statements, Statement{
			Of: kindNames[said.kind], ID: said.id, IPFIX: from.format == ipfix, Domain: from.domain, Port: from.port,
			Rate: said.rate, Absurd: said.basis == absurd, OfFlows: said.ofFlows,
			First: said.first, Last: said.last, Pace: said.pace, Lapsed: said.lapsed,
		})
	}
	return r
}

// Recall gives a new decoder the memory of an earlier one.
func (d *Decoder) Recall(memory Memory) { d.recalled = maps.Clone(memory) }

// initialSampling sets up the sampling of an exporter that is heard for the first time.
func (d *Decoder) initialSampling(address netip.Addr, now int64) (s sampling) {
	before, known := d.recalled[address]
	delete(d.recalled, address)
	if d.config.Live && !known {
		s.waitUntil = now + rateWait
	}
	s.announced = before.Announced
	learntFrom := heard
	if now-before.Heard > rateWait {
		learntFrom = recalled
	}
	for _, stored := range before.Statements {
		kind := slices.Index(kindNames, stored.Of)
		if kind < 0 {
			continue
		}
		from := stream{domain: stored.Domain, port: stored.Port, format: netflow9}
		if stored.IPFIX {
			from.format = ipfix
		}
		said := ratingOf(stored.Rate)
		said.ofFlows = stored.OfFlows
		if stored.Absurd {
			said.basis = absurd
		}
		s.turns++
		s.add(&statement{
			scope: scope{subject{subjectKind(kind), stored.ID}, from}, rating: said, turn: s.turns, origin: learntFrom,
			first: stored.First, last: stored.Last, pace: stored.Pace, lapsed: stored.Lapsed,
		})
	}
	return s
}

// foresee takes over the first rate that an earlier reading of the capture found for each scope.
func (s *sampling) foresee(read *sampling) {
	s.complete = true
	for i, said := range read.sorted(func(said *statement) int64 { return said.met }) {
		s.add(&statement{
			scope: said.scope, rating: said.opening, first: said.met, last: said.met, turn: -i, origin: foreseen,
		})
	}
}

func (s *sampling) sorted(by func(*statement) int64) []*statement {
	return slices.SortedFunc(maps.Values(s.scopes), func(a, b *statement) int {
		return cmp.Or(cmp.Compare(by(a), by(b)), cmp.Compare(a.turn, b.turn))
	})
}
