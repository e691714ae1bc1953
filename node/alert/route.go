package alert

import (
	"context"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// A route is the way from a sender to one receiver. A sender that cannot reach it
// stays the sender, and has a deputy post for it.
type route struct {
	via   dht.Site // the last whose post was accepted; at first the sender's own site
	turns int      // which of the others is tried next
}

// deliver posts a body by the route and, if that does not reach the receiver, by one
// other site. It returns the route for the next post.
func (s *Sender) deliver(ctx context.Context, r *rule, body []byte, way route) (route, error) {
	post := func(site dht.Site) error {
		if site == s.Site {
			return r.post(ctx, body)
		} else if err := s.PostVia(ctx, site, r.receiverID(), body); err != nil {
			return unreachable{err}
		}
		return nil
	}
	err := post(way.via)
	if _, lost := errors.AsType[unreachable](err); !lost {
		return way, err
	}
	// Only the sender's own post tells the cause in full, so a deputy's failure returns to it.
	if way.via != s.Site {
		return s.deliver(ctx, r, body, route{s.Site, way.turns})
	}
	others := slices.DeleteFunc(s.Line(ctx), func(site dht.Site) bool { return site == s.Site })
	if len(others) == 0 {
		return way, err
	}
	other := others[way.turns%len(others)]
	if way.turns++; post(other) == nil {
		s.Log.Warn("this node cannot reach an alert's receiver, so another posts for it", "alert", r.written.GetName(), "via", other, "cause", err)
		return route{other, way.turns}, nil
	}
	return way, err
}

// receiverID names a receiver between nodes, so that no call can choose a URL.
func (r *rule) receiverID() uint64 {
	return xxhash.Sum64String(r.written.GetReceiver() + " " + r.written.GetUrl())
}

// PostFor posts a sender's body to a receiver that the ledger has.
func PostFor(ctx context.Context, l *ledger.Ledger, receiverID uint64, body []byte) error {
	b := readBook(l)
	var known []record
	for _, r := range b.rules {
		known = append(known, r)
	}
	for _, records := range b.records { // those of a deleted rule are still owed notices
		known = append(known, records...)
	}
	for _, r := range known {
		if r.rule.receiverID() == receiverID {
			return r.rule.post(ctx, body)
		}
	}
	return errors.New("no alert at this node has that receiver")
}
