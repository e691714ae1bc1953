package packettest

import (
	"encoding/binary"
	"slices"

	"github.com/treeline-net/treeline/node/site/packet"
)

// The functions here take an untagged Ethernet frame and return new ones, with the bytes that were cut still cut.

const ethernet, ipv4, ipv6 = 14, 20, 40

var be = binary.BigEndian

func words(values ...uint32) []byte {
	var b []byte
	for _, v := range values {
		b = be.AppendUint32(b, v)
	}
	return b
}

// splice replaces the first bytes of a frame.
func splice(f packet.Frame, drop int, headers ...[]byte) packet.Frame {
	data := slices.Concat(slices.Concat(headers...), f.Data[drop:])
	f.Length, f.Data = f.Length+len(data)-len(f.Data), data
	return f
}

// ipLength leaves out Ethernet's padding.
func ipLength(f packet.Frame) int {
	if f.Data[ethernet]>>4 == 6 {
		return ipv6 + int(be.Uint16(f.Data[ethernet+4:]))
	}
	return int(be.Uint16(f.Data[ethernet+2:]))
}

// VLAN adds a tag.
func VLAN(f packet.Frame, id uint32) packet.Frame {
	return splice(f, 12, f.Data[:12], words(0x8100<<16|id))
}

// MPLS adds a label.
func MPLS(f packet.Frame, label uint32) packet.Frame {
	return splice(f, ethernet, f.Data[:12], []byte{0x88, 0x47}, words(label<<12|0x100|64))
}

// Routed is the frame one hop later.
func Routed(f packet.Frame) packet.Frame {
	f = splice(f, 0)
	f.Data[5]++
	if f.Data[ethernet]>>4 == 6 {
		f.Data[ethernet+7]--
	} else {
		f.Data[ethernet+8]--
	}
	return f
}

// tunnel puts a frame, less its first bytes, behind an IPv4 header and a tunnel's.
func tunnel(f packet.Frame, drop int, protocol uint32, header []byte) packet.Frame {
	length := ipv4 + len(header) + ethernet + ipLength(f) - drop
	ip := words(0x4500<<16|uint32(length), 0, 64<<24|protocol<<16, 0xcb007101, 0xcb007102)
	return splice(f, drop, make([]byte, 12), []byte{8, 0}, ip, header)
}

func overUDP(f packet.Frame, drop int, port uint32, header []byte) packet.Frame {
	length := 8 + len(header) + ethernet + ipLength(f) - drop
	return tunnel(f, drop, 17, append(words(50000<<16|port, uint32(length)<<16), header...))
}

// GTP puts a frame's packet in GTP-U.
func GTP(f packet.Frame, teid uint32) packet.Frame {
	return overUDP(f, ethernet, 2152, words(0x30ff<<16|uint32(ipLength(f)), teid))
}

// VXLAN puts a frame in VXLAN.
func VXLAN(f packet.Frame, vni uint32) packet.Frame {
	return overUDP(f, 0, 4789, words(8<<24, vni<<8))
}

// Geneve puts a frame in Geneve.
func Geneve(f packet.Frame, vni uint32) packet.Frame {
	return overUDP(f, 0, 6081, words(0x6558, vni<<8))
}

// NVGRE puts a frame in GRE, with a flow ID that differs from packet to packet.
func NVGRE(f packet.Frame, vsid uint32) packet.Frame {
	return tunnel(f, 0, 47, words(0x2000<<16|0x6558, vsid<<8|uint32(f.Time/1000%251)))
}

// GRE puts a frame's packet in GRE with a key.
func GRE(f packet.Frame, key uint32) packet.Frame {
	return tunnel(f, ethernet, 47, words(0x2000<<16|uint32(be.Uint16(f.Data[12:])), key))
}

// IPInIP puts a frame's packet in IPv4.
func IPInIP(f packet.Frame) packet.Frame { return tunnel(f, ethernet, 4, nil) }

// OverIPv6 replaces a frame's outermost header, which is IPv4, by an IPv6 one.
func OverIPv6(f packet.Frame) packet.Frame {
	ip := f.Data[ethernet:]
	header := words(6<<28, uint32(ipLength(f)-ipv4)<<16|uint32(ip[9])<<8|64,
		0x20010db8, 0, 0, be.Uint32(ip[12:]), 0x20010db8, 0, 0, be.Uint32(ip[16:]))
	return splice(f, ethernet+ipv4, f.Data[:12], []byte{0x86, 0xdd}, header)
}

// Fragments cuts a frame's outermost packet into pieces with size bytes of its payload, a multiple of 8.
func Fragments(f packet.Frame, id uint16, size int) []packet.Frame {
	whole := append(slices.Clone(f.Data), zeros[:f.Length-len(f.Data)]...)[:ethernet+ipLength(f)]
	isIPv6, start := whole[ethernet]>>4 == 6, ethernet+ipv4
	if isIPv6 {
		start = ethernet + ipv6
	}
	var parts []packet.Frame
	for offset := 0; start+offset < len(whole); offset += size {
		payload := whole[start+offset : min(start+offset+size, len(whole))]
		var more uint32
		if start+offset+size < len(whole) {
			more = 1
		}
		headers := slices.Clone(whole[:start])
		ip := headers[ethernet:]
		if isIPv6 {
			fragment := words(uint32(ip[6])<<24|uint32(offset)|more, uint32(id))
			be.PutUint16(ip[4:], uint16(len(fragment)+len(payload)))
			ip[6] = 44
			headers = append(headers, fragment...)
		} else {
			be.PutUint16(ip[2:], uint16(ipv4+len(payload)))
			be.PutUint32(ip[4:], uint32(id)<<16|more<<13|uint32(offset/8))
		}
		f.Data = slices.Concat(headers, payload)
		f.Length = len(f.Data)
		parts = append(parts, f)
	}
	return parts
}
