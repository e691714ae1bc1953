package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

// eventBacklog is the most events that wait for the engine. Past it, streams
// stop reading, and their peers' queues fill in turn.
const eventBacklog = 256

// MaxInbound is the most streams that peers may have open to one node.
const MaxInbound = 1 << 14

// Config sets up a Table.
type Config struct {
	Site dht.Site
	Dialer
	// Unpaced lifts the limits on rate, for a replay.
	Unpaced bool
	Log     *slog.Logger
}

// A Table holds a node's open streams. Only Accept and Events are safe to call
// outside the goroutine that owns the engine.
type Table struct {
	// Addresses says where each peer serves.
	Addresses map[dht.Site]netip.AddrPort

	config    Config
	inbound   atomic.Int64
	events    chan Event
	ctx       context.Context
	stop      context.CancelFunc
	dialers   sync.WaitGroup
	open      map[aggregate.Stream]*link
	total     traffic
	badFrames uint64
}

// NewTable returns a table with no streams.
func NewTable(config Config) *Table {
	ctx, stop := context.WithCancel(context.Background())
	return &Table{
		config: config, ctx: ctx, stop: stop,
		events: make(chan Event, eventBacklog), open: map[aggregate.Stream]*link{},
	}
}

// Close ends every stream.
func (t *Table) Close() {
	t.stop()
	t.dialers.Wait()
}

// Events yields what must be passed to Deliver.
func (t *Table) Events() <-chan Event { return t.events }

// A Receiver is what a Table needs of an aggregate.Engine.
type Receiver interface {
	Receive(now time.Time, stream aggregate.Stream, frame aggregate.Frame)
	Lose(now time.Time, stream aggregate.Stream)
}

// Deliver tells the engine of an event, unless its stream has been closed or
// replaced since. It returns the cause if the event is the loss of a stream.
func (t *Table) Deliver(event Event, engine Receiver, now time.Time) error {
	l := event.link
	current := t.open[l.stream]
	switch {
	case event.frame == nil && event.lost == nil:
		if current != nil {
			current.cancel(errors.New("the peer has opened another stream"))
			engine.Lose(now, l.stream)
		}
		t.open[l.stream] = l
	case current != l:
	case event.frame != nil:
		engine.Receive(now, l.stream, *event.frame)
	default:
		delete(t.open, l.stream)
		engine.Lose(now, l.stream)
		t.note(l.stream, event.lost)
		return fmt.Errorf("lost the stream with %s: %w", l.stream.Peer, event.lost)
	}
	return nil
}

// Dispatch closes the streams that the engine has given up, and sends its frames.
func (t *Table) Dispatch(out aggregate.Output) {
	for _, closure := range out.Close {
		cause := errors.New("it was idle or silent")
		if closure.Fault != nil {
			cause = fmt.Errorf("%w: %w", errBadFrame, closure.Fault)
		}
		if l := t.open[closure.Stream]; l != nil {
			delete(t.open, closure.Stream)
			l.cancel(cause)
			t.note(closure.Stream, cause)
		}
	}
	for _, envelope := range out.Send {
		l := t.open[envelope.Stream]
		if l == nil && !envelope.Stream.Inbound {
			l = t.newLink(envelope.Stream)
			t.open[l.stream] = l
			address := t.Addresses[l.stream.Peer]
			t.dialers.Go(func() { t.dial(l, address) })
		}
		if l != nil {
			l.enqueue(envelope.Frame)
		}
	}
}

func (t *Table) note(stream aggregate.Stream, cause error) {
	level := slog.LevelDebug
	if errors.Is(cause, errBadFrame) {
		t.badFrames++
		level = slog.LevelWarn
	}
	t.config.Log.Log(t.ctx, level, "dropped a stream", "peer", stream.Peer, "inbound", stream.Inbound, "cause", cause)
}

func (t *Table) newLink(stream aggregate.Stream) *link {
	l := &link{
		stream: stream, opened: time.Now(), queue: make(chan aggregate.Frame, MaxQueued),
		traffic: &traffic{}, total: &t.total,
	}
	if !t.config.Unpaced {
		l.frames = rate.NewLimiter(MaxFrameRate, burst*MaxFrameRate)
		l.bytes = rate.NewLimiter(MaxByteRate, burst*MaxByteRate)
	}
	l.ctx, l.cancel = context.WithCancelCause(t.ctx)
	return l
}

func (t *Table) post(event Event) {
	select {
	case t.events <- event:
	case <-t.ctx.Done():
	}
}

// Describe fills in what a node's status says about its streams.
func (t *Table) Describe(status *treelinev1.StatusResponse) {
	status.Total, status.BadFrames = t.total.describe(), t.badFrames
	for _, stream := range slices.SortedFunc(maps.Keys(t.open), aggregate.Stream.Compare) {
		l := t.open[stream]
		status.Links = append(status.Links, &treelinev1.Link{
			Peer: string(stream.Peer), Inbound: stream.Inbound, Opened: timestamppb.New(l.opened), Traffic: l.traffic.describe(),
		})
	}
}
