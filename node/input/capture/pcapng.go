package capture

import (
	"math/bits"
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	blockSection        = 0x0a0d0d0a
	blockInterface      = 1
	blockObsoletePacket = 2
	blockSimplePacket   = 3
	blockStatistics     = 5
	blockPacket         = 6
	blockOverhead       = 12 // the type, and the length before and after the body
	byteOrderMagic      = 0x1a2b3c4d

	optionHeader     = 4
	optionResolution = 9
	optionOffset     = 14
)

const (
	maxInterfaces = 1 << 16 // in one section
	lastSecond    = 1 << 33 // in the year 2242; leaves room to add to a time in nanoseconds
)

// pcapng is a series of sections, each with its own byte order and interfaces.
type pcapng struct {
	in        *buffer
	order     byteOrder
	devices   []device // of the current section
	decodable bool     // some interface so far had a known link type
	time      int64    // of the last frame, for those that carry none

	earlierDrops Drops // of the sections before this one
	undated      uint64
}

// A device is what pcapng calls an interface.
type device struct {
	link      packet.LinkType
	snap      uint32 // 0 is no limit
	perSecond uint64 // steps of a timestamp
	offset    int64  // seconds to add to it

	framesSay, statisticsSay Drops
}

func openPcapng(in *buffer) (format, error) {
	p := &pcapng{in: in}
	_, _, err := p.block()
	return p, err
}

func (p *pcapng) next(f *packet.Frame) error {
	for {
		kind, body, err := p.block()
		if err != nil {
			return err
		}
		switch kind {
		case blockPacket, blockObsoletePacket:
			return p.packet(kind, body, f)
		case blockSimplePacket:
			return p.simplePacket(body, f)
		case blockSection:
			p.earlierDrops, p.devices = p.drops(), p.devices[:0]
		case blockStatistics:
			p.addStatistics(body)
		case blockInterface:
			if err := p.addDevice(body); err != nil {
				return err
			}
		}
	}
}

func (p *pcapng) block() (kind uint32, body []byte, err error) {
	if err := p.in.need(blockOverhead); err != nil {
		return 0, nil, err
	}
	head := p.in.unread
	kind = p.order.uint32(head)
	if kind == blockSection {
		p.order.big = head[8] == byteOrderMagic>>24
		if p.order.uint32(head[8:]) != byteOrderMagic {
			return 0, nil, damaged("a section names no byte order")
		}
	}
	size := p.order.uint32(head[4:])
	if size < blockOverhead || size > maxBlock {
		return 0, nil, damaged("a block claims %d bytes, outside the limits of %d to %d", size, blockOverhead, maxBlock)
	}
	if err := p.in.need(int(size)); err != nil {
		return 0, nil, err
	}
	block := p.in.take(int(size))
	if p.order.uint32(block[size-4:]) != size {
		return 0, nil, damaged("the two lengths of a block differ")
	}
	return kind, block[8 : size-4], nil
}

func (p *pcapng) addDevice(body []byte) error {
	if len(body) < 8 {
		return damaged("an interface's block is too short")
	}
	if len(p.devices) == maxInterfaces {
		return damaged("a section has over %d interfaces", maxInterfaces)
	}
	d := device{link: linkType(p.order.uint16(body)), snap: p.order.uint32(body[4:]), perSecond: 1e6}
	for options := body[8:]; len(options) >= optionHeader; {
		code, value, rest, ok := p.option(options)
		switch size := len(value); {
		case !ok:
			return damaged("an interface's option runs past its block")
		case code == optionResolution && size == 1:
			d.perSecond = stepsPerSecond(value[0])
			if d.perSecond == 0 {
				return damaged("an interface's timestamps are too fine for 64 bits")
			}
		case code == optionOffset && size == 8:
			d.offset = int64(p.order.uint64(value))
		}
		options = rest
	}
	p.devices = append(p.devices, d)
	p.decodable = p.decodable || d.link.Known()
	return nil
}

// option splits off the first of some options, and reports whether it is whole.
func (p *pcapng) option(options []byte) (code uint16, value, rest []byte, ok bool) {
	code, size := p.order.uint16(options), int(p.order.uint16(options[2:]))
	rest = options[optionHeader:]
	if size > len(rest) {
		return code, nil, nil, false
	}
	return code, rest[:size], afterPadding(rest, size), true
}

func afterPadding(b []byte, size int) []byte { return b[min((size+3)&^3, len(b)):] }

// stepsPerSecond expands a power of 10, or of 2 if the top bit is set. It
// returns 0 if the result does not fit.
func stepsPerSecond(resolution byte) uint64 {
	if resolution&0x80 != 0 {
		return 1 << (resolution & 0x7f)
	}
	if resolution > 19 {
		return 0
	}
	steps := uint64(1)
	for range resolution {
		steps *= 10
	}
	return steps
}

// device refuses an unknown link type only when the file offers no other, so
// that one odd interface does not cost the frames of the rest.
func (p *pcapng) device(id uint32) (*device, error) {
	if uint64(id) >= uint64(len(p.devices)) {
		return nil, damaged("a frame names interface %d, which was never described", id)
	}
	if !p.decodable {
		return nil, unknownLink(p.devices[id].link)
	}
	return &p.devices[id], nil
}

func (p *pcapng) packet(kind uint32, body []byte, f *packet.Frame) error {
	const header = 20
	if len(body) < header || p.order.uint32(body[12:]) > uint32(len(body)-header) {
		return damaged("a frame runs past its block")
	}
	id := p.order.uint32(body)
	if kind == blockObsoletePacket {
		id = uint32(p.order.uint16(body))
	}
	d, err := p.device(id)
	if err != nil {
		return err
	}
	p.date(d, uint64(p.order.uint32(body[4:]))<<32|uint64(p.order.uint32(body[8:])))
	data := body[header:][:p.order.uint32(body[12:])]
	if options := afterPadding(body[header:], len(data)); len(options) > 0 {
		d.framesSay = d.framesSay.plus(p.stated(options, optionDropCount))
	}
	*f = packet.Frame{Time: p.time, Link: d.link, Data: data, Length: max(int(p.order.uint32(body[16:])), len(data))}
	return nil
}

func (p *pcapng) date(d *device, stamp uint64) {
	whole := stamp / d.perSecond
	second := int64(whole) + d.offset
	if whole > lastSecond || second < 0 || second > lastSecond {
		p.undated++
		return
	}
	hi, lo := bits.Mul64(stamp%d.perSecond, uint64(time.Second))
	fraction, _ := bits.Div64(hi, lo, d.perSecond)
	p.time = second*int64(time.Second) + int64(fraction)
}

func (p *pcapng) simplePacket(body []byte, f *packet.Frame) error {
	if len(body) < 4 {
		return damaged("a frame runs past its block")
	}
	d, err := p.device(0)
	if err != nil {
		return err
	}
	length, data := p.order.uint32(body), body[4:]
	captured := min(length, uint32(len(data)))
	if d.snap != 0 {
		captured = min(captured, d.snap)
	}
	*f = packet.Frame{Time: p.time, Link: d.link, Data: data[:captured], Length: max(int(length), int(captured))}
	return nil
}
