package query

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/priority"
)

// Limits on the calls that wait for other nodes, each for one zone.
const (
	MaxBreakdowns   = 8 // queries that ask the sites
	MaxQuestions    = 16
	MaxHistoryReads = 16
	MaxInquiries    = 256 // calls about a tree, its sites or their status
)

// inquiryHold is how long an inquiry keeps its worker. That is enough for peers that are
// near and well, so that a flood of such calls takes its turn in the queue.
const inquiryHold = 10 * time.Millisecond

// zonesAtLimit is how many zones can have their fill of one kind of call at once.
const zonesAtLimit = 4

// inFlight counts one kind of call that waits for other nodes. It counts by zone, so that
// the calls which a frozen site holds up leave room for those about other sites.
type inFlight struct {
	mu     sync.Mutex
	total  int
	byZone map[dht.Vertex]int
}

// enter fails with noRoom. If it does not, the caller must leave.
func (f *inFlight) enter(zone dht.Vertex, limit int, what string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byZone[zone] >= limit || f.total >= zonesAtLimit*limit {
		return noRoom(fmt.Sprintf("this node has too many %s under way", what))
	}
	if f.byZone == nil {
		f.byZone = map[dht.Vertex]int{}
	}
	f.total++
	f.byZone[zone]++
	return nil
}

func (f *inFlight) leave(zone dht.Vertex) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.total--
	f.byZone[zone]--
	if f.byZone[zone] == 0 {
		delete(f.byZone, zone)
	}
}

// AdmitHistoryRead is Admit for a read of history, which needs a worker only to begin.
func (a *Admission) AdmitHistoryRead(ctx context.Context, class priority.Class, zone dht.Vertex, f func()) error {
	err := a.Admit(ctx, class, func() error { return a.historyReads.enter(zone, MaxHistoryReads, "reads of history") })
	if err != nil {
		return err
	}
	defer a.historyReads.leave(zone)
	f()
	return nil
}

// AdmitInquiry is Admit for a call that asks other nodes. If they are slow, it gives up its worker.
func (a *Admission) AdmitInquiry(ctx context.Context, class priority.Class, zone dht.Vertex, f func() error) error {
	var result error
	done := make(chan struct{})
	refused := a.Admit(ctx, class, func() error {
		if err := a.inquiries.enter(zone, within(MaxInquiries, class), "calls to other nodes"); err != nil {
			return err
		}
		go func() {
			defer close(done)
			defer a.inquiries.leave(zone)
			result = f()
		}()
		select {
		case <-done:
		case <-time.After(inquiryHold):
		}
		return nil
	})
	if refused != nil {
		return refused
	}
	<-done
	return result
}
