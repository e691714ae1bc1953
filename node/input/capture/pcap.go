package capture

import "github.com/treeline-net/treeline/node/site/packet"

const (
	pcapMicroseconds = 0xa1b2c3d4
	pcapNanoseconds  = 0xa1b23c4d
	pcapFileHeader   = 24
	pcapRecordHeader = 16

	// maxExcess is how much more of a frame a record may hold than was sent.
	// Some writers leave a link header of their own making out of that length.
	maxExcess = 64
)

// pcap is the classic format: one link type, then records.
type pcap struct {
	in    *buffer
	order byteOrder
	unit  int64 // nanoseconds in one step of a timestamp's fraction
	link  packet.LinkType
}

// openPcap reads the file header, of which four bytes are already in the buffer.
func openPcap(in *buffer) (format, error) {
	p := &pcap{in: in}
	return p, p.fileHeader()
}

// pcapMagic reads the first four bytes of a file. unit is 0 if they are not pcap's.
func pcapMagic(b []byte) (order byteOrder, unit int64) {
	order.big = b[0] == pcapMicroseconds>>24
	switch order.uint32(b) {
	case pcapMicroseconds:
		return order, 1000
	case pcapNanoseconds:
		return order, 1
	}
	return order, 0
}

func (p *pcap) fileHeader() error {
	p.order, p.unit = pcapMagic(p.in.unread)
	if p.unit == 0 {
		return errNoCapture
	}
	if err := p.in.need(pcapFileHeader); err != nil {
		return err
	}
	// The upper half of the field describes the frame check sequence.
	p.link = linkType(uint16(p.order.uint32(p.in.take(pcapFileHeader)[20:])))
	if !p.link.Known() {
		return unknownLink(p.link)
	}
	return nil
}

func (p *pcap) next(f *packet.Frame) error {
	if !p.isAtHand() {
		if err := p.fetch(); err != nil {
			return err
		}
	}
	header := (*[pcapRecordHeader]byte)(p.in.unread)
	captured, sent := p.order.uint32(header[8:]), p.order.uint32(header[12:])
	f.Time = int64(p.order.uint32(header[:]))*1e9 + int64(p.order.uint32(header[4:]))*p.unit
	f.Link = p.link
	f.Data = p.in.take(pcapRecordHeader + int(captured))[pcapRecordHeader:]
	f.Length = int(max(sent, captured))
	return nil
}

// isAtHand reports whether the buffer begins with a whole record of usual lengths, as it nearly always does.
func (p *pcap) isAtHand() bool {
	unread := p.in.unread
	if len(unread) < pcapRecordHeader {
		return false
	}
	captured := uint64(p.order.uint32(unread[8:12]))
	return captured-1 < min(uint64(p.order.uint32(unread[12:16])), uint64(len(unread)-pcapRecordHeader), maxFrame)
}

// fetch brings the next record into the buffer.
func (p *pcap) fetch() error {
	for {
		if err := p.in.need(pcapRecordHeader); err != nil {
			return err
		}
		if !beginsFile(p.in.unread) {
			break
		}
		if err := p.fileHeader(); err != nil {
			return err
		}
	}
	header := p.in.unread[:pcapRecordHeader]
	captured, sent := p.order.uint32(header[8:]), p.order.uint32(header[12:])
	if captured > min(sent, maxFrame) || sent == 0 {
		if err := checkRecord(header, captured, sent); err != nil {
			return err
		}
	}
	return p.in.need(pcapRecordHeader + int(captured))
}

// beginsFile tells a file's header from a record's, where files were joined as
// by cat. In place of the length that was sent, it has a field that is always 0.
func beginsFile(header []byte) bool {
	if [4]byte(header[12:]) != [4]byte{} {
		return false
	}
	_, unit := pcapMagic(header)
	return unit != 0
}

// checkRecord judges odd lengths. Nothing else in the format shows damage, and
// a wrong length that passed would turn the rest of the file into made-up frames.
func checkRecord(header []byte, captured, sent uint32) error {
	switch {
	case captured > maxFrame:
		return damaged("a frame claims %d bytes, over the limit of %d", captured, maxFrame)
	case sent > 0 && captured > sent+maxExcess:
		return damaged("a frame claims %d bytes, of %d that were sent", captured, sent)
	case [pcapRecordHeader]byte(header) == [pcapRecordHeader]byte{}:
		return damaged("zeros stand in place of a frame")
	}
	return nil
}

func (p *pcap) flaws() Flaws { return Flaws{} }
