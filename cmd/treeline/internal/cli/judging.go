package cli

import (
	"github.com/spf13/pflag"

	"github.com/treeline-net/treeline/node/config"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/congestion"
)

// JudgingFlags say how a node, or analyze, judges congestion.
type JudgingFlags struct {
	areas, groups, capacity string
	areaCapacities          []string
}

// Register adds the flags.
func (f *JudgingFlags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.areas, "areas", "auto", "the `kind` of the areas that are judged apart: "+
		"auto (base stations, or else /24 and /48), vlan, or prefix lengths like 22,44")
	flags.StringVar(&f.groups, "area-groups", "",
		"a `file` of lines like \"10.0.0.0/28 harbour\", which make named areas of base stations or clients")
	config.MarkPaths(flags, "area-groups")
	flags.StringVar(&f.capacity, "capacity", "",
		"the `rate` that the site can carry in each direction, like 10Gbit/s, or down and up, like 1Gbit/s:200Mbit/s")
	flags.StringSliceVar(&f.areaCapacities, "area-capacity", nil,
		"`[area=]rate`, as for --capacity: of each area, of each within a prefix, or of a named one; may be repeated")
}

// Judging checks the flags, and reads the files that they name.
func (f *JudgingFlags) Judging() (judging site.Judging, err error) {
	judging.Areas, err = parseAreas(f.areas)
	if err != nil {
		return judging, err
	}
	if f.groups != "" {
		judging.Groups, err = metric.ReadGroups(f.groups)
		if err != nil {
			return judging, setting.Errorf("area-groups", "bad --area-groups: %w", err)
		}
	}
	if f.capacity != "" {
		judging.Capacity, err = parseCapacity(f.capacity)
		if err != nil {
			return judging, setting.Errorf("capacity", "bad --capacity %.60q; %w", f.capacity, err)
		}
	}
	if len(f.areaCapacities) > 0 {
		judging.CapacityOf, err = parseAreaCapacities(f.areaCapacities, judging)
	}
	return judging, err
}

func parseAreas(typed string) (congestion.Areas, error) {
	switch spelling.Tidy(typed) {
	case "auto", "":
		return congestion.Areas{}, nil
	case "vlan", "vlans":
		return congestion.Areas{VLAN: true}, nil
	}
	lengths, err := mask.Parse(typed)
	ipv4, ipv6 := lengths.Bits()
	// Several clients must fit in an area, and an IPv6 client is a /64.
	if err != nil || ipv4 < 1 || ipv4 > 30 || ipv6 < 1 || ipv6 > 62 {
		return congestion.Areas{}, setting.Errorf("areas", "bad --areas %.40q; give auto, vlan, or prefix lengths "+
			"of up to 30 for IPv4 and 62 for IPv6, like 22,44; a file goes after --area-groups", typed)
	}
	return congestion.Areas{IPv4: ipv4, IPv6: ipv6}, nil
}
