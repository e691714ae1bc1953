package floodbench

import (
	"fmt"
	"strings"

	"github.com/treeline-net/treeline/testnet/surge"
)

// A setting is some lines of fastnetmon's file. Its thresholds are all for one host, but
// a group can give other ones to the hosts of some subnets.
type setting struct {
	name, lines string
	exempt      []string // networks that it does not watch
}

func settingsFor(play *surge.Play) []setting {
	const quick, slow = "average_calculation_time = 1\n", "average_calculation_time = 5\n"
	return []setting{
		{name: "as shipped", lines: slow + "ban_for_bandwidth = on\nthreshold_mbps = 1000\n" + threshold("", "", 20_000)},
		{name: "20k", lines: quick + threshold("", "", 20_000)},
		{name: "10k", lines: quick + threshold("", "", 10_000)},
		{name: "5k", lines: quick + threshold("", "", 5000)},
		{name: "UDP 5k", lines: quick + threshold("", "udp_", 5000)},
		withHindsight("subnets, 5k", quick+threshold("", "", 5000), play),
		withHindsight("subnets, 1k", quick+threshold("", "", 1000), play),
	}
}

// threshold is in packets a second. Its group and its protocol are empty, or end in "_".
func threshold(group, protocol string, packets int) string {
	return fmt.Sprintf("%[1]sban_for_%[2]spps = on\n%[1]sthreshold_%[2]spps = %[3]d\n", group, protocol, packets)
}

// withHindsight gives the subnets in which nothing is attacked a threshold that none of their surges reaches.
// No operator knows that beforehand, so it bounds what tuning can do. A group cannot hold IPv6, which is exempted.
func withHindsight(name, lines string, play *surge.Play) setting {
	s := setting{name: name}
	var busy []string
	for _, scene := range append([]*surge.Scene{play.Usual}, play.Scenes...) {
		switch {
		case scene.IsAttack():
		case scene.Local.Addr().Is4():
			busy = append(busy, scene.Local.String())
		default:
			s.exempt = append(s.exempt, scene.Local.String())
		}
	}
	s.lines = lines + "hostgroup = busy:" + strings.Join(busy, ",") + "\nbusy_enable_ban = on\n" +
		threshold("busy_", "", 200_000)
	return s
}
