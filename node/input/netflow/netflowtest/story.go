package netflowtest

import (
	"net/netip"
	"slices"
	"time"
)

// Epoch is when a Story begins. Its exporters have been up for BootedBefore by then.
var Epoch = time.Unix(1_800_000_000, 0)

// BootedBefore is the uptime at Epoch.
const BootedBefore = 1000 * time.Second

// Long is a field of 8 bytes.
func Long(id int, value uint64) Field { return Field{ID: id, Value: Uint(8, value)} }

// Of makes a field a vendor's.
func (f Field) Of(enterprise int) Field {
	f.Enterprise = enterprise
	return f
}

// Ends is the addresses, ports and protocol of a flow, such as "192.0.2.7:50000".
func Ends(protocol int, src, dst string) []Field {
	from, to := netip.MustParseAddrPort(src), netip.MustParseAddrPort(dst)
	srcID, dstID := 8, 12
	if from.Addr().Is6() {
		srcID, dstID = 27, 28
	}
	return []Field{
		{ID: srcID, Value: from.Addr().AsSlice()}, {ID: dstID, Value: to.Addr().AsSlice()},
		Number(7, int(from.Port())), Number(11, int(to.Port())), Number(4, protocol),
	}
}

// An Export is one record of a Story.
type Export struct {
	Exporter, Domain int           // the exporter is the last byte of its address
	At               time.Duration // when it is sent, from Epoch
	Delay            time.Duration // how long it is on its way
	Record           []Field
}

// A Story is what some exporters send, in the order in which they send it.
type Story []Export

// An Arrival is a datagram at a collector.
type Arrival struct {
	From netip.AddrPort
	Time time.Time
	Data []byte
}

// Arrivals gives a story in version 9 or 10, with true headers. With packed,
// records that are sent together share a datagram.
func (story Story) Arrivals(version int, packed bool) (arrivals []Arrival) {
	sequences := map[[2]int]int{}
	for len(story) > 0 {
		first, sets, count := story[0], [][]byte{}, 0
		stream := Stream{Version: version, Domain: first.Domain}
		for _, e := range story {
			together := e.Exporter == first.Exporter && e.Domain == first.Domain && e.At == first.At && e.Delay == first.Delay
			if count > 0 && (!packed || !together || count == 10) {
				break
			}
			record := stream.numbered(e.Record)
			sets = append(sets, stream.Template(256+count, record), Data(256+count, record))
			count++
		}
		story = story[count:]

		key, sent := [2]int{first.Exporter, first.Domain}, Epoch.Add(first.At)
		stream.Sequence = 1000*first.Exporter + sequences[key] // or one would pass for another's relay
		data := stream.Message(sets...)
		if version == 9 {
			copy(data[4:], Words(int((BootedBefore+first.At).Milliseconds()), int(sent.Unix())))
			sequences[key]++
		} else {
			copy(data[4:], Words(int(sent.Unix())))
			sequences[key] += count
		}
		from := netip.AddrPortFrom(netip.AddrFrom4([4]byte{203, 0, 113, byte(first.Exporter)}), 40000)
		arrivals = append(arrivals, Arrival{from, sent.Add(first.Delay), data})
	}
	slices.SortStableFunc(arrivals, func(a, b Arrival) int { return a.Time.Compare(b.Time) })
	return arrivals
}

// numbered gives vendors' fields the numbers that Cisco gives its own in version 9.
func (s Stream) numbered(record []Field) []Field {
	record = slices.Clone(record)
	for i, f := range record {
		if s.Version == 9 && f.Enterprise != 0 {
			record[i].ID, record[i].Enterprise = f.ID|0x8000, 0
		}
	}
	return record
}
