// Package pace keeps garbage from doubling the memory of a process with large tables.
//
// Go collects when the heap has doubled, which suits a heap whose every byte must be scanned. The
// tables of flows and keys hold no pointers, so a collection takes a few milliseconds however large they are.
package pace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastGarbage may always gather between two collections, unless the heap is smaller.
const leastGarbage = 8 << 20

// firstPercent puts the first collection off until the heap has 16 MB, which a short command never reaches.
const firstPercent = 400

// Collections sets their pace anew after each one, unless the user has set GOGC.
func Collections() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(firstPercent)
		awaitCollection()
	}
}

func awaitCollection() { runtime.AddCleanup(new(*byte), adjust, struct{}{}) }

func adjust(struct{}) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(percent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	awaitCollection()
}

// percent allows garbage in proportion to what must be scanned, and never more than Go would.
func percent(live, scanned uint64) int {
	garbage := max(2*scanned, leastGarbage)
	return int(min(100*garbage/max(live, 1)+1, 100))
}
