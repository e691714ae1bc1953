package main

import (
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestRequiredCoverage(t *testing.T) {
	for _, c := range []struct {
		required        string
		sites, expected uint32
		met             bool
	}{
		{"100%", 12, 12, true}, {"100%", 9999, 10000, false}, {"100%", 0, 0, false},
		{"99.9%", 999, 1000, true}, {"99.9%", 998, 1000, false}, {" 29 % ", 29, 100, true},
		{"66.7%", 2, 3, false}, {"0%", 0, 3, true},
	} {
		var flag coverageFlag
		if err := flag.Set(c.required); err != nil {
			t.Fatal(err)
		}
		if err := flag.check(&treelinev1.Coverage{Sites: c.sites, Expected: c.expected}); (err == nil) != c.met {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
