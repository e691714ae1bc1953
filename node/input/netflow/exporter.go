package netflow

import (
	"cmp"
	"hash/maphash"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

// maxListed is the most missing templates, and distinct rates, that describe an exporter.
const maxListed = 64

// Counts is what came from one exporter, or from all.
type Counts struct {
	Datagrams        uint64
	Records          uint64      // flows and packet samples, without option records
	Exported, Scaled flow.Counts // their forward counters, before and after the rates
	Longest          time.Duration

	Sampled       uint64 // records with a rate above 1
	Unstated      uint64 // records for which the exporter had stated no rate
	Unrated       uint64 // those of them that are sampled, with no default to stand in
	Unsized       uint64 // records with no byte counter, which are never Unrated
	Events        uint64 // those of them that are a firewall's events, which need none
	Repeated      uint64 // records whose traffic was, in whole or part, told of from elsewhere too
	UndecodedSets uint64 // sets of records whose template had not come
	RecoveredSets uint64 // those of them that had only overtaken it, and were read
	Malformed     uint64 // damaged datagrams, and records with impossible counters
	Missed        uint64 // sequence numbers that did not come in time: records in v5 and IPFIX, else datagrams
	Overdue       uint64 // those of them that came after all
	Evicted       uint64 // templates that met a full table

	Copies Copies // which add to nothing above but Datagrams
}

// Lost is the sequence numbers that have not come.
func (c Counts) Lost() uint64 { return c.Missed - c.Overdue }

// UnreadSets is the sets that have been left out for want of their template.
func (c Counts) UnreadSets() uint64 { return c.UndecodedSets - c.RecoveredSets }

func (c *Counts) addRecord(r *Record, scaled flow.Counts) {
	c.Records++
	c.Exported = plus(c.Exported, r.Exported)
	c.Scaled = plus(c.Scaled, scaled)
	c.Longest = max(c.Longest, r.Duration)
	if r.Rate > 1 {
		c.Sampled++
	}
	if r.Unrated {
		c.Unrated++
	}
	if r.repeated != [2]flow.Counts{} {
		c.Repeated++
	}
	if r.Unsized {
		c.Unsized++
	}
}

func (c *Counts) add(more *Counts) {
	c.Datagrams += more.Datagrams
	c.Records += more.Records
	c.Exported = plus(c.Exported, more.Exported)
	c.Scaled = plus(c.Scaled, more.Scaled)
	c.Longest = max(c.Longest, more.Longest)
	c.Sampled += more.Sampled
	c.Unstated += more.Unstated
	c.Unrated += more.Unrated
	c.Unsized += more.Unsized
	c.Events += more.Events
	c.Repeated += more.Repeated
	c.UndecodedSets += more.UndecodedSets
	c.RecoveredSets += more.RecoveredSets
	c.Malformed += more.Malformed
	c.Missed += more.Missed
	c.Overdue += more.Overdue
	c.Copies.add(&more.Copies)
	c.Evicted += more.Evicted
}

func plus(a, b flow.Counts) flow.Counts {
	return flow.Counts{Bytes: a.Bytes + b.Bytes, Packets: a.Packets + b.Packets}
}

// minus stops at zero.
func minus(a, b flow.Counts) flow.Counts {
	return flow.Counts{Bytes: a.Bytes - min(a.Bytes, b.Bytes), Packets: a.Packets - min(a.Packets, b.Packets)}
}

// covers reports whether a has at least the bytes and the packets of b.
func covers(a, b flow.Counts) bool { return a.Bytes >= b.Bytes && a.Packets >= b.Packets }

// An Exporter describes one sender of datagrams.
type Exporter struct {
	Address netip.Addr
	Formats []string // such as "IPFIX"
	Counts
	Rates   []float64    // those that it stated for its records, or was given by force, rising
	Missing []TemplateID // those that its sets have used, and that have still not come
}

// A TemplateID names a template among those of one exporter.
type TemplateID struct {
	Domain uint32 // the observation domain, or v9's source ID
	ID     uint16
}

// A stream is one exporting process. A router may run several, each with its
// own templates and sequence numbers.
type stream struct {
	domain uint32
	port   uint16
	format format
}

func (s stream) isSibling(other stream) bool {
	return s.port != other.port && s.domain == other.domain && s.format == other.format
}

type exporter struct {
	address   netip.Addr
	boot      boot
	updates   updates
	salt      uint64 // keeps its keys apart from others' in a shared table
	formats   format
	noted     [quirks]bool
	since     int64 // when its first datagram came
	heard     int64
	counts    Counts
	rates     []float64
	forced    uint32  // its rate by the operator's word, or 0
	assumed   float64 // the rate of records that have counted with none stated, or 0
	sampling  sampling
	peaks     peaks
	primary   netip.Addr // if it is a relay, the exporter whose datagrams it passes on
	warnings  warning
	outVotes  outVotes
	sides     sides
	filled    flowkey.Columns // those in which it has sent more than 0
	templates map[templateKey]*template
	missing   map[TemplateID]bool
	sequences map[stream]*sequence
	latest    stream // that of its last datagram
}

func newExporter(address netip.Addr) *exporter {
	return &exporter{
		address: address, salt: maphash.Comparable(seed, address),
		templates: map[templateKey]*template{}, missing: map[TemplateID]bool{}, sequences: map[stream]*sequence{},
	}
}

func (e *exporter) listRate(rate float64) {
	if at, found := slices.BinarySearch(e.rates, rate); !found && len(e.rates) < maxListed {
		e.rates = slices.Insert(e.rates, at, rate)
	}
}

func (e *exporter) describe() Exporter {
	return Exporter{
		Address: e.address, Formats: e.formats.names(), Counts: e.counts, Rates: slices.Clone(e.rates),
		Missing: slices.SortedFunc(maps.Keys(e.missing), func(a, b TemplateID) int {
			return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.ID, b.ID))
		}),
	}
}
