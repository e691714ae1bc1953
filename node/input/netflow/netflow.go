package netflow

import "github.com/treeline-net/treeline/node/site/flow"

const (
	netflow5Rate   = 0x3fff // the bits above it give the mode
	netflow9Header = 20
	ipfixHeader    = 16
	setHeader      = 4

	netflow9Templates, netflow9Options = 0, 1
	ipfixTemplates, ipfixOptions       = 2, 3
)

// readFixed reads NetFlow v1, v5 or v7, whose records begin alike.
func (d *Decoder) readFixed(datagram []byte) bool {
	count, rate := int(be.Uint16(datagram[2:])), 0.0
	if d.stream.format == netflow5 {
		rate = float64(be.Uint16(datagram[22:]) & netflow5Rate)
	}
	d.position.records = uint32(count)
	d.trackSequence()
	header, size := d.stream.format.fixedSizes()
	for i := range count {
		b := datagram[header+i*size:][:size]
		counts := flow.Counts{Packets: uint64(be.Uint32(b[16:])), Bytes: uint64(be.Uint32(b[20:]))}
		d.record = Record{Exported: counts, Forward: counts}
		d.record.setEnds(ipv4(b), ipv4(b[4:]), be.Uint16(b[32:]), be.Uint16(b[34:]), b[38])
		d.record.setFixed(b, d.stream.format)
		d.record.setTimes(uptime, uint64(be.Uint32(b[24:])), uint64(be.Uint32(b[28:])), &d.header)
		d.emit(ratingOf(rate), 1)
	}
	return true
}

// readMessage reads NetFlow v9 (RFC 3954) or IPFIX (RFC 7011), which differ in little
// but their headers.
func (d *Decoder) readMessage(datagram []byte) bool {
	var valid bool
	if d.stream.format == netflow9 {
		d.noteStart(1)
		valid = d.readSets(datagram[netflow9Header:], netflow9Templates, netflow9Options)
	} else {
		d.noteStart(uint32(len(datagram) / leastFlow)) // its number may include its own records
		valid = d.readSets(datagram[ipfixHeader:be.Uint16(datagram[2:])], ipfixTemplates, ipfixOptions)
	}
	if !valid {
		d.position.undecoded += uint32(len(datagram) / leastRecord)
	}
	d.trackSequence()
	return valid
}

func (d *Decoder) readSets(data []byte, templates, options uint16) (valid bool) {
	valid = true
	for !allZero(data) {
		id, set, rest, ok := cutSet(data)
		data = rest
		switch {
		case !ok:
			return false
		case id == templates || id == options:
			ok = d.learn(set, id == options)
		case id >= firstTemplate:
			ok = d.dataSet(id, set)
		}
		valid = valid && ok
	}
	return valid
}

func cutSet(data []byte) (id uint16, set, rest []byte, ok bool) {
	if len(data) < setHeader {
		return 0, nil, nil, false
	}
	length := int(be.Uint16(data[2:]))
	if length < setHeader || length > len(data) {
		return 0, nil, nil, false
	}
	return be.Uint16(data), data[setHeader:length], data[length:], true
}

func (d *Decoder) dataSet(id uint16, set []byte) (valid bool) {
	t := d.template(id)
	if t == nil {
		d.position.undecoded += uint32(max(1, len(set)/leastRecord))
		d.hold(id, set)
		return true
	}
	return d.readRecords(id, t, set)
}

func (d *Decoder) readRecords(id uint16, t *template, set []byte) (valid bool) {
	var v values
	for !t.isPadding(set) {
		set, valid = t.read(set, &v)
		if !valid {
			return false
		}
		d.position.records++
		if t.options {
			d.takeOption(t, &v)
			d.takeName(t, &v)
			continue
		}
		d.readRecord(id, t, &v)
		d.emit(d.ratingFor(id, t, &v), 1)
	}
	return true
}

// readRecord sets d.record to the traffic that a data record adds to those before it.
func (d *Decoder) readRecord(id uint16, t *template, v *values) {
	r, n := &d.record, &v.number
	*r = Record{Unsized: t.counters.unsized, aggregated: t.ranks[src4] == prefixRank || t.ranks[src6] == prefixRank}
	r.setEnds(v.address(src4, src6), v.address(dst4, dst6), uint16(n[srcPort]), uint16(n[dstPort]), uint8(n[protocol]))
	r.setPath(t, v)
	r.setFields(t, v)
	if t.has(start) && t.has(end) && t.ranks[start] == t.ranks[end] {
		r.setTimes(&clocks[t.ranks[start]], n[start], n[end], &d.header)
	} else {
		r.Duration = clocks[t.ranks[duration]].between(0, n[duration])
	}
	d.readCounters(id, t, v)
	r.running = t.counters.events || t.counters.totals != [4]bool{}
	switch {
	case t.counters.events:
		d.followConnection(t, v)
	case r.running:
		d.subtractEarlier(t, v)
	case n[event] == update || n[event] == teardown:
		d.followDeltas(v)
	}
	d.readWhen(t, v)
	if t.ofPackets {
		r.setReport(t, v)
	}
	if r.Unsized && n[event] != 0 {
		d.counts.Events++
	} else if !t.counters.named {
		d.nameUnread(t)
	}
}
