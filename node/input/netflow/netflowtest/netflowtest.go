// Package netflowtest makes NetFlow, IPFIX and sFlow datagrams for tests. It shares no
// code with the decoder, so that one cannot hide the other's mistake, and it does no I/O.
package netflowtest

import (
	"encoding/binary"
	"net/netip"
	"slices"
)

// Uint is a number in the given number of bytes.
func Uint(size int, n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n)[8-size:] }

// Words is numbers of 4 bytes each.
func Words(numbers ...int) (data []byte) {
	for _, n := range numbers {
		data = binary.BigEndian.AppendUint32(data, uint32(n))
	}
	return data
}

func short(n int) []byte { return Uint(2, uint64(n)) }

// A Field is an information element with its value.
type Field struct {
	ID, Enterprise int
	Value          []byte
	Variable       bool // its length is given in each record
}

// Number is a field of 4 bytes.
func Number(id, value int) Field { return Field{ID: id, Value: Words(value)} }

// Address is a field of 4 or 16 bytes.
func Address(id int, text string) Field {
	return Field{ID: id, Value: netip.MustParseAddr(text).AsSlice()}
}

// Flow is the fields of a TCP download from 198.51.100.1 to 192.0.2.7, and more.
func Flow(bytes, packets int, more ...Field) []Field {
	return append([]Field{
		Address(8, "198.51.100.1"), Address(12, "192.0.2.7"),
		Number(7, 443), Number(11, 50000), Number(4, 6),
		Number(1, bytes), Number(2, packets),
	}, more...)
}

// A Stream is one exporting process, of version 9 or 10.
type Stream struct{ Version, Domain, Sequence int }

// Message is a datagram of the sets.
func (s Stream) Message(sets ...[]byte) []byte {
	body := slices.Concat(sets...)
	if s.Version == 9 {
		return slices.Concat(short(9), short(len(sets)), Words(0, 0, s.Sequence, s.Domain), body)
	}
	return slices.Concat(short(10), short(16+len(body)), Words(0, s.Sequence, s.Domain), body)
}

// Template is a set with the template of such a record.
func (s Stream) Template(id int, record []Field) []byte {
	return Set(2*(s.Version-9), short(id), short(len(record)), specifiers(record))
}

// Options is a set with the template of an option record, whose first field is
// its scope, and a set with that record.
func (s Stream) Options(id int, record ...Field) (template, data []byte) {
	if s.Version == 9 {
		return Set(1, short(id), short(4), short(4*len(record)-4), specifiers(record)), Data(id, record)
	}
	return Set(3, short(id), short(len(record)), short(1), specifiers(record)), Data(id, record)
}

// Whole is a datagram with one record and its template.
func (s Stream) Whole(id int, record []Field) []byte {
	return s.Message(s.Template(id, record), Data(id, record))
}

func specifiers(record []Field) (data []byte) {
	for _, f := range record {
		size := len(f.Value)
		if f.Variable {
			size = 0xffff
		}
		if f.Enterprise == 0 {
			data = slices.Concat(data, short(f.ID), short(size))
		} else {
			data = slices.Concat(data, short(f.ID|0x8000), short(size), Words(f.Enterprise))
		}
	}
	return data
}

// Data is a set of records.
func Data(template int, records ...[]Field) []byte {
	var data []byte
	for _, f := range slices.Concat(records...) {
		if f.Variable && len(f.Value) < 255 {
			data = append(data, byte(len(f.Value)))
		} else if f.Variable {
			data = append(append(data, 255), short(len(f.Value))...)
		}
		data = append(data, f.Value...)
	}
	return Set(template, data)
}

// Set is a set of any content, padded.
func Set(id int, parts ...[]byte) []byte {
	body := padded(slices.Concat(parts...))
	return slices.Concat(short(id), short(4+len(body)), body)
}

func padded(data []byte) []byte { return slices.Concat(data, make([]byte, -len(data)&3)) }

// NetFlow5 is a datagram of count records like Flow(1000, 2), each lasting 3 s.
func NetFlow5(sequence, sampling, count int) []byte {
	addresses := []byte{198, 51, 100, 1, 192, 0, 2, 7}
	countersAndTimes := Words(0, 0, 2, 1000, -1000, 2000)
	record := slices.Concat(addresses, countersAndTimes, short(443), short(50000), Words(6<<8, 0, 0))
	return slices.Concat(short(5), short(count), Words(0, 0, 0, sequence, sampling), slices.Repeat(record, count))
}

// Tagged is an sFlow sample or record.
func Tagged(kind int, parts ...[]byte) []byte {
	return slices.Concat(Words(kind), Opaque(slices.Concat(parts...)))
}

// Opaque is bytes after their length, padded.
func Opaque(data []byte) []byte { return slices.Concat(Words(len(data)), padded(data)) }

// Sample is an sFlow flow sample.
func Sample(rate int, records ...[]byte) []byte {
	return Tagged(1, Words(0, 0, rate, 0, 0, 1, 2, len(records)), slices.Concat(records...))
}

// SFlow is a datagram of the samples.
func SFlow(sequence int, samples ...[]byte) []byte {
	return slices.Concat(Words(5, 1, 0x7f000001, 0, sequence, 0, len(samples)), slices.Concat(samples...))
}

// A Source is the counters of one sFlow data source, as its next sample gives them.
type Source struct {
	ID, Sequence, Rate, Pool, Drops int
	Expanded                        bool
}

// Sample is a flow sample with these counters.
func (s Source) Sample(records ...[]byte) []byte {
	counters, body := Words(s.Rate, s.Pool, s.Drops), slices.Concat(Words(len(records)), slices.Concat(records...))
	if s.Expanded {
		return Tagged(3, Words(s.Sequence, 0, s.ID), counters, Words(0, 1, 0, 2), body)
	}
	return Tagged(1, Words(s.Sequence, s.ID), counters, Words(1, 2), body)
}

// SampledIP is an sFlow record of a UDP packet of this many bytes.
func SampledIP(bytes int) []byte {
	return Tagged(3, Words(bytes, 17, 0xc0000201, 0xc6336401, 50000, 53, 0, 0))
}
