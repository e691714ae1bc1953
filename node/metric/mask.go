package metric

import (
	"net/netip"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/field"
)

// MaskOf is nil if the metric has no mask, or there is no such metric.
func (s *Set) MaskOf(name string) *treelinev1.Mask {
	if m := s.Find(name); m != nil {
		return m.Written.GetMask()
	}
	return nil
}

// Exceeds reports whether a key, as answers print it, shows more of an address than a mask keeps.
func Exceeds(key string, mask *treelinev1.Mask) bool {
	if mask == nil {
		return false
	}
	key, _, _ = strings.Cut(key, aggregate.BandSeparator)
	for word := range strings.FieldsSeq(key) {
		if prefix, err := spelling.ExactPrefix(word); err == nil && prefix.Bits() > masked(prefix.Addr(), mask).Bits() {
			return true
		}
		if end, err := netip.ParseAddrPort(word); err == nil && end.Addr() != masked(end.Addr(), mask).Addr() {
			return true
		}
	}
	return false
}

func masked(address netip.Addr, mask *treelinev1.Mask) netip.Prefix { return maskOf(mask).Of(address) }

func maskOf(mask *treelinev1.Mask) *field.Mask {
	if mask == nil {
		return nil
	}
	return &field.Mask{IPv4: int(mask.GetIpv4()), IPv6: int(mask.GetIpv6())}
}
