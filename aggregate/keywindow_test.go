package aggregate

import (
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/precision"
)

// A window of variances is never listed, and must not pay for keeping track.
func TestNoKeyIsNearUntilTheFirstList(t *testing.T) {
	w := newKeyWindow(&layout{Spec: Spec{Window: time.Minute, Every: time.Second}})
	w.open.Add([]byte("heavy"), 1000)
	w.open.Add([]byte("light"), 1)
	w.close()
	if len(w.near) > 0 {
		t.Errorf("%d keys are near", len(w.near))
	}
	keys, floor := w.list(nil, 100, nil)
	if want := (keyList{{keyOf("heavy"), precision.Exactly(1000)}}); !slices.Equal(keys, want) || floor < 1 || floor > 100 {
		t.Errorf("it lists %v over a floor of %d", keys, floor)
	}
}
