package kept

import (
	"math"
	"sync"
	"time"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
)

// Causes of gaps.
const (
	tooFast   = "flows came faster than they could be written; give the node a faster disk or more CPU"
	noPackets = "an exporter counts bytes alone"
)

// A second is the rows and notes of one tick, while they are in no file.
type second struct {
	Span  // holds the times of both
	pages []*rows.Batch
	notes notes
	mask  mask.Mask // the cluster's at the time, which the pages do not have yet
	rows  int
	size  int  // of the pages, in bytes
	lent  bool // a question may be reading the pages, so they must not be used again
}

func spanOf(seconds []*second) (all Span) {
	for _, s := range seconds {
		all = all.join(s.Span)
	}
	return all
}

var spentPages = sync.Pool{New: func() any { return new(rows.Batch) }}

// release gives up the pages.
func (s *second) release() {
	if !s.lent {
		for _, page := range s.pages {
			page.Reset()
			spentPages.Put(page)
		}
	}
}

// A recorder is a site.Keeper. It makes rows of a site's traffic, and hands them over at
// each tick. It belongs to the site's goroutine.
type recorder struct {
	take func(*second)
	room func() int // for the next second's pages, in bytes

	open         *second
	page         *rows.Batch // the last of open, unless that is full
	limit        int         // what room gave for open
	dropped      bool        // some of its rows
	lacksPackets bool        // some of its records counted bytes alone
	lag          lag
	watching     bool // the last second was covered
	builder      rows.Builder
	up, down     flowkey.Path
}

func newRecorder(take func(*second), room func() int) *recorder {
	return &recorder{take: take, room: room, open: new(second), limit: room()}
}

// Packets keeps what a flow's packets did in the open second.
func (r *recorder) Packets(d *flow.Delta) { r.add(d, Span{}) }

// Record keeps a flow record, for the seconds that it spans.
func (r *recorder) Record(record *flow.Record) {
	const second = int64(time.Second)
	span := Span{max(record.Start()/second, 0), max(record.End()/second, 0) + 1}
	r.open.Span = r.open.join(span)
	r.lacksPackets = r.lacksPackets || record.LacksPackets
	r.lag.note(record.Arrived/second, span.From)
	delta := record.Delta
	delta.UpBegins = !record.Continues && record.Up != flow.Counts{}
	delta.DownBegins = !record.Continues && record.Down != flow.Counts{}
	r.add(&delta, span)
}

func (r *recorder) add(d *flow.Delta, span Span) {
	d.Paths(&r.up, &r.down)
	if d.HasUp() {
		row := r.begin(&r.up, span, d.Up, d.UpVariance)
		row[rows.Left], row[rows.Flows] = uint64(d.UpLeft), count(d.UpBegins)
		row[rows.Sessions], row[rows.Ended] = uint64(d.Opened), uint64(d.Ended)
		row[rows.Unanswered], row[rows.Sent], row[rows.Resent] = uint64(d.Unanswered), uint64(d.Sent), uint64(d.Resent)
		if d.HasRTT {
			row[rows.RTTSamples] = 1
			row[rows.RTTMin] = uint64(min(max(d.RTT.Microseconds(), 1), math.MaxUint32))
			row[rows.RTTMax] = row[rows.RTTMin]
		}
	}
	if d.Down != (flow.Counts{}) {
		row := r.begin(&r.down, span, d.Down, d.DownVariance)
		row[rows.Left], row[rows.Flows] = uint64(d.DownLeft), count(d.DownBegins)
	}
}

func count(happened bool) uint64 {
	if happened {
		return 1
	}
	return 0
}

