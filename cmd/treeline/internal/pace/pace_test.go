package pace

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestOnlyALargeHeapWithFewPointersIsCollectedSooner(t *testing.T) {
	for _, c := range []struct {
		live, scanned uint64
		want          int
	}{{0, 0, 100}, {6 << 20, 1 << 20, 100}, {250 << 20, 2 << 20, 4}, {1 << 30, 1 << 29, 100}, {1 << 40, 0, 1}} {
		if got := percent(c.live, c.scanned); got != c.want {
			t.Errorf("%d bytes, of which %d are scanned: %d%%, want %d%%", c.live, c.scanned, got, c.want)
		}
	}
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	collectUntil := func(holds func(percent uint64) bool) {
		now := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for metrics.Read(now); !holds(now[0].Value.Uint64()); metrics.Read(now) {
			runtime.GC()
		}
	}
	t.Setenv("GOGC", "")
	Collections()
	table := make([]byte, 128<<20)
	collectUntil(func(percent uint64) bool { return percent < 20 })
	runtime.KeepAlive(table)
	collectUntil(func(percent uint64) bool { return percent == 100 })
}
