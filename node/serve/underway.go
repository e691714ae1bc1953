package serve

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/query/admission"
)

// Limits on the calls that ask other nodes about a tree, its sites or their status.
const (
	MaxInquiries = 256 // under way for one zone
	// inquiryHold is how long one keeps its worker. That is enough for peers that are near
	// and well, so that a flood of such calls takes its turn in the queue.
	inquiryHold = 10 * time.Millisecond
)

// zonesAtLimit is how many zones can have their fill of one kind of call at once.
const zonesAtLimit = 4

// underWay counts one kind of call that waits for other nodes. It counts by zone, so that
// the calls which a frozen site holds up leave room for those about other sites.
type underWay struct {
	mu     sync.Mutex
	total  int
	byZone map[dht.Vertex]int
}

// enter fails with noRoom. If it does not, the caller must leave.
func (u *underWay) enter(zone dht.Vertex, limit int, what string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byZone[zone] >= limit || u.total >= zonesAtLimit*limit {
		return noRoom(fmt.Sprintf("this node has too many %s under way", what))
	}
	if u.byZone == nil {
		u.byZone = map[dht.Vertex]int{}
	}
	u.total++
	u.byZone[zone]++
	return nil
}

func (u *underWay) leave(zone dht.Vertex) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.total--
	u.byZone[zone]--
	if u.byZone[zone] == 0 {
		delete(u.byZone, zone)
	}
}

// admitInquiry is admit for a call that asks other nodes. If they are slow, it gives up its worker.
func admitInquiry[Response any](
	ctx context.Context, a *Admission, class admission.Class, about string, call func() (Response, error),
) (response Response, err error) {
	zone, _ := dht.ParseZone(about) // the call says what is wrong with it
	done := make(chan struct{})
	_, refused := admit(ctx, a, class, func() (any, error) {
		if err := a.inquiries.enter(zone, within(MaxInquiries, class), "calls to other nodes"); err != nil {
			return nil, err
		}
		go func() {
			defer close(done)
			defer a.inquiries.leave(zone)
			response, err = call()
		}()
		select {
		case <-done:
		case <-time.After(inquiryHold):
		}
		return nil, nil
	})
	if refused != nil {
		return response, refused
	}
	<-done
	return response, err
}
