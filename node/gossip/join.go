package gossip

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/ledger"
)

const (
	// Seeds and lost sites are called again and again, since memberlist by itself
	// heals no partition. The pause doubles from firstPause to longestPause.
	firstPause   = 250 * time.Millisecond
	longestPause = 4 * time.Second
	// callsPerRound bounds the work when many sites are lost.
	callsPerRound = 4
	// lonely is how long a node with seeds stays alone before it says so.
	lonely = 10 * time.Second
	// rivalPings is how often a namesake is pinged before it is taken for dead.
	rivalPings = 2
)

func (g *Gossip) keepJoining(ctx context.Context) error {
	began, pause, warned := time.Now(), firstPause, false
	for first := true; ; first = false {
		absent := g.members.absent()
		reached := g.call(ctx, absent)
		if err := g.checkName(first); err != nil {
			return err
		}
		if first {
			if err := g.admit(ctx); err != nil || ctx.Err() != nil {
				return err
			}
		}
		if !warned && len(absent) > 0 && g.members.count() == 1 && time.Since(began) > lonely {
			g.config.Log.Warn("no node answers; --join takes a node's gossip address, and both need the same secret. Still trying", "addresses", absent)
			warned = true
		}
		if pause = min(2*pause, longestPause); reached || len(absent) == 0 {
			pause = 4 * firstPause
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return nil
		}
	}
}

// call tries some of the addresses, and reports whether a node answered. It does
// not wait for the rest once one has, unless they may know that the site is no
// longer retired. Shutting memberlist down ends them.
func (g *Gossip) call(ctx context.Context, addresses []string) bool {
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	var calls sync.WaitGroup
	var reached atomic.Bool
	ctx, done := context.WithCancel(ctx)
	defer done()
	before := g.members.count()
	for _, address := range addresses[:min(len(addresses), callsPerRound)] {
		calls.Go(func() {
			if _, err := g.list.Load().Join([]string{address}); err == nil && g.members.count() > before {
				reached.Store(true)
				if !g.retired() {
					done()
				}
			}
		})
	}
	go func() { calls.Wait(); done() }()
	<-ctx.Done()
	return reached.Load()
}

func (g *Gossip) retired() bool { return g.config.Ledger.Has(ledger.Retired, string(g.config.Site)) }

// checkName says why the node must not run under its name, or returns nil.
func (g *Gossip) checkName(newcomer bool) error {
	site := g.config.Site
	if g.retired() {
		return fmt.Errorf("site %s has been retired; choose another name, or run \"treeline sites retire --undo %[1]s\"", site)
	}
	if newcomer {
		alone, _ := dht.NewRoster(site) // the engine has checked the name
		for _, other := range g.members.sites() {
			if err := alone.Admits(other); err != nil {
				return fmt.Errorf("cannot join the cluster: %w", err)
			}
		}
	}
	for _, rival := range g.members.elders() {
		for range rivalPings {
			if _, err := g.list.Load().Ping(rival.name, net.UDPAddrFromAddrPort(rival.gossip)); err == nil {
				return fmt.Errorf("site %s is already running at %s; stop that node, or give this one another --site", site, rival.listen)
			}
		}
	}
	return nil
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
	if err := g.config.Ledger.Put(ledger.Site, site, g.address.String()); err != nil {
		return err
	}
	return g.config.Ledger.Delete(ledger.Left, site)
}
