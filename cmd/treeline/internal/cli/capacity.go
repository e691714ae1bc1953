package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/congestion"
)

const (
	leastCapacity, mostCapacity = 1e3, 1e15 // in bit/s
	maxAreaCapacities           = congestion.DefaultMaxAreas
)

var errCapacity = errors.New("give a rate in bits, like 10Gbit/s, or one down and one up, like 300Mbit/s:50Mbit/s")

// parseCapacity reads one rate for each direction, or DOWN:UP, of which one may be "none".
func parseCapacity(typed string) (c congestion.Capacity, err error) {
	down, up, both := strings.Cut(typed, ":")
	if !both {
		up = down
	}
	c.Down, err = parseRate(down)
	if err != nil {
		return c, err
	}
	c.Up, err = parseRate(up)
	return c, err
}

func parseRate(typed string) (float64, error) {
	if spelling.Tidy(typed) == "none" {
		return 0, nil
	}
	rate, err := units.BitRate(typed)
	if err != nil {
		return 0, errCapacity
	}
	if rate < leastCapacity || rate > mostCapacity {
		return 0, errors.New("give a rate from 1kbit/s to 1000Tbit/s, or none")
	}
	return rate, nil
}

// areaCapacities are as stated. An area has that of its name, or else of the longest prefix that holds it,
// or else that of every area.
type areaCapacities struct {
	named  map[congestion.Area]congestion.Capacity // the zero Area stands for every one
	within bart.Table[congestion.Capacity]
}

func (a *areaCapacities) of(area congestion.Area) congestion.Capacity {
	if c, ok := a.named[area]; ok || area == congestion.Others {
		return c
	}
	if c, ok := a.within.LookupPrefix(area.Prefix); ok {
		return c
	}
	return a.named[congestion.Area{}]
}

// parseAreaCapacities reads items of the form [AREA=]CAPACITY, for the areas that judging makes.
func parseAreaCapacities(items []string, judging site.Judging) (func(congestion.Area) congestion.Capacity, error) {
	if len(items) > maxAreaCapacities {
		return nil, setting.Errorf("area-capacity", "--area-capacity has over %d items; state one for a prefix of areas",
			maxAreaCapacities)
	}
	a := &areaCapacities{named: map[congestion.Area]congestion.Capacity{}}
	for _, item := range items {
		if err := a.add(item, judging); err != nil {
			return nil, setting.Errorf("area-capacity", "bad --area-capacity %.60q; %w", item, err)
		}
	}
	return a.of, nil
}

func (a *areaCapacities) add(item string, judging site.Judging) error {
	cut := strings.LastIndex(item, "=")
	c, err := parseCapacity(item[cut+1:])
	if err != nil {
		return err
	}
	var area congestion.Area
	if cut >= 0 {
		area, err = areaNamed(field.GroupName(item[:cut]), judging)
		if err != nil {
			return err
		}
	}
	if before, stated := a.named[area]; stated && before != c {
		return errors.New("another item is about the same areas; write the two directions as DOWN:UP")
	}
	a.named[area] = c
	if area.Prefix.IsValid() {
		a.within.Insert(area.Prefix, c)
	}
	return nil
}

// areaNamed refuses a name that no area can have, since its capacity would be lost unseen.
func areaNamed(name string, judging site.Judging) (congestion.Area, error) {
	if slices.Contains(judging.Groups.GroupNames, name) {
		return congestion.Area{Group: name}, nil
	}
	area := congestion.ParseArea(name)
	switch {
	case area.VLAN != 0 && !judging.Areas.VLAN:
		return area, errors.New("VLANs are areas only with --areas vlan")
	case area.VLAN != 0:
		return area, nil
	case !area.Prefix.IsValid():
		return area, errors.New("before the = goes a prefix, a base station, vlan:NUMBER or a name from --area-groups")
	}
	prefix, err := spelling.ExactPrefix(name)
	if err != nil {
		return area, err
	}
	if longest := longestArea(prefix, judging.Areas); prefix.Bits() > longest {
		return area, fmt.Errorf("that is only a part of an area, which --areas makes a /%d", longest)
	}
	return congestion.Area{Prefix: prefix}, nil
}

// longestArea is that of a base station, unless prefix lengths were chosen.
func longestArea(of netip.Prefix, areas congestion.Areas) int {
	switch {
	case areas.IPv4 == 0 && areas.IPv6 == 0:
		return of.Addr().BitLen()
	case of.Addr().Is4():
		return areas.IPv4
	}
	return areas.IPv6
}
