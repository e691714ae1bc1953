// Package rows has kept flows as a table: its columns, batches of rows in memory, how rows are
// added up and made coarser, and their Parquet files. A row is one direction of a flow in some
// seconds, or a remainder that stands for many small ones.
//
// In memory every cell is a uint64, so that one loop serves all columns.
package rows

import (
	"iter"
	"math/bits"
)

// A Column is the place of a cell in a row.
type Column uint8

// An address takes three columns: one for IPv4, and the two halves of IPv6.
const (
	v6High Column = iota + 1
	v6Low
	addressColumns
)

// The columns.
const (
	Start   Column = iota // in Unix seconds
	Seconds               // all of the row's traffic passed within so many
	IPVersion
	Src
	_
	_
	Dst
	_
	_
	Protocol
	SrcPort
	DstPort
	FromServer

	Bytes
	Packets
	Flows
	Sessions
	Ended
	Unanswered
	Sent
	Resent
	RTTSamples
	RTTMin // in microseconds; 0 if there are no samples
	RTTMax
	BytesVariance // as the bits of a float64
	PacketsVariance

	Direction
	VLAN
	DSCP
	TCPFlags
	Exporter
	_
	_
	InIndex
	OutIndex
	InName // as a number from nameNumber
	OutName
	SrcAS
	DstAS
	SrcTunnel
	_
	_
	DstTunnel
	_
	_
	SrcNAT
	_
	_
	DstNAT
	_
	_
	SrcNATPort
	DstNATPort

	Left      // a flow.Left
	Known     // the flowkey.Columns that the input told
	Lost      // those that a remainder has given up; 0 for any other row
	SrcHidden // how many of the address's last bits it has given up
	DstHidden

	Columns // how many there are
)

// A column says how a Column is stored, and what becomes of it when rows are added up.
type column struct {
	name    string
	form    form
	bits    int // the most that a cell has
	combine combine
}

type form uint8

const (
	whole form = iota
	float
	instant
	text
)

type combine uint8

const (
	equal combine = iota // only rows that agree in it are added up
	sum
	floatSum
	least
	greatest
	span
)

// The names are part of the format.
var columns = func() [Columns]column {
	all := [Columns]column{
		Start: {"start", instant, 64, span}, Seconds: {"seconds", whole, 32, span},

		IPVersion: {name: "ip_version", bits: 8}, Protocol: {name: "protocol", bits: 8},
		SrcPort: {name: "src_port", bits: 16}, DstPort: {name: "dst_port", bits: 16},
		FromServer: {name: "from_server", bits: 8}, Direction: {name: "direction", bits: 8},
		VLAN: {name: "vlan", bits: 16}, DSCP: {name: "dscp", bits: 8}, TCPFlags: {name: "tcp_flags", bits: 8},
		InIndex: {name: "in_interface", bits: 32}, OutIndex: {name: "out_interface", bits: 32},
		InName: {"in_interface_name", text, 16, equal}, OutName: {"out_interface_name", text, 16, equal},
		SrcAS: {name: "src_as", bits: 32}, DstAS: {name: "dst_as", bits: 32},
		SrcNATPort: {name: "src_nat_port", bits: 16}, DstNATPort: {name: "dst_nat_port", bits: 16},

		Left: {name: "left_to_other", bits: 8}, Known: {name: "known", bits: 32}, Lost: {name: "merged", bits: 32},
		SrcHidden: {name: "src_merged_bits", bits: 8}, DstHidden: {name: "dst_merged_bits", bits: 8},

		RTTMin: {"rtt_min_us", whole, 32, least}, RTTMax: {"rtt_max_us", whole, 32, greatest},
		BytesVariance:   {"bytes_variance", float, 64, floatSum},
		PacketsVariance: {"packets_variance", float, 64, floatSum},
	}
	for c, name := range map[Column]string{
		Bytes: "bytes", Packets: "packets", Flows: "flows", Sessions: "sessions", Ended: "ended",
		Unanswered: "unanswered", Sent: "sent", Resent: "resent", RTTSamples: "rtt_samples",
	} {
		all[c] = column{name, whole, 64, sum}
	}
	for c, name := range map[Column]string{
		Src: "src", Dst: "dst", Exporter: "exporter",
		SrcTunnel: "src_tunnel", DstTunnel: "dst_tunnel", SrcNAT: "src_nat", DstNAT: "dst_nat",
	} {
		all[c] = column{name: name + "_v4", bits: 32}
		all[c+v6High] = column{name: name + "_v6_high", bits: 64}
		all[c+v6Low] = column{name: name + "_v6_low", bits: 64}
	}
	return all
}()

func (c Column) String() string { return columns[c].name }

// Bits is the most that a cell of the column has.
func (c Column) Bits() int { return columns[c].bits }

// Named finds the column with a name.
func Named(name string) (Column, bool) {
	for c := range Columns {
		if columns[c].name == name {
			return c, true
		}
	}
	return 0, false
}

// A Set is some columns.
type Set uint64

// Every has all the columns.
const Every Set = 1<<Columns - 1

// identity has the columns in which rows must agree to be added up.
var identity = func() (s Set) {
	for c := range Columns {
		if columns[c].combine == equal {
			s |= Of(c)
		}
	}
	return s
}()

// Of is the set of some columns.
func Of(columns ...Column) (s Set) {
	for _, c := range columns {
		s |= 1 << c
	}
	return s
}

func ofAddress(first Column) Set { return Of(first, first+v6High, first+v6Low) }

// All yields the columns in order.
func (s Set) All() iter.Seq[Column] {
	return func(yield func(Column) bool) {
		for rest := s; rest != 0; rest &= rest - 1 {
			if !yield(Column(bits.TrailingZeros64(uint64(rest)))) {
				return
			}
		}
	}
}
