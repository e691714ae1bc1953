package aggregate

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxKeyLength is the most bytes in a key.
const MaxKeyLength = 255

// A KeyKind says what a keyed metric counts by. Keys are compact bytes in
// windows and on the wire, and become text only in answers.
type KeyKind string

// The kinds of key.
const (
	BySite              KeyKind = "site"
	BySource            KeyKind = "src"
	ByDestination       KeyKind = "dst"
	ByDestinationPrefix KeyKind = "dst_prefix" // the /24, or the /48 for IPv6
	ByServicePort       KeyKind = "port"
	ByFlow              KeyKind = "flow"   // one direction of a 5-tuple
	ByPrefix            KeyKind = "prefix" // made by AppendPrefix
	ByLabel             KeyKind = "label"  // text, which is its own key
)

// Sizes of the parts of a key, in bytes.
const (
	ipv4Size, ipv4PrefixSize = 4, 3
	ipv6Size, ipv6PrefixSize = 16, 6
	portSize                 = 2
)

// A Path is one direction of a flow: all that a key can be made of.
type Path struct {
	Src, Dst    netip.AddrPort
	Protocol    uint8
	ServicePort uint16
	VLAN        uint16
	FromServer  bool
}

// Append adds the key of path to buffer. A site's key is its name.
func (k KeyKind) Append(buffer []byte, path *Path) []byte {
	switch k {
	case BySource:
		return appendAddress(buffer, path.Src.Addr())
	case ByDestination:
		return appendAddress(buffer, path.Dst.Addr())
	case ByDestinationPrefix:
		size := ipv6PrefixSize
		if path.Dst.Addr().Is4() {
			size = ipv4PrefixSize
		}
		return appendAddress(buffer, path.Dst.Addr())[:len(buffer)+size]
	case ByServicePort:
		return binary.BigEndian.AppendUint16(append(buffer, path.Protocol), path.ServicePort)
	case ByFlow:
		return appendEnd(appendEnd(append(buffer, path.Protocol), path.Src), path.Dst)
	}
	return buffer
}

// AppendPrefix adds a ByPrefix key to buffer. It holds none of the host's bits.
func AppendPrefix(buffer []byte, prefix netip.Prefix) []byte {
	return append(appendAddress(buffer, prefix.Masked().Addr()), byte(prefix.Bits()))
}

func appendAddress(buffer []byte, address netip.Addr) []byte {
	buffer, _ = address.AppendBinary(buffer) // it cannot fail
	return buffer
}

func appendEnd(buffer []byte, end netip.AddrPort) []byte {
	return binary.BigEndian.AppendUint16(appendAddress(buffer, end.Addr()), end.Port())
}

// Format gives a key's text. A key that Append could not have made is quoted.
func (k KeyKind) Format(key string) string {
	b := []byte(key)
	switch n := len(b); {
	case (k == BySource || k == ByDestination) && (n == ipv4Size || n == ipv6Size):
		return address(b).String()
	case k == ByDestinationPrefix && n == ipv4PrefixSize:
		return netip.PrefixFrom(address(append(b, 0)), 8*n).String()
	case k == ByDestinationPrefix && n == ipv6PrefixSize:
		return netip.PrefixFrom(address(append(b, make([]byte, ipv6Size-n)...)), 8*n).String()
	case k == ByPrefix && (n == ipv4Size+1 || n == ipv6Size+1) && int(b[n-1]) <= 8*(n-1):
		return netip.PrefixFrom(address(b[:n-1]), int(b[n-1])).String()
	case k == ByLabel && Printable(key):
		return key
	case k == ByServicePort && n == 1+portSize:
		if port := binary.BigEndian.Uint16(b[1:]); port != 0 {
			return fmt.Sprintf("%s/%d", protocolName(b[0]), port)
		}
		return protocolName(b[0])
	case k == ByFlow && (n == 1+2*(ipv4Size+portSize) || n == 1+2*(ipv6Size+portSize)):
		return fmt.Sprintf("%s %s > %s", protocolName(b[0]), end(b[1:1+n/2]), end(b[1+n/2:]))
	}
	quoted := strconv.QuoteToASCII(key)
	if k == BySite && quoted[1:len(quoted)-1] == key {
		return key
	}
	return quoted
}

// Printable reports whether text is fit to be a ByLabel key as it is.
func Printable(text string) bool {
	return text != "" && utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) })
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

func protocolName(number uint8) string {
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
