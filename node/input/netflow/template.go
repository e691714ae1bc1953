package netflow

import (
	"math"

	"github.com/treeline-net/treeline/node/metric/flowkey"
)

const (
	// MaxTemplates is the most that one exporter keeps. Past it, or past the limit
	// for all together, a new one replaces an idle one of its exporter.
	MaxTemplates    = 1 << 12
	maxAllTemplates = 1 << 16
	maxFields       = 512 // in one template

	firstTemplate  = 256
	variableLength = math.MaxUint16
	enterpriseBit  = 0x8000
)

type templateKey struct {
	stream
	id uint16
}

// A template is a plan for reading records.
type template struct {
	steps            []step
	least            int // bytes in a record
	options          bool
	present          [fields]bool
	rated, ofPackets bool            // it has a field that isRate, and one that isOfPacket
	columns          flowkey.Columns // that its fields give
	ranks            [fields]uint8
	used             int64

	counters counters
	unread   []elementID // vendors' elements that could be counters, until they have been named
	foreign  bool        // some vendor's element that is not read could be an address
}

type step struct {
	size uint16
	element
}

func (t *template) has(f field) bool { return t.present[f] }

func (t *template) add(e element, size uint16) {
	t.least++
	if size != variableLength {
		t.least += int(size) - 1
	}
	if e.field == skipped || !e.field.fits(size) {
		e = element{}
	} else if !t.has(e.field) || e.rank < t.ranks[e.field] {
		t.present[e.field] = true
		t.rated, t.ofPackets = t.rated || e.field.isRate(), t.ofPackets || e.field.isOfPacket()
		t.columns |= columnsOf[e.field]
		t.ranks[e.field] = e.rank
	}
	// Fields of no size would cost time that the datagram does not pay for in bytes.
	if size > 0 {
		t.steps = append(t.steps, step{size, e})
	}
}

// isPadding reports whether the rest of a set holds no record. Exporters pad to
// four bytes even where a record could be shorter.
func (t *template) isPadding(rest []byte) bool {
	return len(rest) < t.least || len(rest) < 4 && allZero(rest)
}

// read sets v to the first record of data, and returns what follows it.
func (t *template) read(data []byte, v *values) (rest []byte, ok bool) {
	*v = values{}
	for _, s := range t.steps {
		size := int(s.size)
		if size == variableLength {
			switch {
			case len(data) >= 1 && data[0] < math.MaxUint8:
				size, data = int(data[0]), data[1:]
			case len(data) >= 3:
				size, data = int(be.Uint16(data[1:])), data[3:]
			}
		}
		if size > len(data) {
			return nil, false
		}
		if s.field != skipped && s.rank == t.ranks[s.field] {
			v.set(s.field, data[:size])
		}
		data = data[size:]
	}
	return data, true
}

// learn reads a set of templates.
func (d *Decoder) learn(set []byte, options bool) bool {
	for len(set) >= 4 && !allZero(set) {
		id, count, scopes := be.Uint16(set), int(be.Uint16(set[2:])), 0
		set = set[4:]
		// Datagrams can pass each other, so over UDP a withdrawal is ignored (RFC 7011, 8.4).
		if count == 0 && (d.stream.format == ipfix || !options) {
			continue
		}
		if options {
			if len(set) < 2 {
				return false
			}
			if d.stream.format == netflow9 { // which gives the two parts' lengths in bytes
				scopes, count = count/4, count/4+int(be.Uint16(set))/4
			}
			set = set[2:]
		}
		t := &template{options: options, used: d.now}
		var ok bool
		set, ok = d.readFields(t, set, count, scopes)
		if !ok || id < firstTemplate {
			// The old layout would now misread the records.
			d.forget(templateKey{d.stream, id})
			d.forget(templateKey{d.stream.anyPort(), id})
			return false
		}
		d.keep(templateKey{d.stream, id}, t)
		d.keep(templateKey{d.stream.anyPort(), id}, t)
		d.release(id)
		delete(d.from.missing, TemplateID{d.stream.domain, id})
		if options && t.rated {
			d.from.sampling.expect(d.now)
		}
	}
	return true
}

func (d *Decoder) readFields(t *template, set []byte, count, scopes int) (rest []byte, ok bool) {
	if count > maxFields {
		return nil, false
	}
	for i := range count {
		if len(set) < 4 {
			return nil, false
		}
		id, size := elementID{number: be.Uint16(set)}, be.Uint16(set[2:])
		set = set[4:]
		if d.stream.format == ipfix && id.number&enterpriseBit != 0 {
			if len(set) < 4 {
				return nil, false
			}
			id = elementID{be.Uint32(set), id.number &^ enterpriseBit}
			set = set[4:]
		}
		e, known := id.lookUp()
		if i < scopes {
			e = netflow9Scopes[id.number]
		}
		if !known && id.mayCountBytes(size) {
			t.unread = append(t.unread, id)
		}
		t.foreign = t.foreign || !known && id.mayBeAddress(size)
		t.add(e, size)
	}
	t.chooseCounters()
	return set, t.least > 0
}

// anyPort is where a v9 template is also kept: RFC 3954 ties it to the address
// and source ID alone. In IPFIX it belongs to its port.
func (s stream) anyPort() stream {
	if s.format == netflow9 {
		s.port = 0
	}
	return s
}

// template returns nil, and notes that, if there is no such template.
func (d *Decoder) template(id uint16) *template {
	for _, s := range [...]stream{d.stream, d.stream.anyPort()} {
		if t := d.from.templates[templateKey{s, id}]; t != nil {
			t.used = d.now
			return t
		}
	}
	d.counts.UndecodedSets++
	if len(d.from.missing) < maxListed {
		d.from.missing[TemplateID{d.stream.domain, id}] = true
	}
	return nil
}

func (d *Decoder) keep(key templateKey, t *template) {
	d.forget(key)
	if len(d.from.templates) == MaxTemplates || d.templates == maxAllTemplates {
		d.counts.Evicted++
		if len(d.from.templates) == 0 {
			return
		}
		d.forget(d.from.idleTemplate())
	}
	d.from.templates[key] = t
	d.templates++
}

func (d *Decoder) forget(key templateKey) {
	if d.from.templates[key] != nil {
		delete(d.from.templates, key)
		d.templates--
	}
}

// idleTemplate is the longest unused of a few, so that eviction takes constant time.
func (e *exporter) idleTemplate() (idle templateKey) {
	const few = 16
	seen := 0
	for key, t := range e.templates {
		if seen == 0 || t.used < e.templates[idle].used {
			idle = key
		}
		seen++
		if seen == few {
			break
		}
	}
	return idle
}
