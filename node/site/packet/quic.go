package packet

// A QUICKind says what a UDP datagram is to a QUIC handshake, by what its headers leave unencrypted.
type QUICKind uint8

// The kinds. Retry, Version Negotiation, 0-RTT and short headers are NotQUIC, as timing needs none of them.
const (
	NotQUIC       QUICKind = iota
	QUICHello              // an Initial packet that could open a connection: padded, and to a long enough ID
	QUICInitial            // any other Initial packet
	QUICHandshake          // a Handshake packet, alone or behind an Initial one
)

// PaddedQUIC is the least IP length of a datagram with an Initial packet that asks for an ACK (RFC 9000, section 14.1).
const PaddedQUIC = ipv4Header + udpHeader + 1200

const (
	quicVersion1 = 1          // RFC 9000
	quicVersion2 = 0x6b3343cf // RFC 9369

	quicLongForm = 0x80
	quicFixed    = 6 // bytes of a long header, through the length of the first connection ID
	maxQUICID    = 20
	minHelloID   = 8
	minQUICLong  = quicFixed + 2 + 20 // with no IDs, a length, and the least that header protection needs
)

// The types of long headers, as version 1 numbers them.
const (
	typeInitial   = 0
	typeHandshake = 2
	typeUnknown   = -1
)

// longType is the type of the packet at the start of data.
func longType(data []byte) int {
	if len(data) < quicFixed || data[0]&quicLongForm == 0 || data[quicFixed-1] > maxQUICID {
		return typeUnknown
	}
	switch bits := int(data[0] >> 4); be.Uint32(data[1:]) {
	case quicVersion1:
		return bits & 3
	case quicVersion2:
		return (bits - 1) & 3
	}
	return typeUnknown
}

// decodeQUIC reads what was captured of a UDP payload, which was sent with the given length. QUIC may use any port.
func (p *Packet) decodeQUIC(data []byte, length int) {
	switch longType(data) {
	case typeHandshake:
		p.QUIC = QUICHandshake
	case typeInitial:
		var at int
		p.DstID, at = connectionID(data, quicFixed-1)
		p.SrcID, at = connectionID(data, at)
		switch {
		case handshakeFollows(data, at, length):
			p.QUIC = QUICHandshake
		case p.Length >= PaddedQUIC && data[quicFixed-1] >= minHelloID:
			p.QUIC = QUICHello
		default:
			p.QUIC = QUICInitial
		}
	}
}

// connectionID hashes the ID whose length is at some place, and returns the place after it.
// Its first bytes are enough, and more likely to have been captured. The hash is 0 if they were not.
func connectionID(data []byte, at int) (hash uint16, next int) {
	if at >= len(data) {
		return 0, at
	}
	size := int(data[at])
	var head [minHelloID]byte
	if copy(head[:], between(data, at+1, at+1+size)) == min(size, len(head)) {
		hash = max(uint16(stir(uint32(size), be.Uint64(head[:]))), 1)
	}
	return hash, at + 1 + size
}

// handshakeFollows reports whether a Handshake packet shares the datagram of an Initial one, whose token begins at
// some place. If there is room for one that the snap length cut off, it is taken to be there.
func handshakeFollows(data []byte, at, length int) bool {
	for range 2 { // the token, and then the payload
		size, next, ok := varint(data, at)
		if !ok || size > uint64(length) {
			return false
		}
		at = next + int(size)
	}
	if at+quicFixed <= len(data) {
		return longType(data[at:]) == typeHandshake
	}
	return at+minQUICLong <= length
}

// varint follows RFC 9000, section 16.
func varint(data []byte, at int) (value uint64, next int, ok bool) {
	if at >= len(data) {
		return 0, 0, false
	}
	next = at + 1<<(data[at]>>6)
	if next > len(data) {
		return 0, 0, false
	}
	value = uint64(data[at] & 0x3f)
	for _, b := range data[at+1 : next] {
		value = value<<8 | uint64(b)
	}
	return value, next, true
}
