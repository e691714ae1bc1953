package siterules

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/event"
)

// Limits on applications' events that wait for their tick, which is for about a second.
// An event counts once for each file that it goes to.
const (
	MaxWaiting      = 1 << 18
	MaxWaitingBytes = 64 << 20
)

// ErrFull refuses events that would pass one of those limits.
var ErrFull = errors.New("the site has taken all the events that it can in this second; send again in a moment")

// Events holds applications' events until their second ends. It is safe for concurrent use.
type Events struct {
	Now func() time.Time

	mu      sync.Mutex
	waiting []arrival // by time
	bytes   int
	last    event.Time // given to an event, or taken
}

type arrival struct {
	event.Event
	file  uint64
	set   *catalog.Set // whose files were offered the event
	bytes int
}

// Add takes all the events or none. Each gets the time of day, and a later one
// than the event before it, so a SEQ sees them in the order in which they were sent.
func (q *Events) Add(set *catalog.Set, site dht.Site, events []*treelinev1.Event) error {
	if len(events) > api.MaxEvents {
		return fmt.Errorf("%d events are over the limit of %d in one call; send fewer at once", len(events), api.MaxEvents)
	}
	var arrivals []arrival
	bytes := 0
	for i, m := range events {
		size := proto.Size(m)
		err := set.Admit(site, m, func(f *catalog.File, ev event.Event) {
			ev.Time = event.Time(i + 1)
			arrivals, bytes = append(arrivals, arrival{ev, f.Hash, set, size}), bytes+size
		})
		if err != nil && len(events) > 1 {
			return fmt.Errorf("event %d: %w", i+1, err)
		} else if err != nil {
			return err
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting)+len(arrivals) > MaxWaiting || q.bytes+bytes > MaxWaitingBytes {
		return ErrFull
	}
	start := max(q.last, event.At(q.Now()))
	for i := range arrivals {
		arrivals[i].Time += start
	}
	q.waiting, q.bytes, q.last = append(q.waiting, arrivals...), q.bytes+bytes, start+event.Time(len(events))
	return nil
}

// Clear drops what is waiting, as is needed when the clock has been set.
func (q *Events) Clear() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting, q.bytes, q.last = nil, 0, 0
}

// missed reports whether some events came before the file was there to take them.
func (r *running) missed(arrivals []arrival) bool {
	var checked *catalog.Set
	for i := range arrivals {
		if set := arrivals[i].set; set != checked {
			then := set.Find(r.name)
			if then == nil || then.Hash != r.hash {
				return true
			}
			checked = set
		}
	}
	return false
}

func (q *Events) takeThrough(end event.Time) (taken []arrival) {
	if q == nil {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	count := 0
	for ; count < len(q.waiting) && q.waiting[count].Time <= end; count++ {
		q.bytes -= q.waiting[count].bytes
	}
	taken, q.waiting, q.last = q.waiting[:count], slices.Clone(q.waiting[count:]), max(q.last, end)
	return taken
}
