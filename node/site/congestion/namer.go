package congestion

import (
	"cmp"
	"net/netip"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/site/flow"
)

// A namer says which area a subscriber is in.
type namer struct {
	Areas
	mask mask.Mask
}

// of returns the area of one end of a delta.
func (n *namer) of(subscriber netip.Addr, d *flow.Delta) Area {
	station, tunnelled := d.Station()
	if tunnelled && subscriber != d.Client.Addr() { // a session opened towards the subscriber
		reversed := flow.Delta{Up: d.Down, UpRoute: d.DownRoute, DownRoute: d.UpRoute}
		station, tunnelled = reversed.Station()
	}
	vlan := cmp.Or(d.UpMarks.VLAN, d.DownMarks.VLAN)
	if n.Group != nil {
		if name := n.Group(subscriber, station, vlan); name != "" {
			return Area{Group: name}
		}
	}
	switch {
	case n.VLAN && vlan != 0:
		return Area{VLAN: vlan}
	case tunnelled && n.byStation():
		return Area{Prefix: n.mask.Of(station)}
	}
	return Area{Prefix: n.prefixOf(subscriber)}
}

func (n *namer) byStation() bool { return n.IPv4 == 0 && n.IPv6 == 0 }

// plainlyIn is a quick test that of would give this area, for the common case. It may miss others.
func (n *namer) plainlyIn(a *Area, subscriber netip.Addr, d *flow.Delta) bool {
	byPrefix := n.Group == nil && !n.VLAN && d.UpRoute == nil && d.DownRoute == nil
	return byPrefix && a.Prefix.Bits() == n.bits(subscriber) && a.Prefix.Contains(subscriber)
}

func (n *namer) bits(client netip.Addr) int {
	ipv4, ipv6 := n.Lengths()
	most4, most6 := n.mask.Bits()
	if client.Is4() {
		return min(ipv4, most4)
	}
	return min(ipv6, most6)
}

func (n *namer) prefixOf(client netip.Addr) netip.Prefix {
	return netip.PrefixFrom(client, n.bits(client)).Masked()
}

// client names one under the mask.
func (n *namer) client(own netip.Prefix) netip.Prefix {
	if n.mask.Hides(own) {
		return n.mask.Of(own.Addr())
	}
	return own
}

// names reports whether it could put a client in this area.
func (n *namer) names(a Area) bool {
	switch addr := a.Prefix.Addr(); {
	case addr.IsValid():
		return a.Prefix == n.prefixOf(addr) || n.byStation() && a.Prefix == n.mask.Of(addr)
	case a.VLAN != 0:
		return n.VLAN
	}
	return n.Group != nil
}
