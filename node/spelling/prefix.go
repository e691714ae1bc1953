package spelling

import (
	"errors"
	"net/netip"
)

// ErrAllMapped refuses a prefix that lists of bogons hold, and do not mean as all of IPv4.
var ErrAllMapped = errors.New(`::ffff:0:0/96 is every IPv4 address, written as IPv6; leave it out, or write "0.0.0.0/0" if you mean them all`)

// Prefix reads a prefix, or an address as the prefix that holds it alone. It
// takes IPv4 in the form ::ffff:192.0.2.1 for IPv4, so unmap what is looked up in it.
func Prefix(typed string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(typed)
	if address, notAddress := netip.ParseAddr(typed); notAddress == nil {
		prefix, err = address.Prefix(address.BitLen())
	}
	if prefix = prefix.Masked(); prefix.Addr().Is4In6() {
		const mappingBits = 96
		if prefix.Bits() == mappingBits {
			return netip.Prefix{}, ErrAllMapped
		}
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappingBits)
	}
	return prefix, err
}
