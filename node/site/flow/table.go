package flow

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/aggregate/summary/prefetch"
	"github.com/treeline-net/treeline/node/site/packet"
)

// DefaultLimit is the most flows in a table, unless its Config says otherwise.
const DefaultLimit = 1 << 19

// Config sets up a Table. The callbacks may be nil. Their arguments are valid
// only during the call, and they must not call the table.
type Config struct {
	Limit     int // of flows; 0 is DefaultLimit
	OnDelta   func(*Delta)
	OnSession func(*Session) // for each TCP session, as it leaves the table
	Ends      Ends
}

// Ends sees a session sooner than OnSession: at the first Flush after a reset, after its
// server's FIN was answered or overdue, or as it times out. It never sees one that is evicted.
type Ends interface {
	// WantsEnds is asked first, so that an end that nobody wants costs next to nothing.
	WantsEnds() bool
	EndSession(*Session)
}

// A Table follows every flow that it is shown, up to a limit. Its memory grows
// with the flows that are alive at once.
// Invariant: each live entry is in the queue of its stage, in the order of filed.
type Table struct {
	store
	config         Config
	queues         [stages]queue
	changed        []slot // each at most once; those of all entries with news
	clock          int64  // the latest time given
	due            int64  // no timer is due before it
	missed         int64  // packets from before it may have been lost
	begun, evicted uint64
	tunnels        tunnels
	handshakes     []*[pageSize]quicHandshake // by slot; a page is nil until one of its flows needs it

	// The callbacks' arguments live here so that they cost no allocation.
	delta   Delta
	session Session
}

// NewTable returns an empty table.
func NewTable(config Config) *Table {
	if config.Limit <= 0 {
		config.Limit = DefaultLimit
	}
	return &Table{config: config, due: never, store: store{cells: make([]cell, minCells)}}
}

// Add counts a packet that was captured at now. flow is its hash, the same for
// both directions; no result depends on it. A flow that has to leave the table
// meanwhile hands over its last delta at once.
func (t *Table) Add(p *packet.Packet, flow uint64, now int64) {
	t.Advance(now)
	hash := uint32(flow)
	i, e, from := t.find(p, hash)
	for e != nil && p.Flags&(packet.SYN|packet.RST) == packet.SYN && e.tcp.startsAnother(p, from) {
		t.replace(i, e)
		i, e, from = t.find(p, hash) // the new session may have begun already, under another label
	}
	isNew := e == nil
	if isNew {
		if t.live >= t.config.Limit {
			t.evict()
		}
		t.begun++
		i = t.allocate(hash)
		e = t.at(i)
		from = e.begin(p, hash, now)
	}

	if !e.marks[from].fits(p) {
		t.remark(e, from, p, isNew)
	}
	e.marks[from].flags |= p.Flags
	t.touch(i, e)
	e.news.traffic[from].Packets++
	e.news.traffic[from].Bytes += uint64(p.Length)
	s := plain
	if e.isSession() {
		e.labels[from] = p.Label
		e.tcp.add(p, from, now, &e.news)
		s = e.tcp.stage()
	} else if p.QUIC != packet.NotQUIC {
		t.addQUIC(i, e, p, from, now)
	}

	switch {
	case isNew:
		t.file(i, e, s)
	case s != e.stage, s != closing && t.clock-e.filed >= int64(refileAfter):
		t.refile(i, e, s)
	}
}

// find returns p's flow and the side that sent p. The entry is nil if there is none.
func (t *Table) find(p *packet.Packet, hash uint32) (slot, *entry, side) {
	mask := uint32(len(t.cells) - 1)
	for i := hash & mask; t.cells[i].slot != 0; i = (i + 1) & mask {
		if c := t.cells[i]; c.hash == hash {
			e := t.at(c.slot)
			from, ok := e.sender(p)
			if !ok {
				continue
			}
			if e.labels[from] != p.Label && e.isSession() {
				return t.findTenant(p, hash)
			}
			return c.slot, e, from
		}
	}
	return 0, nil, 0
}

// Flush hands over the delta of every flow that changed since its last one.
func (t *Table) Flush() {
	for n, i := range t.changed {
		if n+lead < len(t.changed) {
			prefetch.Of(t.at(t.changed[n+lead]))
		}
		e := t.at(i)
		e.listed = false
		t.report(e)
	}
	t.changed = t.changed[:0]
}

// Drain empties the table at the end of the input, oldest session first. It
// fires no timer: what would have come next is unknown.
func (t *Table) Drain() {
	t.Flush()
	live := make([]slot, 0, t.live)
	for _, q := range t.queues {
		for i := q.front; i != 0; i = t.at(i).next {
			live = append(live, i)
		}
	}
	slices.SortStableFunc(live, func(a, b slot) int { return cmp.Compare(t.at(a).tcp.begin, t.at(b).tcp.begin) })
	for _, i := range live {
		if t.at(i).tcp.has(replaced) {
			t.drop(i, Timeout)
		} else {
			t.drop(i, Open)
		}
	}
}

// Missed says that packets from before end were lost. One of them may have answered
// a FIN, so no FIN that was sent by then counts as unanswered.
func (t *Table) Missed(end int64) { t.missed = max(t.missed, end) }

// Len is the number of flows in the table.
func (t *Table) Len() int { return t.live }

// Begun counts the flows that have ever entered the table.
func (t *Table) Begun() uint64 { return t.begun }

// Evicted counts the flows that left early because the table was full.
func (t *Table) Evicted() uint64 { return t.evicted }

// touch notes that a flow has news.
func (t *Table) touch(i slot, e *entry) {
	e.changed = true
	if !e.listed {
		e.listed = true
		t.changed = append(t.changed, i)
	}
}

// replace frees a session's addresses and ports for a new one.
func (t *Table) replace(i slot, e *entry) {
	if e.stage != closing {
		t.abandon(i, e)
		return
	}
	t.unindex(i)
	e.tcp.facts |= replaced
}

func (t *Table) drop(i slot, reason Step) {
	e := t.at(i)
	t.report(e)
	if t.config.OnSession != nil && e.isSession() {
		t.session = e.session(reason)
		t.config.OnSession(&t.session)
	}
	t.remove(&t.queues[e.stage], i)
	t.tunnels.move(&e.marks[client].tunnel, noTunnel)
	t.tunnels.move(&e.marks[server].tunnel, noTunnel)
	t.release(i)
}

func (t *Table) report(e *entry) {
	if !e.changed {
		return
	}
	e.takeNews(&t.delta)
	t.delta.UpRoute = t.tunnels.describe(&e.marks[client], t.delta.Up, &t.delta.UpMarks)
	t.delta.DownRoute = t.tunnels.describe(&e.marks[server], t.delta.Down, &t.delta.DownMarks)
	if t.config.OnDelta != nil {
		t.config.OnDelta(&t.delta)
	}
	if e.tcp.facts&(ended|told) == ended {
		t.tellEnd(e)
	}
}

func (t *Table) tellEnd(e *entry) {
	if t.config.Ends == nil || !e.isSession() || e.tcp.has(told) {
		return
	}
	e.tcp.facts |= told
	if !t.config.Ends.WantsEnds() {
		return
	}
	reason := Timeout
	if e.tcp.has(finACKed) {
		reason = 0
	}
	t.session = e.session(reason)
	t.config.Ends.EndSession(&t.session)
}
