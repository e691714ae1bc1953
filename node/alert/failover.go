package alert

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

// Failover of the sender.
//
// The sender is a leader: the first candidate in the root's rank for "traffic" that is not
// passed over. So it usually computes that metric and that of floods itself, and watches them
// for incidents at no cost on the wire.
//
// The next three are its standbys. While there are alerts, each standby pings the
// sites ahead of it once a second. When a ping fails, the standby writes a suspicion of
// that site to the ledger. The site refutes it by deleting it, as does any standby whose
// own ping gets through. A suspicion that stands for refuteTime becomes "passed over", and
// all nodes that hear of that take the next candidate for the sender. It goes on from the
// checkpoints. A site that returns deletes the entry, and so is the sender again. If it
// was only frozen, it first throws away what it remembers (stall.go).
//
// A node has two other failure detectors, and neither can do this job. Two senders page
// people twice, so all nodes must agree on a failure, and within a time that is promised.
//
//   - Gossip's verdict is agreed, so it decides who is a candidate. But it takes the longer
//     the more sites there are. It cannot be hurried for one site, nor should it be: a site
//     that gossip finds down is missing from every answer.
//   - The engine finds a silent host in about two seconds, but that is one node's opinion,
//     and only of hosts that it sends to. It can afford to be wrong, since two hosts of one
//     vertex do no harm. Here one broken link would make a second sender for as long as it lasted.
const (
	standbys     = 3
	pingInterval = time.Second // and the time that a ping has
	// refuteTime is for gossip to carry a suspicion to its site, and the refutation back.
	refuteTime = 3 * time.Second

	// The rank's name and the value of a suspicion that has stood are part of the protocol.
	rankName   = builtin.Traffic
	passedOver = "passed over"
)

// candidates puts first the sites that may ask about kept flows, since only they can explain a flood.
func (s *Service) candidates() iter.Seq[dht.Site] {
	known := s.config.Overlay.Snapshot()
	view := known.Agreed
	if len(known.MayNotAsk) > 0 && len(known.Roster.Sites().Minus(known.MayNotAsk).Minus(view.Down)) > 0 {
		view.Declined = known.MayNotAsk
	}
	return view.Candidates(rankName, dht.Root)
}

// succession lists the candidates for sender, up to the last standby. Those that are
// passed over keep their places, so that they are still pinged.
func (s *Service) succession() []dht.Site {
	var sites []dht.Site
	eligible := 0
	for site := range s.candidates() {
		sites = append(sites, site)
		if !s.isPassedOver(site) {
			eligible++
		}
		if eligible > standbys {
			break
		}
	}
	return sites
}

// leader is the site that is to be the sender.
func (s *Service) leader() (dht.Site, bool) {
	for site := range s.candidates() {
		if !s.isPassedOver(site) {
			return site, true
		}
	}
	return "", false
}

func (s *Service) isPassedOver(site dht.Site) bool {
	value, _ := s.config.Ledger.Get(ledger.Doubted, string(site))
	return value == passedOver
}

// refute deletes any suspicion of a site.
func (s *Service) refute(site dht.Site) {
	_ = s.config.Ledger.Delete(ledger.Doubted, string(site)) // a deletion meets no limit
}

// A suspicion is an entry's value, and when this node first saw it.
type suspicion struct {
	value string
	since time.Time
}

// standBy pings the sites ahead of this one, while there are alerts.
func (s *sender) standBy(ctx context.Context) {
	rounds := time.Tick(pingInterval)
	var suspicions map[dht.Site]suspicion
	for {
		select {
		case <-rounds:
		case <-ctx.Done():
			return
		}
		s.stalls.lastEnded()
		var ahead []dht.Site
		if s.needed.Load() {
			sites := s.succession()
			ahead = sites[:max(0, slices.Index(sites, s.site))]
		}
		before := suspicions
		suspicions = map[dht.Site]suspicion{}
		for i, err := range s.pingAll(ctx, ahead) {
			site := ahead[i]
			if err == nil {
				s.refute(site)
			} else if ctx.Err() == nil {
				suspicions[site] = s.escalate(site, before[site])
			}
		}
	}
}

func (s *Service) pingAll(ctx context.Context, sites []dht.Site) []error {
	ctx, cancel := context.WithTimeout(ctx, pingInterval)
	defer cancel()
	failures := make([]error, len(sites))
	var pings sync.WaitGroup
	for i, site := range sites {
		pings.Go(func() { failures[i] = s.config.Peers.Ping(ctx, site) })
	}
	pings.Wait()
	return failures
}

// escalate takes the suspicion of a silent site one step on. If the ledger is full,
// the failover waits for gossip.
func (s *Service) escalate(site dht.Site, seen suspicion) suspicion {
	now := time.Now()
	age := now.Sub(seen.since)
	value, stands := s.config.Ledger.Get(ledger.Doubted, string(site))
	switch {
	case !stands && age > 2*refuteTime: // the pause spares gossip while a link is broken
		seen = suspicion{now.Format(time.RFC3339Nano), now}
		_ = s.config.Ledger.Put(ledger.Doubted, string(site), seen.value)
	case !stands || value == passedOver:
	case value != seen.value:
		seen = suspicion{value, now}
	case age > refuteTime-pingInterval/2: // rounds are not exactly apart
		s.config.Log.Warn("a site does not answer, and is passed over as the sender of alerts", "site", site)
		_ = s.config.Ledger.Put(ledger.Doubted, string(site), passedOver)
	}
	return seen
}
