package input

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
)

// rememberEvery is how often, in ticks, rates that are only renewed are noted for the store.
const rememberEvery = 60

// OpenExports listens for flow exports as netflow.Listen does, and decodes them live.
func OpenExports(address string, exporters []string, config netflow.Config) (*Input, error) {
	collector, err := netflow.Listen(address, exporters)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	go collector.Run(ctx)
	config.Live = true
	source := NewExports(config)
	source.Collector, source.stop = collector, stop
	name := "exports to " + collector.Address().String()
	return &Input{Name: name, Start: time.Now(), source: source, tap: true, current: true}, nil
}

// NewExports returns a source with no socket and no clock. Its caller gives it each
// datagram with Take, and calls Look before each of the site's ticks.
func NewExports(config netflow.Config) *Exports {
	source := &Exports{}
	config.OnRecord = source.take
	source.Decoder = netflow.NewDecoder(config)
	return source
}

// Take counts a datagram that arrived at a time in Unix nanoseconds.
func (e *Exports) Take(to *site.Site, from netip.AddrPort, at int64, datagram []byte) {
	e.site = to
	e.record.Late = at < to.LastTick().Time().UnixNano()
	e.Add(from, at, datagram)
}

// Look tells the site what the second that ends at tick lacks. If that makes it missing, it says why.
func (e *Exports) Look(to *site.Site, tick aggregate.Tick) (missing string) {
	blind := e.look(to, tick)
	if blind != "" {
		to.Blind(tick)
	}
	return cmp.Or(blind, to.Loss(tick))
}

// HoldsExports says that a capture is of flow exports, so that a site counts their records and not their frames.
func (in *Input) HoldsExports() { in.captured = NewExports(netflow.Config{}) }

// LookAtCaptured is Exports.Look for such a capture, as long as it lasts. For any other input it does nothing.
func (in *Input) LookAtCaptured(to *site.Site, tick aggregate.Tick) {
	if in.captured != nil && in.latest != 0 && in.end == nil {
		in.captured.Look(to, tick)
	}
}

// Outlived reports whether such a capture has ended, and has left the site's window. A site
// that exports feed is never idle, since it notes in each second what they cannot tell.
func (in *Input) Outlived(by *site.Site) bool {
	last := tickOf(in.latest) + by.Held()
	return in.captured != nil && in.end != nil && by.LastTick().Time().Sub(last.Time()) >= by.Span()
}

// Exports is nil unless the input is flow exports.
func (in *Input) Exports() *Exports {
	source, _ := in.source.(*Exports)
	return source
}

// Exports is the source of a site that routers report to. Each of its frames is
// one datagram, whose records count in the tick in which it arrived.
type Exports struct {
	*netflow.Collector
	*netflow.Decoder
	// Traffic is what the site has counted, scaled.
	Traffic flow.Counts
	stop    context.CancelFunc
	drained int64
	dropped uint64 // by the socket, as of the last look
	memory  atomic.Pointer[netflow.Memory]

	// These describe the datagram at hand.
	from   netip.AddrPort
	site   *site.Site
	record flow.Record

	// The last ticks in which anything came, anything counted, and anything could
	// not be read, and the counts as of the last look.
	heard, counted, undecoded, unrated, unsized aggregate.Tick
	before                                      netflow.Stats
}

// Next implements the source of an Input.
func (e *Exports) Next(f *packet.Frame) error {
	e.drained = e.Drained() // first, so that all it vouches for is in the queue
	datagram, open, err := receive(e.Datagrams())
	if err == nil && !open {
		err = context.Canceled
	}
	e.from, *f = datagram.From, packet.Frame{Time: min(datagram.Time, time.Now().UnixNano()), Data: datagram.Data}
	return err
}

// through allows for the time between a datagram's stamp and its place in the socket.
func (e *Exports) through() int64 { return e.drained - int64(aggregate.Grace/2) }

