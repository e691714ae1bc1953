package site

import (
	"context"
	"errors"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/site/siterules"
)

// ErrBusy refuses a Read or a Why that finds no room to wait.
var ErrBusy = errors.New("too many queries wait for this site")

// An Inbox is how other goroutines reach a live site. What they leave in it waits for
// the site's next tick. It is safe for concurrent use, and outlasts a Site that starts
// again because the clock has been set.
type Inbox struct {
	name    dht.Site
	points  points
	events  siterules.Events
	reads   reads
	whys    chan why
	relearn chan chan struct{}
}

// NewInbox returns one that stamps points and events with the time from now.
func NewInbox(name dht.Site, now func() time.Time) *Inbox {
	in := &Inbox{name: name, whys: make(chan why, maxWhys), relearn: make(chan chan struct{})}
	in.points.now, in.events.Now = now, now
	return in
}

// AddPoints takes all the points, which must fit the metric, or none.
func (in *Inbox) AddPoints(m *metric.Metric, points []metric.Point) error {
	return in.points.add(m, points)
}

// AddEvents takes all the events, for the files of a set that declare them, or none.
func (in *Inbox) AddEvents(set *catalog.Set, events []*treelinev1.Event) error {
	return in.events.Add(set, in.name, events)
}

// Clear drops the points and events that wait, as is needed when their seconds were misnamed.
func (in *Inbox) Clear() {
	in.points.clear()
	in.events.Clear()
}

// Relearn makes the site forget its congestion baselines at its next tick, and waits for its Reply.
func (in *Inbox) Relearn(ctx context.Context) error {
	done := make(chan struct{})
	select {
	case in.relearn <- done:
		<-done
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Site) relearnIfAsked() {
	select {
	case s.relearnt = <-s.config.Inbox.relearn:
		s.verdicts.forget()
		s.floods.watch.Relearn()
	default:
	}
}

// Reply answers those who wait in the Inbox. It follows each Tick of a site that has
// one, once the caller has passed on the windows and the Status.
func (s *Site) Reply() {
	if s.relearnt != nil {
		close(s.relearnt)
		s.relearnt = nil
	}
	s.answerReads()
	s.answerWhys()
}
