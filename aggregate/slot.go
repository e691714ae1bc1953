package aggregate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// MaxQueued is the most reports that wait in a slot for their ticks. One more
// resets the stream.
const MaxQueued = 64

// A slot is a parent's side of an edge: one child vertex, as one peer reports it.
// Invariant: state is what that peer promised for tick at.
type slot struct {
	peer  dht.Site
	child dht.Vertex

	state    state
	expiry   expiry
	at       Tick
	untimely bool     // the report of at came before its time
	queue    []queued // by rising tick, all after at
	done     Tick     // the last tick reported
	late     bool     // it had not reported the last tick when that settled
	height   int

	// What the child has been granted.
	everGranted bool
	allowance   precision.Allowance
	focus       keyList
	wanted      keyList // the focus of its next grant
	spare       keyList // memory for working that out
	owes        bool    // narrower ranges of the tick that its parent has settled
	memosSent   int     // as of the tree's memosKept
	told        []*Verdict

	claim precision.Claim
	spent int // updates of its subtree since the last tick settled
	// exact is as of the last report received; relaxing is to be told in the next grant.
	exact, relaxing bool
	trial           *trial

	local bool // its updates cross no network, and cost nothing
}

type queued struct {
	Report
	untimely bool
}

func newSlot(l *layout, child dht.Vertex, peer dht.Site, local bool) *slot {
	return &slot{peer: peer, child: child, local: local, state: newState(l), claim: precision.NewClaim()}
}

func (s *slot) charge(updates int) {
	if !s.local {
		s.spent += updates
	}
}

// enqueue holds a report until its tick settles. An untimely one is applied like
// any other, but leaves its child out of that tick.
func (s *slot) enqueue(l *layout, r *Report, untimely bool) error {
	switch {
	case r.Tick < s.done || r.Amends != (r.Tick == s.done):
		return fmt.Errorf("tick %d follows tick %d", r.Tick, s.done)
	case len(s.queue) >= MaxQueued:
		return fmt.Errorf("over %d reports wait for their ticks; is the sender's clock fast?", MaxQueued)
	}
	s.done, s.height, s.owes = r.Tick, r.Height, false
	if err := checkReport(l, r); err != nil {
		return err
	}
	s.queue = append(s.queue, queued{*r, untimely})
	if !r.Snapshot {
		s.spent += r.Cost
		s.charge(r.updates())
	}
	if s.exact != r.Exact {
		s.exact, s.relaxing, s.trial = r.Exact, false, nil
	}
	return nil
}

// advance applies the reports up to tick, and says whether state is now that
// tick's. A late report is applied like any other, since the child relies on it.
func (s *slot) advance(l *layout, tick Tick) bool {
	applied := 0
	for ; applied < len(s.queue) && s.queue[applied].Tick <= tick; applied++ {
		s.expiry.apply(l, &s.state, &s.queue[applied].Report)
		s.at, s.untimely = s.queue[applied].Tick, s.queue[applied].untimely
	}
	s.queue = slices.Delete(s.queue, 0, applied)
	return s.at == tick && !s.untimely
}

// grant returns what the child must be told to hold this allowance, and the focus that is wanted.
func (s *slot) grant(allowance precision.Allowance) Grant {
	g := Grant{First: !s.everGranted, Relax: s.relaxing}
	if s.relaxing {
		s.exact, s.relaxing = false, false
	}
	if s.exact || s.state.asleep() {
		g.First = g.First || len(s.focus) > 0 // one update releases every key
		s.focus, s.wanted = nil, nil
	} else {
		g.moveFocus(s.focus, s.wanted)
		s.focus = s.wanted
	}
	if g.First || allowance != s.allowance {
		g.Allowance = &allowance
	}
	s.everGranted, s.allowance = true, allowance
	s.charge(g.updates())
	return g
}

func checkReport(l *layout, r *Report) error {
	badContext := func(c ContextSites) bool { return len(c.Name) > MaxContextName || c.Sites < 0 }
	switch {
	case r.Exact && l.Kind != Keyed:
		return errors.New("it lists exactly the keys of a metric that has none")
	case r.Cost < 0 || r.Height < 0:
		return errors.New("its cost or height is negative")
	case len(r.Events) > MaxEventBytes || len(r.Events) > 0 && !l.tree.OfEvents():
		return errors.New("it has more events than the metric can hold")
	case r.Tick > lastTick || !l.Due(r.Tick):
		return fmt.Errorf("%d is no tick of the metric", r.Tick)
	case !isSetBeneath(r.Joined, r.Child) || !r.Left.Valid():
		return errors.New("its coverage is no set of sites beneath it")
	case !isSetBeneath(r.Slept, r.Child) || !r.Woke.Valid():
		return errors.New("its dormant sites are no set of sites beneath it")
	case len(r.Contexts) > MaxContexts || slices.ContainsFunc(r.Contexts, badContext):
		return errors.New("it has contexts that no spec can have")
	}
	return cmp.Or(checkRanges(l, r), checkElsewhere(l, r))
}

func isSetBeneath(sites dht.Set, v dht.Vertex) bool {
	return sites.Valid() && !slices.ContainsFunc(sites, func(site dht.Site) bool { return !v.MayHold(site) })
}

func checkRanges(l *layout, r *Report) error {
	badCell := func(c CellRange) bool { return c.Cell < 0 || c.Cell >= l.cells || c.Lo > c.Hi }
	badKey := func(k KeyRange) bool { return l.Kind != Keyed || len(k.Key) > MaxKeyLength || k.Lo > k.Hi }
	if slices.ContainsFunc(r.Cells, badCell) || slices.ContainsFunc(r.Keys, badKey) {
		return errors.New("it has a range that the metric cannot hold")
	}
	return cmp.Or(checkDoubts(l, r), checkFlows(r))
}

// checkSize refuses a child that has outgrown what any honest one sends.
func (s *slot) checkSize() error {
	overfull := func(part *state) bool { return part != nil && len(part.keys) > MaxKeys+MaxFocus }
	tooManyKeys := overfull(&s.state) || slices.ContainsFunc(s.state.elsewhere[:], overfull)
	if tooManyKeys || len(s.state.coverage)+len(s.state.dormant) > dht.MaxSites {
		return fmt.Errorf("it lists over %d keys or covers over %d sites", MaxKeys+MaxFocus, dht.MaxSites)
	}
	if len(s.state.flows.Entries) > overlap.MaxEntries {
		return fmt.Errorf("its sample has over %d flows", overlap.MaxEntries)
	}
	return nil
}
