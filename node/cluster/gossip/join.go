package gossip

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/sleep"
)

// Joining. A node calls its seeds and the last addresses of the sites that it has
// lost, and goes on calling while any of them is absent. A call is an exchange, which
// settles whether the two are of one cluster and brings their ledgers level. Only then
// do they swap lists of members. After its first round of calls a node checks that its
// name is free, has itself called back, compares its clock, puts itself on the roster and
// takes part.

const (
	// Seeds and lost sites are called again and again, since memberlist by itself
	// heals no partition. The pause doubles from firstPause to longestPause.
	firstPause   = 250 * time.Millisecond
	longestPause = 4 * time.Second
	// strangerPause is the time between calls to a node of another cluster.
	strangerPause = 15 * time.Second
	// callsPerRound bounds the work when many sites are lost.
	callsPerRound = 4
	// lonely is how long a node with seeds stays alone before it says so.
	lonely = 10 * time.Second
	// rivalPings is how often a namesake is pinged before it is taken for dead.
	rivalPings = 2
)

func (g *Gossip) keepJoining(ctx context.Context) error {
	began, pause, warned := time.Now(), firstPause, false
	var answered sync.Map // seeds, since a host name cannot be matched with a live member
	var overdue []string  // those that were absent in the last round
	for first := true; ; first = false {
		if g.members.count() == 1 {
			answered.Clear()
		}
		absent := g.unanswered(&answered)
		due := slices.Clone(absent)
		if g.members.count() > 1 {
			// News of a site may come a moment before that of its node.
			due = slices.DeleteFunc(due, func(address string) bool { return !slices.Contains(overdue, address) })
		}
		overdue = slices.Clone(absent)
		reached := g.callSome(ctx, due, &answered)
		select {
		case <-ctx.Done():
			return nil
		default:
		}
		if err := g.checkName(first); err != nil {
			return err
		}
		g.tryToCatchUp(g.unanswered(&answered))
		g.checkReach(ctx)
		if first {
			if err := g.admit(ctx); err != nil || ctx.Err() != nil {
				return err
			}
		}
		absent = slices.DeleteFunc(absent, g.strangers.has)
		if !warned && len(absent) > 0 && g.members.count() == 1 && time.Since(began) > lonely {
			g.config.Log.Warn("no node answers; --join takes a node's gossip address, "+
				"and both need the same secret and release. Still trying", "addresses", absent)
			warned = true
		}
		pause = min(2*pause, longestPause)
		if reached || len(absent) == 0 {
			pause = 4 * firstPause
		}
		if !sleep.For(ctx, pause/2+rand.N(pause/2)) {
			return nil
		}
	}
}

// unanswered lists the seeds and lost sites that are still to be called.
func (g *Gossip) unanswered(answered *sync.Map) []string {
	return slices.DeleteFunc(g.members.absent(), func(address string) bool {
		_, found := answered.Load(address)
		return found || g.strangers.has(address)
	})
}

// callSome tries some of the addresses, and reports whether it found a new member. It
// does not wait for the rest once it has, unless they may know that the site is no
// longer retired.
func (g *Gossip) callSome(ctx context.Context, addresses []string, answered *sync.Map) bool {
	addresses = sample(addresses, callsPerRound)
	before := g.members.count()
	outcomes := make(chan error, len(addresses))
	for _, address := range addresses {
		started := g.calls.start(func() {
			err := g.join(address)
			if _, notIP := netip.ParseAddrPort(address); err == nil && notIP != nil {
				answered.Store(address, true)
			}
			outcomes <- err
		})
		if !started {
			return false
		}
	}
	reached := false
	for range addresses {
		select {
		case err := <-outcomes:
			reached = reached || err == nil && g.members.count() > before
		case <-ctx.Done():
			return false
		}
		if reached && !g.retired() {
			break
		}
	}
	return reached
}

func (g *Gossip) join(address string) error {
	seed := slices.Contains(g.config.Seeds, address)
	err := g.exchange(address, seed)
	g.noteRelease(address, err)
	if seed {
		g.config.Guard.NoteSeed(address, err)
	}
	if errors.Is(err, errStranger) {
		g.strangers.add(address)
	}
	if err != nil {
		return err
	}
	return g.swapMembers(address)
}

func (g *Gossip) swapMembers(address string) error {
	_, err := g.list.Load().Join([]string{address})
	return err
}

// sample shuffles the items, and returns at most so many.
func sample[Item any](items []Item, most int) []Item {
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items[:min(len(items), most)]
}

func (g *Gossip) retired() bool { return g.config.Ledger.Has(ledger.Retired, string(g.config.Site)) }

// checkName says why the node must not run under its name, or returns nil.
func (g *Gossip) checkName(newcomer bool) error {
	site := g.config.Site
	if g.retired() {
		return setting.Errorf("site", "site %s has been retired; choose another name, "+
			"or run \"treeline sites retire --undo %[1]s\"", site)
	}
	if newcomer {
		alone, _ := dht.NewRoster(site) // the engine has checked the name
		for _, other := range g.members.sites() {
			if err := alone.Admits(other); err != nil {
				return fmt.Errorf("cannot join the cluster: %w", err)
			}
		}
		if rival := g.members.running()[site]; rival.relay != "" {
			return alreadyRunning(rival)
		}
	}
	for _, rival := range g.members.elders() {
		if g.answersPing(rival) {
			return alreadyRunning(rival)
		}
	}
	return nil
}

func alreadyRunning(rival member) error {
	where := "at " + rival.listen.String()
	if rival.relay != "" {
		where = "and dials out to " + string(rival.relay)
	}
	return setting.Errorf("site", "site %s is already running %s; stop that node, or give this one another --site",
		rival.site, where)
}

func (g *Gossip) answersPing(peer member) bool {
	for range rivalPings {
		_, err := g.list.Load().Ping(peer.name, net.UDPAddrFromAddrPort(peer.gossip))
		if err == nil {
			return true
		}
	}
	return false
}

// admit puts the site on the roster, and lets its node take part.
func (g *Gossip) admit(ctx context.Context) error {
	g.CheckClock(ctx)
	if err := g.writeOwnEntries(); err != nil {
		return err
	}
	g.announce(func(own *peerv1.Member) { own.Admitted = true })
	close(g.joined)
	return nil
}

// writeOwnEntries also corrects what earlier runs of the site wrote.
func (g *Gossip) writeOwnEntries() error {
	site := string(g.config.Site)
	if err := g.config.Ledger.Put(ledger.Site, site, g.RosterAddress()); err != nil {
		return err
	}
	return g.config.Ledger.Delete(ledger.Left, site)
}
