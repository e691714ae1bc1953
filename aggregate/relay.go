package aggregate

import "github.com/treeline-net/treeline/dht"

// MaxEventBytes is the most that one report carries of a tick's events.
const MaxEventBytes = 1 << 20

// A Relay computes one vertex of a tree of Events. The tree gives it what the
// children sent for each tick, once and in order, and never reads the bytes. It
// lasts as long as this node hosts the vertex.
type Relay interface {
	// Settle takes the events up to a tick, but for those of the missing sites.
	// A tick that it was not given has been missed whole.
	Settle(tick Tick, missing dht.Set, below [][]byte) Relayed
	// Recall comes just before the Settle of a tick, if another host's Memo is newer
	// than any that the relay has written or recalled.
	Recall(next Tick, memo []byte)
}

// Relayed is what a vertex makes of one tick's events.
type Relayed struct {
	Up    []byte // for its parent
	Shown []byte // for its answer
	Memo  []byte // for its next host, or nil if that has not changed
	// Unsure says that this tick may lack events because of what an earlier one
	// lacked. The covered sites then count as warming.
	Unsure bool
}

// Carry gives a window of Events what the site made of the open tick.
func (w *Window) Carry(r Relayed) { w.open.relayed = r }

// Relays returns those of the vertices that this node computes in a tree of Events.
func (e *Engine) Relays(name string) (relays []Relay) {
	if t := e.byName[name]; t != nil {
		for _, v := range t.vertices {
			if v.relay != nil {
				relays = append(relays, v.relay)
			}
		}
	}
	return relays
}

func (t *tree) relayEvents(v *vertex, roster dht.Set) {
	if v.relay == nil {
		v.relay = v.layout.NewRelay(v.id)
	}
	if m := t.memoOf(v.id); m != nil && m.Version > v.memo {
		v.memo = m.Version
		v.relay.Recall(v.settled, m.Bytes)
	}
	out := v.relay.Settle(v.settled, roster.Minus(v.sum.coverage), v.sum.below)
	if v.sum.carry(out); out.Memo != nil {
		v.memo = max(v.memo+1, v.settled)
		t.keepMemo(Memo{Topic{t.layout.Name, v.id}, t.layout.hash, v.memo, out.Memo})
	}
}

func (v *vertex) retireRelay() {
	if v.relay != nil && v.layout.RetireRelay != nil {
		v.layout.RetireRelay(v.relay)
	}
}

func (s *state) carry(r Relayed) {
	s.events, s.shown = r.Up, r.Shown
	if r.Unsure {
		s.caveats.Warming = uint64(len(s.coverage))
	}
}
