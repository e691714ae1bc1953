//go:build unix

package netflow

import (
	"math"
	"testing"
)

func TestLinksWithNoNameKeepTheirRoutersApart(t *testing.T) {
	r := receiver{zones: map[uint32]string{}}
	if one, other := r.zone(math.MaxInt32), r.zone(math.MaxInt32-1); one == other || r.zone(0) != "" {
		t.Errorf("the zones are %q and %q, and %q for none", one, other, r.zone(0))
	}
}
