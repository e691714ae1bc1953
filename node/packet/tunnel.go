package packet

const (
	gtpPort      = 2152
	gtpHeader    = 8
	gtpVersion1  = 0x30 // with the bit that tells GTP from GTP'
	gtpOptional  = 0x07 // any of these flags adds four bytes
	gtpExtended  = 0x04
	gtpUserData  = 0xff
	gtpMaxExtras = 16 // extension headers
)

// tunnelled returns the packet that the UDP packet p carries, and its length
// as sent, or nil if p is no tunnel.
func (p *Packet) tunnelled() (data []byte, sent int) {
	if (p.DstPort == gtpPort || p.SrcPort == gtpPort) && len(p.content) > udpHeader {
		return skipGTP(p.content[udpHeader:])
	}
	return nil, 0
}

// skipGTP follows 3GPP TS 29.281, section 5.
func skipGTP(data []byte) (inner []byte, sent int) {
	if len(data) < gtpHeader+4 || data[0]&0xf0 != gtpVersion1 || data[1] != gtpUserData {
		return nil, 0
	}
	header := gtpHeader
	if data[0]&gtpOptional != 0 {
		header += 4
	}
	// Each header ends with the type of the next, and each extension begins with its size.
	for skipped := 0; data[0]&gtpExtended != 0 && data[header-1] != 0; skipped++ {
		if skipped == gtpMaxExtras || header == len(data) || data[header] == 0 {
			return nil, 0
		}
		if header += int(data[header]) * 4; header > len(data) {
			return nil, 0
		}
	}
	return data[header:], gtpHeader + int(be.Uint16(data[2:])) - header
}
