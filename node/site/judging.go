package site

import (
	"fmt"
	"net/netip"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/site/congestion"
)

// Judging is what an operator has said about the verdicts on a site. The zero value has the defaults.
type Judging struct {
	congestion.Config // whose Window and Mask are the site's own
	// Groups names the areas of some base stations and clients.
	Groups field.Files
}

// under is the config for a cluster's mask. As in a metric, groups that are finer are not used.
func (j Judging) under(cluster mask.Mask) congestion.Config {
	config := j.Config
	config.Mask = cluster
	if _, err := j.Groups.Under(cluster); err == nil && j.Groups.Group != nil {
		config.Areas.Group = j.groupOf
	}
	return config
}

// groupOf asks for the base station first, since that is where a client is.
func (j Judging) groupOf(client, station netip.Addr, _ uint16) string {
	for _, address := range [...]netip.Addr{station, client} {
		if !address.IsValid() {
			continue
		}
		if name := j.Groups.Group(address); name != field.Unlisted {
			return name
		}
	}
	return ""
}

// lengths are those of the prefixes that are areas under a mask.
func (j Judging) lengths(cluster mask.Mask) mask.Mask {
	return cluster.Join(mask.Keeping(j.Areas.Lengths()))
}

// describe says what makes an area: "base station, or else /24 and /48".
func (j Judging) describe(cluster mask.Mask) string {
	ipv4, ipv6 := j.lengths(cluster).Bits()
	text := fmt.Sprintf("/%d and /%d", ipv4, ipv6)
	if j.Areas.IPv4 == 0 && j.Areas.IPv6 == 0 {
		text = "base station, or else " + text
	}
	if j.Areas.VLAN {
		text = "VLAN, " + text
	}
	if _, err := j.Groups.Under(cluster); err != nil {
		return text + " (the groups are finer than the cluster's mask, and are not used)"
	}
	if j.Groups.Group != nil {
		text = "group, " + text
	}
	return text
}

// meanings lists the areas that a typed name may mean. An address may be that of a client.
func (j Judging) meanings(name string, cluster mask.Mask) []congestion.Area {
	named := congestion.ParseArea(name)
	areas := []congestion.Area{named, {Group: name}}
	if !named.Prefix.IsSingleIP() {
		return areas
	}
	address := named.Prefix.Addr()
	if group := j.under(cluster).Areas.Group; group != nil && group(address, netip.Addr{}, 0) != "" {
		areas = append(areas, congestion.Area{Group: group(address, netip.Addr{}, 0)})
	}
	station, client := cluster.Of(address), j.lengths(cluster).Of(address)
	return append(areas, congestion.Area{Prefix: station}, congestion.Area{Prefix: client})
}
