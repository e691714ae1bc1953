package overlap

import (
	"fmt"
	"testing"

	"github.com/treeline-net/treeline/dht"
)

func TestOneSmallFlowAtManySitesIsNoEvidence(t *testing.T) {
	samples := make([]Sample, 2)
	for zone := range samples {
		samples[zone].Level = MaxLevel / 4
		for site := range 5 {
			name := dht.Site(fmt.Sprintf("z%d/s%d", zone, site))
			samples[zone].Entries = append(samples[zone].Entries, Entry{Flow: 7, Site: name, Points: 1, Mark: 9})
		}
	}
	if pairs, _ := Match(samples); len(pairs) > 0 {
		t.Errorf("they share traffic: %v", pairs)
	}
}
