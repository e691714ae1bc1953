package aggregate

import (
	"cmp"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// Timing of failover. A host answers every frame within ackDelay, with an empty
// one if it has nothing to say, so a sender notices silence without gossip.
const (
	// ackDelay lets one acknowledgement serve two ticks of a second.
	ackDelay = 1200 * time.Millisecond
	// patience is ackDelay, and leeway for the network and a busy host. A stream
	// that was slow to open gets that time on top, up to mostLag.
	patience = ackDelay + leeway
	leeway   = 700 * time.Millisecond
	mostLag  = 2 * time.Second
	// A stream opens in openingTrips, with TCP, TLS and gRPC. A lag under quickLag is not worth a frame to check.
	openingTrips = 4
	quickLag     = 100 * time.Millisecond
	// probeInterval is the pause between attempts to reach a silent host. Nothing
	// waits for one, so it can have probePatience, enough for the slowest link.
	probeInterval = time.Second
	probePatience = 6 * time.Second
	// In a partition the next in rank may be silent too, and trying each in turn would take too long.
	// So scouts go to so many of them when a host has scoutLead left.
	scouts    = 4
	scoutLead = leeway - 200*time.Millisecond
	// A node that finds manySuspects silent, though gossip has them live, is more likely overloaded
	// than cut off. Each new stream would add to that, so it waits longer and sends no scouts.
	manySuspects = 5
	maxProbes    = 4 // at a time

	// A stream that carries nothing for idleTicks of the slowest metric, and
	// idleMargin on top, is closed.
	idleTicks  = 3
	idleMargin = 15 * time.Second
)

// watchLinks acknowledges frames, gives up on silent hosts and probes them.
func (e *Engine) watchLinks(now time.Time) {
	if e.replay {
		return
	}
	if at := e.shunAt(); !at.IsZero() && !now.Before(at) {
		e.shunned, e.reroute = true, true
	}
	for stream, l := range e.links {
		overdue := !l.due.IsZero() && !now.Before(l.due)
		switch {
		case overdue && stream.Inbound:
			e.frame(now, stream)
		case overdue:
			e.giveUp(now, stream.Peer, l)
		case now.Sub(l.active) > e.idle:
			e.refuse(stream, nil)
		}
	}
	e.sendScouts(now)
	for _, host := range e.nextProbes() {
		if !now.Before(e.suspects[host]) {
			e.frame(now, Stream{Peer: host})
		}
	}
}

// shunAt is when this node takes it that it cannot be dialled, or zero if it expects nobody to. Its
// children go to the next host in rank, and it follows them until one of their probes gets through.
func (e *Engine) shunAt() (at time.Time) {
	if e.shunned || e.replay {
		return at
	}
	for _, t := range e.trees {
		for _, v := range t.vertices {
			since := v.born
			if e.heard.After(since) {
				since = e.heard
			}
			if due := since.Add(v.layout.Every + ackDelay); len(v.awaited) > 1 && (at.IsZero() || due.Before(at)) {
				at = due
			}
		}
	}
	return at
}

func (e *Engine) patienceWith(host dht.Site, l *link) time.Duration {
	if _, suspect := e.suspects[host]; suspect || e.isSwamped() {
		return probePatience
	}
	return patience + l.lag
}

// sendScouts sounds out the hosts that would follow each that is about to be given up.
func (e *Engine) sendScouts(now time.Time) {
	var late []dht.Site
	for stream, l := range e.links {
		if at := l.scoutAt(stream); !at.IsZero() && !now.Before(at) {
			late = append(late, stream.Peer)
		}
	}
	slices.Sort(late)
	for _, host := range late {
		l := e.links[Stream{Peer: host}]
		l.scouting, l.due = true, now.Add(scoutLead) // they get all their time, however late they leave
		if !e.isSwamped() {
			l.scouted = e.successorsOf(host)
		}
		for _, next := range l.scouted {
			e.frame(now, Stream{Peer: next})
		}
	}
}

// scoutAt is zero unless the link waits for its peer, and has sent no scouts yet.
func (l *link) scoutAt(stream Stream) time.Time {
	if stream.Inbound || l.due.IsZero() || l.scouting {
		return time.Time{}
	}
	return l.due.Add(-scoutLead)
}

// successorsOf lists the next few in rank, for all that this node reports to a host or asks of it.
func (e *Engine) successorsOf(host dht.Site) (next dht.Set) {
	follow := func(t *tree, v dht.Vertex) {
		var found []dht.Site
		for site := range t.within(e.routing).Candidates(t.layout.label, v) {
			if site == e.site || len(found) == scouts {
				break
			}
			if site != host {
				found = append(found, site)
			}
		}
		if len(next) < 2*scouts {
			next = next.Union(dht.NewSet(found...))
		}
	}
	for _, t := range e.trees {
		for _, v := range t.vertices {
			if v.up.host == host {
				follow(t, v.up.edge.Parent)
			}
		}
	}
	for _, a := range e.asked {
		if a.host == host {
			follow(e.byName[a.Tree()], a.Zone)
		}
	}
	return next
}

// giveUp passes over a silent host, and over the scouted ones that are silent too.
// Their streams stay open, so one that is only slow is soon back.
func (e *Engine) giveUp(now time.Time, host dht.Site, l *link) {
	e.suspect(now, host)
	for _, next := range l.scouted {
		if scout := e.links[Stream{Peer: next}]; scout != nil && scout.isSilent(now) {
			e.suspect(now, next)
		}
	}
	e.refuse(Stream{Peer: host}, nil)
}

// isSilent reports whether a peer has never answered, or not answered an empty frame in good time.
func (l *link) isSilent(now time.Time) bool {
	return l.lag == 0 || !l.sounded.IsZero() && now.Sub(l.sounded) > l.lag
}

func (e *Engine) suspect(now time.Time, host dht.Site) { e.suspects[host] = now.Add(probeInterval) }

func (e *Engine) isSwamped() bool {
	live := 0
	for host := range e.suspects {
		if !e.view.Down.Has(host) {
			live++
		}
	}
	return live >= manySuspects
}

// nextProbes lists the suspects that there is room to probe, the first due first. Those that gossip has down need none.
func (e *Engine) nextProbes() (hosts []dht.Site) {
	room := maxProbes
	for host := range e.suspects {
		switch {
		case e.view.Down.Has(host):
		case e.links[Stream{Peer: host}] != nil:
			room--
		default:
			hosts = append(hosts, host)
		}
	}
	slices.SortFunc(hosts, func(a, b dht.Site) int {
		return cmp.Or(e.suspects[a].Compare(e.suspects[b]), cmp.Compare(a, b))
	})
	return hosts[:min(len(hosts), max(room, 0))]
}
