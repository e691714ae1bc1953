// Package mask has the mask that a cluster puts on every address that it stores or sends, and
// applies it to addresses and to text. It is a plain value.
package mask

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"

	"github.com/treeline-net/treeline/node/config/spelling"
)

// A Mask hides the last bits of addresses. The zero Mask hides none.
type Mask struct{ hidden4, hidden6 uint8 }

var (
	// None keeps whole addresses.
	None Mask
	// All keeps nothing of an address but its IP version.
	All = Keeping(0, 0)
)

// Keeping returns the mask that keeps so many leading bits, of up to 32 and 128.
func Keeping(ipv4, ipv6 int) Mask {
	return Mask{uint8(32 - min(max(ipv4, 0), 32)), uint8(128 - min(max(ipv6, 0), 128))}
}

// Bits undoes Keeping.
func (m Mask) Bits() (ipv4, ipv6 int) { return 32 - int(m.hidden4), 128 - int(m.hidden6) }

// Join is the mask that hides all that either hides.
func (m Mask) Join(other Mask) Mask {
	return Mask{max(m.hidden4, other.hidden4), max(m.hidden6, other.hidden6)}
}

// Covers reports whether m hides all that other hides.
func (m Mask) Covers(other Mask) bool { return m.Join(other) == m }

// String is in the form that Parse reads.
func (m Mask) String() string {
	if m == None {
		return "none"
	}
	ipv4, ipv6 := m.Bits()
	return fmt.Sprintf("/%d,/%d", ipv4, ipv6)
}

var lengths = regexp.MustCompile(`^/?(\d{1,3})(?:(?: *, *| +)/?(\d{1,3}))?$`)

// Parse reads "none", or the bits to keep of IPv4 and of IPv6, like "24,48" or "/24 /48". Given
// IPv4's alone, IPv6 keeps 48.
func Parse(typed string) (Mask, error) {
	text := spelling.Tidy(typed)
	if text == None.String() {
		return None, nil
	}
	if found := lengths.FindStringSubmatch(text); found != nil {
		ipv4, _ := strconv.Atoi(found[1])
		ipv6, absent := strconv.Atoi(found[2])
		if absent != nil {
			ipv6 = 48
		}
		if ipv4 <= 32 && ipv6 <= 128 {
			return Keeping(ipv4, ipv6), nil
		}
	}
	return None, fmt.Errorf("%.40q is no mask; give the bits to keep of IPv4's 32 and of IPv6's 128, like 24,48", typed)
}

// Of is the prefix that the mask keeps of an address.
func (m Mask) Of(address netip.Addr) netip.Prefix {
	hidden := m.hidden6
	if address.Is4() {
		hidden = m.hidden4
	}
	return netip.PrefixFrom(address, address.BitLen()-int(hidden)).Masked()
}

// End sets the hidden bits of an end's address to 0. The zero end stays as it is.
func (m Mask) End(end netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(m.Of(end.Addr()).Addr(), end.Port())
}
