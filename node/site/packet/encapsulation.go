package packet

import "math/bits"

// An Encapsulation is a kind of header around the innermost packet, or a set of kinds.
type Encapsulation uint32

// The encapsulations that are decoded, besides the link types themselves.
const (
	VLAN Encapsulation = 1 << iota
	QinQ
	FabricTag
	PBB
	SNAP
	MPLS
	Pseudowire
	PPPoE
	PPP
	GRE
	ERSPAN1
	ERSPAN2
	ERSPAN3
	VXLAN
	Geneve
	IPInIP
	EthernetInIP
	GTPU
)

var encapsulationNames = [...]string{
	"VLAN", "QinQ", "VN-Tag or E-Tag", "PBB", "LLC/SNAP", "MPLS", "pseudowire", "PPPoE", "PPP", "GRE",
	"ERSPAN I", "ERSPAN II", "ERSPAN III", "VXLAN", "Geneve", "IP in IP", "Ethernet in IP", "GTP-U",
}

// Names lists the kinds in the set, in a fixed order.
func (e Encapsulation) Names() []string {
	var names []string
	for ; e != 0; e &= e - 1 {
		names = append(names, encapsulationNames[bits.TrailingZeros32(uint32(e))])
	}
	return names
}
