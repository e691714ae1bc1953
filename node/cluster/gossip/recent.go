package gossip

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// warningPause is the time between two warnings of one trouble.
	warningPause = 10 * time.Minute
	maxRecent    = 1024
)

// A recent is a set whose keys lapse. When it is full it takes no more.
type recent struct {
	life time.Duration

	mu    sync.Mutex
	added map[string]time.Time
}

func newRecent(life time.Duration) *recent { return &recent{life: life, added: map[string]time.Time{}} }

// add reports whether it took the key as a new one.
func (r *recent) add(key string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lapse()
	if _, found := r.added[key]; found || len(r.added) >= maxRecent {
		return false
	}
	r.added[key] = time.Now()
	return true
}

func (r *recent) has(key string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	added, found := r.added[key]
	return found && time.Since(added) < r.life
}

func (r *recent) keys() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lapse()
	return slices.Collect(maps.Keys(r.added))
}

func (r *recent) lapse() {
	maps.DeleteFunc(r.added, func(_ string, added time.Time) bool { return time.Since(added) >= r.life })
}
