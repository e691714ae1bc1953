package field

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// A Mask is how many leading bits of an address a key keeps.
type Mask struct{ IPv4, IPv6 int }

// DefaultMask is that of a field like dst_prefix, unless its key has another.
var DefaultMask = Mask{24, 48}

// Of is the prefix that the mask keeps of an address.
func (m Mask) Of(address netip.Addr) netip.Prefix {
	return netip.PrefixFrom(address, either(address.Is4(), m.IPv4, m.IPv6)).Masked()
}

// addresses is the domain of a field that is an IP address, or none.
type addresses struct {
	of     func(*path) netip.Addr
	always bool // it is never none
	prefix bool // its keys are prefixes even with no mask
	public bool // no mask applies
}

func (a addresses) mask(given *Mask) *Mask {
	switch {
	case a.public:
		return nil
	case a.prefix:
		return cmp.Or(given, &DefaultMask)
	}
	return given
}

func appendAddress(key []byte, address netip.Addr, mask *Mask) []byte {
	switch {
	case !address.IsValid():
		return append(key, flowkey.None...)
	case mask != nil:
		return flowkey.AppendPrefix(key, mask.Of(address))
	}
	return flowkey.AppendAddress(key, address)
}

func (a addresses) key(mask *Mask) (aggregate.KeyKind, func([]byte, *path) []byte) {
	mask = a.mask(mask)
	kind := either(mask != nil, flowkey.Prefix, flowkey.Source)
	return kind, func(key []byte, p *path) []byte { return appendAddress(key, a.of(p), mask) }
}

func (a addresses) longest() (key, text int) { return 17, 43 }

func (a addresses) parseKey(typed string, mask *Mask) (key, example string, ok bool) {
	kind, _ := a.key(mask)
	at := func(address netip.Addr) string { return string(appendAddress(nil, address, a.mask(mask))) }
	v4, v6 := netip.MustParseAddr("192.0.2.7"), netip.MustParseAddr("2001:db8::7")
	example = kind.Format(at(v4)) + " or " + kind.Format(at(v6))
	text := spelling.Tidy(typed)
	prefix, err := spelling.ExactPrefix(text)
	if err != nil {
		return flowkey.None, example, text == flowkey.None && !a.always
	}
	// A prefix of another length would be answered with 0, or with a part of it.
	key = at(prefix.Addr())
	return key, example, prefix.IsSingleIP() || kind.Format(key) == prefix.String()
}

func (a addresses) compare(c comparison) (check, error) {
	if c.operator != among {
		return check{}, fmt.Errorf(`addresses have no order, and are no text; write %s in "10.0.0.0/8"`, c.field)
	}
	var listed []netip.Prefix
	set, none := new(bart.Lite), false
	for _, member := range c.constants {
		if member.text == flowkey.None && !a.always {
			none = true
			continue
		}
		prefix, err := a.prefixOf(c.field, member)
		if err != nil {
			return check{}, err
		}
		set.Insert(prefix)
		listed = append(listed, prefix)
	}
	picks := func(p *path) bool {
		address := a.of(p)
		return set.Contains(address.Unmap()) || none && !address.IsValid()
	}
	return check{picks, func(lo, hi *path) Verdict { return judgeAddresses(listed, a.of(lo), a.of(hi)) }}, nil
}

func (a addresses) prefixOf(field string, member constant) (netip.Prefix, error) {
	if !member.quoted {
		return netip.Prefix{}, fmt.Errorf(`%s is an address, and %.40s is not; `+
			`give an address or a prefix in quotes, like "10.0.0.0/8"`, field, member)
	}
	prefix, err := spelling.ExactPrefix(member.text)
	if err == nil && a.prefix && !strings.Contains(member.text, "/") {
		prefix = DefaultMask.Of(prefix.Addr())
	}
	return prefix, err
}

// mapped has the IPv6 addresses that stand for those of IPv4.
var mapped = netip.MustParsePrefix("::ffff:0:0/96")

// judgeAddresses says whether some prefixes hold the addresses from first to last.
func judgeAddresses(prefixes []netip.Prefix, first, last netip.Addr) Verdict {
	touches := func(p netip.Prefix) bool {
		return p.Contains(first) || first.Compare(p.Addr()) <= 0 && p.Addr().Compare(last) <= 0
	}
	holds := func(p netip.Prefix) bool { return p.Contains(first) && p.Contains(last) }
	switch {
	case !first.IsValid() || touches(mapped):
		return Maybe
	case slices.ContainsFunc(prefixes, holds):
		return Yes
	}
	return either(slices.ContainsFunc(prefixes, touches), Maybe, No)
}
