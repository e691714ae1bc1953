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
	// warningLife is how long a trouble is shown, and outlasts the pause between two calls or exchanges.
	warningLife = time.Minute
	maxRecent   = 1024
)

// A recent is a set whose keys lapse. When it is full it takes no more.
type recent struct {
	life time.Duration

	mu    sync.Mutex
	added map[string]time.Time
}

func newRecent(life time.Duration) *recent { return &recent{life: life, added: map[string]time.Time{}} }

// add begins a key's life anew, and reports whether there was room.
func (r *recent) add(key string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lapse()
	_, found := r.added[key]
	if !found && len(r.added) >= maxRecent {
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
	return slices.Sorted(maps.Keys(r.added))
}

func (r *recent) lapse() {
	maps.DeleteFunc(r.added, func(_ string, added time.Time) bool { return time.Since(added) >= r.life })
}
