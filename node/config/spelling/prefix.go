package spelling

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// ErrAllMapped refuses a prefix that lists of bogons hold, and do not mean as all of IPv4.
var ErrAllMapped = errors.New(`::ffff:0:0/96 is every IPv4 address, written as IPv6; ` +
	`leave it out, or write "0.0.0.0/0" if you mean them all`)

// Prefix reads a prefix, or an address as the prefix that holds it alone. It
// takes IPv4 in the form ::ffff:192.0.2.1 for IPv4, so unmap what is looked up in it.
func Prefix(typed string) (netip.Prefix, error) {
	prefix, err := readPrefix(typed)
	return prefix.Masked(), err
}

// ExactPrefix is Prefix for where an address with a shorter length is likely a mistake.
func ExactPrefix(typed string) (netip.Prefix, error) {
	prefix, err := readPrefix(strings.TrimSpace(typed))
	if err == nil && prefix != prefix.Masked() {
		const form = "%s has bits beyond its length; write %s, or %s for the one address"
		err = fmt.Errorf(form, prefix, prefix.Masked(), prefix.Addr())
	}
	return prefix, err
}

// readPrefix keeps the bits beyond the length.
func readPrefix(typed string) (netip.Prefix, error) {
	const mappingBits = 96
	prefix, err := netip.ParsePrefix(typed)
	if err != nil {
		address, err := netip.ParseAddr(typed)
		if err != nil {
			const form = "%.60q is no address or prefix; write it like 192.0.2.7 or 2001:db8::/32"
			return netip.Prefix{}, fmt.Errorf(form, typed)
		}
		prefix = netip.PrefixFrom(address, address.BitLen())
	}
	switch {
	case !prefix.Addr().Is4In6() || prefix.Bits() < mappingBits:
		return prefix, nil
	case prefix.Bits() == mappingBits:
		return netip.Prefix{}, ErrAllMapped
	}
	return netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappingBits), nil
}
