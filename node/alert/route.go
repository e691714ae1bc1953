package alert

import (
	"context"
	"errors"
	"slices"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/peers"
)

// A route is the way from a sender to one receiver. A sender that cannot reach it
// stays the sender, and has a standby post for it.
type route struct {
	via   dht.Site // the last whose post was accepted; at first the sender's own site
	turns int      // which of the others is tried next
}

// deliver posts a body by the route and, if that does not reach the receiver, by one
// other site. It returns the route for the next post.
func (s *Service) deliver(ctx context.Context, r *rule, body []byte, way route) (route, error) {
	// Only the sender's own post tells the cause in full, so a standby's failure returns to it.
	if way.via != s.site && s.postVia(ctx, way.via, r, body) == nil {
		return way, nil
	}
	way.via = s.site
	err := s.post(ctx, r, body)
	if _, lost := errors.AsType[unreachable](err); !lost {
		return way, err
	}
	others := slices.DeleteFunc(s.succession(), func(site dht.Site) bool { return site == s.site })
	if len(others) == 0 {
		return way, err
	}
	other := others[way.turns%len(others)]
	way.turns++
	if s.postVia(ctx, other, r, body) != nil {
		return way, err
	}
	s.config.Log.Warn("this node cannot reach an alert's receiver, so another posts for it",
		"alert", r.written.GetName(), "via", other, "cause", err)
	return route{other, way.turns}, nil
}

// postVia has the node of a site call PostFor.
func (s *Service) postVia(ctx context.Context, site dht.Site, r *rule, body []byte) error {
	client := peerv1.NewPeerClient(s.config.Peers.To(site).Within(postTimeout + peers.Timeout))
	_, err := client.Post(ctx, &peerv1.PostRequest{Receiver: r.receiverID(), Body: body})
	return err
}

// PostFor posts a sender's body to a receiver that the ledger has.
func (s *Service) PostFor(ctx context.Context, receiverID uint64, body []byte) error {
	all := s.snapshot()
	var known []*rule
	for _, r := range all.rules {
		known = append(known, r.singles...)
	}
	for _, checkpoints := range all.checkpoints { // those of a deleted rule are still owed notices
		for _, c := range checkpoints {
			known = append(known, c.rule)
		}
	}
	for _, r := range known {
		if r.receiverID() == receiverID {
			return s.post(ctx, r, body)
		}
	}
	return errors.New("no alert at this node has that receiver")
}
