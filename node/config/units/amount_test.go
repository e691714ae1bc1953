package units_test

import (
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/config/units"
)

func TestAmounts(t *testing.T) {
	for want, spellings := range map[string][]string{
		"1500":            {"1500", " 1.5e3 "},
		"800 Mbit/s":      {"800Mbit/s", "800 MBIT/S", "800mbps", "0.8 Gbps", "100MB/s", "1e8 bytes/s"},
		"1.001 Gbit/s":    {"1001Mbit/s"},
		"50 kpps":         {"50kpps", "50 KPPS", "0.05Mpps", "50000 packets/s"},
		"15000/s":         {"15000/s", "15k/s", "15000 /S"},
		"12.5 sessions/s": {"12.5 Sessions/s"},
		"60 MB":           {"60MB", "60mb", "60000000 bytes"},
		"250 ms":          {"250ms", "0.25 s", "250000us"},
	} {
		for _, text := range append(spellings, want) {
			if got, err := units.ParseAmount(text); err != nil || got.String() != want {
				t.Errorf("%q is %v, %v; want %s", text, got, err, want)
			}
		}
	}
	for want, spellings := range map[string][]string{
		"bits or bytes": {"800Mb/s", "800mb/s", "10Gb", "100MBps"},
		"a rate like":   {"", "Mbit/s", "5M", "800Mbit", "1,500", "NaN", "infpps", "5/min", "60MiB", "x y/s"},
	} {
		for _, text := range spellings {
			if got, err := units.ParseAmount(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q is %v, %v; want an error with %q", text, got, err, want)
			}
		}
	}
}
