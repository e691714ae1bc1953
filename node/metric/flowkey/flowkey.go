// Package flowkey has the Path, which is what is known of one direction of a flow, and the
// binary keys that are made of its addresses and ports, with their text.
//
// A key is compact bytes. Nodes add up equal keys, so neither the bytes nor the
// names of the kinds, which are in the specs' hashes, may change.
package flowkey

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// A Kind says which parts of a Path make a key. It is an aggregate.KeyKind.
type Kind string

// The kinds of key.
const (
	Source            Kind = "src"
	Destination       Kind = "dst"
	DestinationPrefix Kind = "dst_prefix" // the /24, or the /48 for IPv6
	ServicePort       Kind = "port"
	Flow              Kind = "flow" // one direction of a 5-tuple
	ByDirection       Kind = "direction"
	Prefix            Kind = "prefix" // made by AppendPrefix
)

func (k Kind) String() string { return string(k) }

// Keys that stand for no value. They are their own text, and no address or port is as long.
const (
	Unknown = "(unknown)" // the input does not tell
	None    = "(none)"    // the traffic has no such thing, as one that is in no tunnel has no tunnel's end
)

// Sizes of the parts of a key, in bytes.
const (
	ipv4Size, ipv4PrefixSize = 4, 3
	ipv6Size, ipv6PrefixSize = 16, 6
	portSize                 = 2
)

// Append adds the key of path to buffer.
func (k Kind) Append(buffer []byte, path *Path) []byte {
	switch k {
	case Source:
		return AppendAddress(buffer, path.Src.Addr())
	case Destination:
		return AppendAddress(buffer, path.Dst.Addr())
	case DestinationPrefix:
		size := ipv6PrefixSize
		if path.Dst.Addr().Is4() {
			size = ipv4PrefixSize
		}
		return AppendAddress(buffer, path.Dst.Addr())[:len(buffer)+size]
	case ServicePort:
		return AppendPort(buffer, path.Protocol, path.Server().Port())
	case Flow:
		return appendEnd(appendEnd(append(buffer, path.Protocol), path.Src), path.Dst)
	case ByDirection:
		return append(buffer, path.Direction.String()...)
	}
	return buffer
}

// AppendPrefix adds a Prefix key to buffer. It holds none of the host's bits.
func AppendPrefix(buffer []byte, prefix netip.Prefix) []byte {
	return append(AppendAddress(buffer, prefix.Masked().Addr()), byte(prefix.Bits()))
}

// AppendPort adds a ServicePort key to buffer.
func AppendPort(buffer []byte, protocol uint8, port uint16) []byte {
	return binary.BigEndian.AppendUint16(append(buffer, protocol), port)
}

// AppendAddress adds a Source or Destination key to buffer.
func AppendAddress(buffer []byte, address netip.Addr) []byte {
	buffer, _ = address.AppendBinary(buffer) // it cannot fail
	return buffer
}

func appendEnd(buffer []byte, end netip.AddrPort) []byte {
	return binary.BigEndian.AppendUint16(AppendAddress(buffer, end.Addr()), end.Port())
}

// Format gives a key's text. A key that Append could not have made is quoted.
func (k Kind) Format(key string) string {
	b, n := []byte(key), len(key)
	switch {
	case k != DestinationPrefix && (key == Unknown || key == None),
		k == ByDirection && slices.Contains(DirectionNames, key):
		return key
	case (k == Source || k == Destination) && (n == ipv4Size || n == ipv6Size):
		return address(b).String()
	case k == DestinationPrefix && n == ipv4PrefixSize:
		return netip.PrefixFrom(address(append(b, 0)), 8*n).String()
	case k == DestinationPrefix && n == ipv6PrefixSize:
		return netip.PrefixFrom(address(append(b, make([]byte, ipv6Size-n)...)), 8*n).String()
	case k == Prefix && (n == ipv4Size+1 || n == ipv6Size+1) && int(b[n-1]) <= 8*(n-1):
		return netip.PrefixFrom(address(b[:n-1]), int(b[n-1])).String()
	case k == ServicePort && n == 1+portSize:
		if port := binary.BigEndian.Uint16(b[1:]); port != 0 {
			return fmt.Sprintf("%s/%d", ProtocolName(b[0]), port)
		}
		return ProtocolName(b[0])
	case k == Flow && (n == 1+2*(ipv4Size+portSize) || n == 1+2*(ipv6Size+portSize)):
		return fmt.Sprintf("%s %s > %s", ProtocolName(b[0]), end(b[1:1+n/2]), end(b[1+n/2:]))
	}
	return strconv.QuoteToASCII(key)
}

func address(b []byte) netip.Addr {
	a, _ := netip.AddrFromSlice(b) // callers have checked the size
	return a
}

func end(b []byte) netip.AddrPort {
	split := len(b) - portSize
	return netip.AddrPortFrom(address(b[:split]), binary.BigEndian.Uint16(b[split:]))
}

var protocolNames = map[uint8]string{
	1: "icmp", 2: "igmp", 6: "tcp", 17: "udp", 47: "gre", 50: "esp", 51: "ah", 58: "icmpv6", 89: "ospf", 132: "sctp",
}

// ProtocolName is an IP protocol as keys name it.
func ProtocolName(number uint8) string {
	if name, ok := protocolNames[number]; ok {
		return name
	}
	return fmt.Sprintf("ip-%d", number)
}

// ParseProtocol reads an IP protocol as a key's text names it.
func ParseProtocol(name string) (number uint8, ok bool) {
	for number, known := range protocolNames {
		if name == known {
			return number, true
		}
	}
	digits, named := strings.CutPrefix(name, "ip-")
	n, err := strconv.ParseUint(digits, 10, 8)
	return uint8(n), named && err == nil
}