// Close returns when the port is free.
func (e *Exports) Close() error {
	e.stop()
	for range e.Datagrams() {
		continue
	}
	return nil
}

func (e *Exports) count(to *site.Site, f *packet.Frame) { e.Take(to, e.from, f.Time, f.Data) }

func (e *Exports) take(r *netflow.Record) {
	hasTraffic := r.ForSite(&e.record)
	if !hasTraffic {
		return
	}
	up, down := e.record.Up, e.record.Down
	if r.Unrated || r.Unsized { // the decoder's Doubt allows for it
		e.site.Drop(up.Packets + down.Packets)
		return
	}
	e.Traffic.Bytes += up.Bytes + down.Bytes
	e.Traffic.Packets += up.Packets + down.Packets
	e.site.AddRecord(&e.record)
}

// Remembered is the sampling rates to store, as of a recent tick, or nil. Any
// goroutine may call it, also on a nil Exports.
func (e *Exports) Remembered() *netflow.Memory {
	if e == nil {
		return nil
	}
	return e.memory.Load()
}

func unread(s netflow.Stats) uint64 { return s.Refused + s.UndecodedSets + s.Missed + s.Malformed }

// lookAtSocket may learn of drops in seconds that a node which is behind has yet to close.
// It returns the last of the seconds that may lack exports.
func (e *Exports) lookAtSocket(tick aggregate.Tick) (through aggregate.Tick) {
	if e.Collector == nil {
		return tick
	}
	before := e.dropped
	e.dropped = e.Socket().Dropped
	if e.dropped == before {
		return tick
	}
	e.Dropped(e.dropped - before)
	return max(tick, tickOf(time.Now().UnixNano()))
}

// look finds the site blind when the window holds no sign that the exporters
// work: a router that has stopped looks the same as one with nothing to say.
func (e *Exports) look(to *site.Site, tick aggregate.Tick) (blind string) {
	e.Settle(tick.Time().UnixNano())
	to.SetLinks(e.Links(tick.Time().UnixNano()))
	if e.Learnt() || tick%rememberEvery == 0 {
		e.memory.Store(new(e.Memory()))
	}
	now, before := e.Stats(), e.before
	e.before = now
	through := e.lookAtSocket(tick)
	to.Doubt(e.Doubt(tick.Time().UnixNano()), through)
	if now.Retractions != before.Retractions {
		to.Lose(tick+to.Held(), netflow.Retracted)
	}
	// Each of these held a packet at the least.
	to.Drop(unread(now) - unread(before))
	if now.Datagrams-before.Datagrams > now.Malformed-before.Malformed {
		e.heard = tick
	}
	if now.Records-before.Records > now.Unrated-before.Unrated+now.Unsized-before.Unsized {
		e.counted = tick
	}
	if now.UndecodedSets > before.UndecodedSets {
		e.undecoded = tick
	}
	if now.Unrated > before.Unrated {
		e.unrated = tick
	}
	if now.Unsized > before.Unsized {
		e.unsized = tick
	}
	to.HeardExport(max(e.heard, e.counted))
	switch since := tick - aggregate.Tick(to.Span()/time.Second); {
	case e.counted > since:
		return ""
	case e.unrated > since:
		return "records have come, but not their sampling rate; " +
			"have the exporter send its sampler table, or give --sampling-rate"
	case e.undecoded > since:
		return "records have come, but not their templates; have the exporter send them more often"
	case e.unsized > since:
		return "records have come, but with no byte counter; add one to the exporter's flow record"
	case e.heard <= since && !to.AwaitsExport(tick):
		return "no export has come within the window" + e.leftOut()
	}
	return ""
}

// leftOut names a sender that --exporters refuses, if there has been one.
func (e *Exports) leftOut() string {
	if e.Collector != nil {
		if strangers, last := e.Strangers(); strangers > 0 {
			return fmt.Sprintf(" from within --exporters, which leaves out %v", last)
		}
	}
	return ""
}
