package history

import (
	"fmt"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

func TestACoarseRowKeepsHowSureItIs(t *testing.T) {
	given := &aggregate.Answer{
		Sites: 30, Keyed: true, Floor: 50, Confidence: 0.999, Caveats: aggregate.Caveats{Lag: 60},
		Causes: []aggregate.Cause{aggregate.BySampling, aggregate.ByOverlap},
	}
	for i := range uint64(30) {
		given.Overlapping = append(given.Overlapping, dht.Site(fmt.Sprint("s", 10+i)))
		given.Top = append(given.Top, aggregate.KeyRange{Key: fmt.Sprint(i), Range: precision.Range{Hi: 100 - i}})
	}
	kept := api.DecodeAnswer(trimKeys(new(Tracker).Row(given), 3).GetAnswer())
	if kept.Confidence != 0.999 || kept.Lag != 60 || !slices.Equal(kept.Causes, given.Causes) ||
		!slices.Equal(kept.Overlapping, given.Overlapping[:MaxMissing]) || kept.Floor != 97 {
		t.Errorf("got %+v", kept)
	}
}
