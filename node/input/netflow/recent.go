package netflow

import (
	"hash/maphash"
	"time"
)

// seed keys the hashes that stand for flows and paths. Of 64 bits, two meet too
// seldom to matter.
var seed = maphash.MakeSeed()

// A recent is a table that forgets what has not been written lately. Its zero
// value is empty.
type recent[K comparable, V any] struct {
	newer, older map[K]V
	turned       int64 // when newer was begun
}

// A retention says how long a recent keeps an entry at the least: for keep, or
// until most others have been written. It holds up to twice as many.
type retention struct {
	keep time.Duration
	most int
}

func (r *recent[K, V]) get(key K) (V, bool) {
	if value, found := r.newer[key]; found {
		return value, true
	}
	value, found := r.older[key]
	return value, found
}

// put reports whether entries had to be forgotten early.
func (r *recent[K, V]) put(key K, value V, now int64, limit retention) (crowded bool) {
	crowded = len(r.newer) >= limit.most
	if crowded || r.newer == nil || now-r.turned > int64(limit.keep) {
		r.older, r.newer, r.turned = r.newer, r.older, now
		clear(r.newer) // its room will be needed again
		if r.newer == nil {
			r.newer = map[K]V{}
		}
	}
	r.newer[key] = value
	return crowded
}
