package packet

import "math/bits"

const (
	greChecksum = 0x8000
	greRouting  = 0x4000
	greKey      = 0x2000
	greSequence = 0x1000
	greAck      = 0x0080 // in version 1 only
	greVersion  = 0x0007
)

// gre follows RFC 1701, 2784 and 2890, and RFC 2637 for PPTP's version 1.
func (w *walk) gre(data []byte) ([]byte, Verdict) {
	if len(data) < 4 {
		return nil, Malformed
	}
	flags, etherType := be.Uint16(data), be.Uint16(data[2:])
	fields := flags & (greChecksum | greKey | greSequence) // of four bytes each
	switch flags & greVersion {
	case 0:
		if flags&greRouting != 0 { // its offset shares the checksum's field
			fields |= greChecksum
		}
	case 1:
		fields |= flags & greAck
	default:
		return nil, NotIP
	}
	header := 4 + 4*bits.OnesCount16(fields)
	for more := flags&greRouting != 0; more; { // source routes end with an empty one
		if len(data) < header+4 {
			return nil, Malformed
		}
		size := int(data[header+3])
		header, more = header+4+size, size > 0
	}
	if len(data) < header {
		return nil, Malformed
	}
	if flags&greKey != 0 {
		keyAt := 4 + 4*bits.OnesCount16(fields&greChecksum)
		w.noteKey(field(data, keyAt), etherType)
	}
	data = data[header:]
	switch {
	case etherType == etherERSPAN && flags&greSequence == 0:
		w.through |= ERSPAN1
		return w.ethernet(data)
	case etherType == etherERSPAN:
		w.through |= ERSPAN2
		return w.skip(data, 8, etherBridged)
	case etherType == etherERSPAN3:
		return w.erspan3(data)
	}
	w.through |= GRE
	return w.follow(etherType, data)
}

func (w *walk) noteKey(key uint32, etherType uint16) {
	switch {
	case etherType == etherPPP: // PPTP has a length there, and then a call's ID
		w.noteCircuit(key & 0xffff)
	case etherType == etherERSPAN, etherType == etherERSPAN3: // it names a mirror
		w.noteCircuit(key)
	case etherType == etherBridged && key > 0xff: // in NVGRE the last byte only spreads the load (RFC 7637)
		w.noteNetwork(key &^ 0xff)
		w.noteCircuit(key & 0xff)
	default:
		w.noteNetwork(key)
	}
}

func (w *walk) erspan3(data []byte) ([]byte, Verdict) {
	const frameEthernet, frameIP = 0, 2
	header := 12
	if len(data) < header {
		return nil, Malformed
	}
	w.through |= ERSPAN3
	if data[11]&1 != 0 { // the platform's own subheader
		header += 8
	}
	switch data[10] >> 2 & 0x1f {
	case frameEthernet:
		return w.skip(data, header, etherBridged)
	case frameIP:
		return w.skip(data, header, etherIPv4)
	}
	return nil, NotIP
}
