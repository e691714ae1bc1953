package packet

// A Label is what the headers around a packet say of whose it is. Tenants may use
// the same addresses and ports, and then only their labels differ.
type Label struct {
	// Network comes from the innermost VNI or GRE key, and is 0 without one. Each tenant has its own,
	// though a routed overlay gives a session another one on the way back.
	Network uint32
	// Circuit is a hash of all else: VLANs, MPLS labels, TEIDs, PPPoE sessions and the ends of tunnels.
	// It is only a hint, since these also differ by direction, by hop, and after a handover or a reroute.
	Circuit uint32
}

// OtherNetwork reports whether both labels name a network, and not the same.
func (l Label) OtherNetwork(other Label) bool {
	return l.Network != other.Network && l.Network != 0 && other.Network != 0
}

func (w *walk) noteNetwork(id uint32) {
	if w.label.Network != 0 {
		w.noteCircuit(w.label.Network)
	}
	w.label.Network = max(id+1, 1) // 0 is a valid ID
}

func (w *walk) noteCircuit(id uint32) { w.label.Circuit = stir(w.label.Circuit, uint64(id)) }

// noteEnds gives both directions of a tunnel the same.
func (w *walk) noteEnds(tunnel *Packet) {
	ends := fold(tunnel.Src.Hi+tunnel.Dst.Hi+1, golden) + tunnel.Src.Lo + tunnel.Dst.Lo
	w.label.Circuit = stir(w.label.Circuit, ends)
}

func (w *walk) noteLink(header []byte) {
	if len(header) >= ethernetHeader {
		w.links = addLink(w.links, header)
	}
}

// addLink adds the first 12 bytes of a link header to a hash, more cheaply than stir. In Ethernet
// they are the MAC addresses, and in a cooked header they tell the interface and the direction.
func addLink(hash uint32, header []byte) uint32 {
	return uint32((be.Uint64(header)+uint64(hash))*golden>>32) + be.Uint32(header[8:12])
}

// golden is 2^64 over the golden ratio, whose multiples spread well.
const golden = 0x9e3779b97f4a7c15

// stir adds a value to a hash. It has no secret, so results are the same in each run.
func stir(hash uint32, value uint64) uint32 { return uint32(fold(value^golden, uint64(hash)^golden)) }

// field is the four bytes at some place in a header, or 0 if they were not captured.
func field(header []byte, at int) uint32 {
	if len(header) < at+4 {
		return 0
	}
	return be.Uint32(header[at:])
}
