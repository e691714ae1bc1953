package packet

// Content is the captured bytes after the IP headers, less a TCP payload. It is
// a part of the frame.
func (p *Packet) Content() []byte { return p.content }

// Fragment gives the packet's place in its datagram, in bytes, and whether more
// of that follows. A whole datagram has offset 0 and no more.
func (p *Packet) Fragment() (id uint32, offset int, more bool) {
	if p.IPv6 {
		return uint32(p.fragment), int(p.fragment >> 32 & 0xfff8), p.fragment>>32&1 != 0
	}
	return uint32(p.ID), int(p.fragment&0x1fff) * 8, p.fragment&0x2000 != 0
}

// KeepContent appends p's Content to buffer and makes p refer to that copy, so that
// p can outlive the frame. It returns the longer buffer.
func (p *Packet) KeepContent(buffer []byte) []byte {
	start := len(buffer)
	buffer = append(buffer, p.content...)
	p.content = buffer[start:len(buffer):len(buffer)]
	return buffer
}

// Detached is p without its Content, so that it can outlive the frame.
func (p *Packet) Detached() Packet {
	detached := *p
	detached.content = nil
	return detached
}
