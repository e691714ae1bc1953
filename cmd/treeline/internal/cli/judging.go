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
	areas, groups string
}

// Register adds the flags.
func (f *JudgingFlags) Register(flags *pflag.FlagSet) {
	flags.StringVar(&f.areas, "areas", "auto", "the `kind` of the areas that are judged apart: "+
		"auto (base stations, or else /24 and /48), vlan, or prefix lengths like 22,44")
	flags.StringVar(&f.groups, "area-groups", "",
		"a `file` of lines like \"10.0.0.0/28 harbour\", which make named areas of base stations or clients")
	config.MarkPaths(flags, "area-groups")
}

// Judging checks the flags, and reads the files that they name.
func (f *JudgingFlags) Judging() (judging site.Judging, err error) {
	judging.Areas, err = parseAreas(f.areas)
	if err != nil || f.groups == "" {
		return judging, err
	}
	judging.Groups, err = metric.ReadGroups(f.groups)
	if err != nil {
		return judging, setting.Errorf("area-groups", "bad --area-groups: %w", err)
	}
	return judging, nil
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
