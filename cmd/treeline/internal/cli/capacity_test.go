package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/congestion"
)

func judgingOf(t *testing.T, args ...string) (site.Judging, error) {
	groups := filepath.Join(t.TempDir(), "groups.txt")
	if err := os.WriteFile(groups, []byte("10.9.0.0/24 Old Harbour\n10.8.0.0/24 hill\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var f JudgingFlags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.Register(flags)
	if err := flags.Parse(append(args, "--area-groups", groups)); err != nil {
		t.Fatal(err)
	}
	return f.Judging()
}

func TestAnAreaHasTheNarrowestCapacityStated(t *testing.T) {
	judging, err := judgingOf(t, "--areas=vlan", "--capacity= 10 GBPS : 2Gbit/s",
		"--area-capacity=1Mbit/s:2Mbit/s, 10.0.0.0/8=3Mbit/s,10.1.0.0/16 = 4Mbit/s:None",
		"--area-capacity=10.1.0.7=none,VLAN:12=5Mbit/s,OLD HARBOUR=6Mbit/s,2001:DB8::/32=7Mbit/s")
	if err != nil || judging.Capacity != (congestion.Capacity{Down: 10e9, Up: 2e9}) {
		t.Fatal(judging.Capacity, err)
	}
	for name, want := range map[string][2]float64{
		"100.64.0.0/24": {1, 2}, "hill": {1, 2}, "vlan:13": {1, 2}, "(others)": {},
		"10.2.0.0/24": {3, 3}, "10.1.0.8": {4, 0}, "10.1.0.0/24": {4, 0}, "10.1.0.7": {},
		"vlan:12": {5, 5}, "old harbour": {6, 6}, "2001:db8:1::/48": {7, 7},
	} {
		if got := judging.CapacityOf(congestion.ParseArea(name)); got.Down != want[0]*1e6 || got.Up != want[1]*1e6 {
			t.Errorf("%s: got %v, want %v Mbit/s", name, got, want)
		}
	}
}

func TestACapacityThatWouldBeMisreadIsRefused(t *testing.T) {
	for args, want := range map[string]string{
		"--capacity=10G":                                  "give a rate in bits",
		"--capacity=100Mb/s":                              "give a rate in bits",
		"--capacity=1Gbit/s:":                             "give a rate in bits",
		"--capacity=1Gbit/s,2Gbit/s":                      "one down and one up",
		"--capacity=0bit/s":                               "from 1kbit/s",
		"--capacity=-1Gbit/s":                             "from 1kbit/s",
		"--area-capacity=1,5Gbit/s":                       "give a rate in bits",
		"--area-capacity=1Gbit/s,2Gbit/s":                 "DOWN:UP",
		"--area-capacity=harbor=1Gbit/s":                  "a name from --area-groups",
		"--area-capacity==1Gbit/s":                        "before the =",
		"--area-capacity=vlan:3=1Gbit/s":                  "--areas vlan",
		"--area-capacity=10.0.0.1/8=1Gbit/s":              "10.0.0.0/8",
		"--areas=22,44 --area-capacity=10.0.0.0/24=1Gbps": "only a part of an area",
	} {
		if _, err := judgingOf(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
