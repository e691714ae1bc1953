package capture

const (
	pcapMicroseconds = 0xa1b2c3d4
	pcapNanoseconds  = 0xa1b23c4d
	pcapFileHeader   = 24
	pcapRecordHeader = 16
)

// pcap is the classic format: one link type, then records.
type pcap struct {
	in    *buffer
	order byteOrder
	unit  int64 // nanoseconds in one step of a timestamp's fraction
	link  LinkType
}

// openPcap reads the file header, of which four bytes are already in the buffer.
func openPcap(in *buffer) (format, error) {
	p := &pcap{in: in, order: byteOrder{big: in.unread[0] == pcapMicroseconds>>24}}
	switch p.order.uint32(in.unread) {
	case pcapMicroseconds:
		p.unit = 1000
	case pcapNanoseconds:
		p.unit = 1
	default:
		return nil, errNoCapture
	}
	if err := in.need(pcapFileHeader); err != nil {
		return nil, err
	}
	// The upper half of the field describes the frame check sequence.
	p.link = linkType(uint16(p.order.uint32(in.take(pcapFileHeader)[20:])))
	if !p.link.known() {
		return nil, unknownLink(p.link)
	}
	return p, nil
}

func (p *pcap) next(f *Frame) error {
	if err := p.in.need(pcapRecordHeader); err != nil {
		return err
	}
	captured := p.order.uint32(p.in.unread[8:])
	if captured > maxFrame {
		return damaged("a frame claims %d bytes, over the limit of %d", captured, maxFrame)
	}
	size := pcapRecordHeader + int(captured)
	if err := p.in.need(size); err != nil {
		return err
	}
	record := p.in.take(size)
	f.Time = int64(p.order.uint32(record))*1e9 + int64(p.order.uint32(record[4:]))*p.unit
	f.Link = p.link
	f.Data = record[pcapRecordHeader:]
	f.Length = max(int(p.order.uint32(record[12:])), len(f.Data))
	return nil
}