func (r *recorder) begin(p *flowkey.Path, span Span, counts flow.Counts, variance flow.Variance) *rows.Row {
	if r.builder.Full() {
		r.moveRows()
	}
	row := r.builder.Next(p)
	row[rows.Start], row[rows.Seconds] = uint64(span.From), uint64(span.Until-span.From)
	row[rows.Bytes], row[rows.Packets] = counts.Bytes, counts.Packets
	row[rows.BytesVariance] = math.Float64bits(variance.Bytes)
	row[rows.PacketsVariance] = math.Float64bits(variance.Packets)
	return row
}

func (r *recorder) moveRows() {
	if r.page == nil {
		if r.open.size >= r.limit {
			r.builder.Drop()
			r.dropped = true
			return
		}
		r.page = spentPages.Get().(*rows.Batch)
	}
	r.builder.MoveTo(r.page)
	if r.page.Len == rows.PageRows {
		r.closePage()
	}
}

func (r *recorder) closePage() {
	s := r.open
	s.pages, s.rows, s.size = append(s.pages, r.page), s.rows+r.page.Len, s.size+r.page.Size()
	r.page = nil
}

// Close ends the open second.
func (r *recorder) Close(seen *site.Second) {
	if !r.builder.Empty() {
		r.moveRows()
	}
	if r.page != nil {
		r.closePage()
	}
	s := r.open
	own := Span{max(int64(seen.Earliest)-1, 0), int64(seen.Tick)}
	for _, page := range s.pages {
		if page.Date(own.From, own.Until) {
			s.Span = s.join(own)
		}
	}
	s.notes = notesOf(seen, r.lag.at(int64(seen.Tick)))
	if r.dropped {
		s.notes.Gaps = append(s.notes.Gaps, gap{Span: s.join(own), Cause: tooFast})
	}
	if r.lacksPackets {
		s.notes.Gaps = append(s.notes.Gaps, gap{Span: s.join(own), Cause: noPackets, Count: "packets"})
	}
	fellSilent := r.watching && seen.Gap != "" && seen.Heard != 0
	if fellSilent {
		s.notes.Gaps = append(s.notes.Gaps, gap{Span: Span{int64(seen.Heard), own.Until}, Cause: seen.Gap})
	}
	r.watching, s.Span = seen.Gap == "", s.join(s.notes.span())
	idle := s.rows == 0 && !r.watching && !seen.Lost && !fellSilent
	if !idle && !s.empty() {
		r.take(s)
	}
	r.open, r.limit, r.dropped, r.lacksPackets = new(second), r.room(), false, false
}

// notesOf moves the start of each loss back by the lag, since a lost record told of the time before.
func notesOf(seen *site.Second, lag int64) (n notes) {
	span := Span{int64(seen.Since), int64(seen.Tick)}
	if !span.empty() {
		n.Watched = []watch{{span, seen.Weights.Bytes, seen.Weights.Packets, lag}}
	}
	if seen.Gap != "" {
		n.Gaps = append(n.Gaps, gap{Span: span, Cause: seen.Gap})
	}
	for _, lack := range seen.Lacks {
		n.Gaps = append(n.Gaps, gap{span, lack.Cause, lack.Value, lack.Owned})
	}
	for _, miss := range seen.Misses {
		span := Span{max(span.From-int64(miss.Back)-lag, 0), max(span.Until, int64(miss.Through))}
		n.Losses = append(n.Losses, lostIn{span, miss.Name, miss.Lost, miss.Spurious, miss.Unseen})
	}
	return n
}

// lag is the longest that a record has taken from its first packet to the site, over the last
// hour or two. Until then, one more such record may come.
type lag struct {
	hour           int64
	current, prior int64
}

func (l *lag) note(arrived, start int64) {
	l.turn(arrived)
	l.current = max(l.current, min(arrived-start+1, int64(flow.LongestTimeout/time.Second)))
}

func (l *lag) at(now int64) int64 {
	l.turn(now)
	return max(l.current, l.prior)
}

func (l *lag) turn(now int64) {
	if hour := now / 3600; hour > l.hour {
		l.hour, l.current, l.prior = hour, 0, l.current
	}
}
