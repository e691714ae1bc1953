package field

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/node/config/mask"
)

// What a cluster's mask does to keys, predicates and key files. It is not what keeps addresses
// secret: those who hand paths to fields have masked them. This keeps the results true of such
// paths, where 192.0.2.0 stands for all of 192.0.2.0/24.

// Under gives the key as it is under a cluster's mask, or k itself if that hides nothing which k shows.
func (k *Key) Under(cluster mask.Mask) *Key {
	if k == nil || cluster == mask.None {
		return k
	}
	under := k
	for i, p := range k.parts {
		own := k.mask
		if a, ok := p.domain.(addresses); ok {
			own = a.mask(own)
		}
		if p.Reveals != Address || own.Hiding().Covers(cluster) {
			continue
		}
		if under == k {
			under = &Key{parts: slices.Clone(k.parts), mask: k.mask, cluster: cluster}
		}
		ipv4, ipv6 := own.Hiding().Join(cluster).Bits()
		under.parts[i] = newPart(p.Field, &Mask{ipv4, ipv6})
		if _, ok := p.domain.(flows); ok {
			under.parts[i].kind = maskedFlow{cluster: own.Hiding().Join(cluster)}
		}
	}
	return under
}

// Hiding is a key's mask in the form of a cluster's. That of nil hides nothing.
func (m *Mask) Hiding() mask.Mask {
	if m == nil {
		return mask.None
	}
	return mask.Keeping(m.IPv4, m.IPv6)
}

// CheckTyped refuses the text of a key that names more of an address than the cluster's mask leaves it.
func (k *Key) CheckTyped(typed string) (err error) {
	for i, text := range k.Split(typed) {
		if k.parts[i].Reveals == Address {
			err = cmp.Or(err, k.cluster.CheckText(text))
		}
	}
	return err
}

// CheckUnder refuses a predicate that tells addresses apart which a cluster's mask does not.
func (pr *Predicate) CheckUnder(cluster mask.Mask) (err error) {
	if pr == nil {
		return nil
	}
	for _, prefix := range pr.named {
		err = cmp.Or(err, cluster.Check(prefix))
	}
	return err
}

// named lists the addresses of traffic, and their prefixes, in a comparison that has been compiled.
func (f *Field) named(c comparison) (prefixes []netip.Prefix) {
	for _, member := range c.constants {
		switch d := f.domain.(type) {
		case addresses:
			if prefix, err := d.prefixOf(f.Name, member); err == nil && !d.public {
				prefixes = append(prefixes, prefix)
			}
		case flows:
			if flow, ok := parseFlow(member.text); ok {
				prefixes = append(prefixes, flow.src, flow.dst)
			}
		}
	}
	return prefixes
}

// Under gives the files as they are under a cluster's mask. It refuses groups that are finer than that.
// A prefix of which a database lists only parts has no AS and no country.
func (f Files) Under(cluster mask.Mask) (Files, error) {
	for _, prefix := range f.FinestGroups {
		if err := cluster.Check(prefix); prefix.IsValid() && err != nil {
			return f, fmt.Errorf("in the file of groups, %w", err)
		}
	}
	if cluster == mask.None || f.Splits == nil {
		return f, nil
	}
	under := f
	if f.AS != nil {
		under.AS = func(address netip.Addr) (uint32, bool) {
			if f.Splits(cluster.Of(address)) {
				return 0, false
			}
			return f.AS(address)
		}
	}
	if f.Country != nil {
		under.Country = func(address netip.Addr) string {
			if f.Splits(cluster.Of(address)) {
				return Unlisted
			}
			return f.Country(address)
		}
	}
	return under, nil
}
