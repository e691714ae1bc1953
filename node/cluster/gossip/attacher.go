package gossip

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/sleep"
)

const (
	secondOpinion = 2 * time.Minute
	// rivalPatience outlasts what the cluster remembers of an earlier run of the site.
	rivalPatience = 30 * time.Second
)

// An attacher chooses the relays of a node that dials out, and keeps it attached to one. attach.go tells the story.
type attacher struct {
	*Gossip
	lastRelay string
	heardOf   []string // where the members served when it was last attached
}

// runAttached is Run for a node that dials out. Its attachment outlasts ctx by a farewell.
func (g *Gossip) runAttached(ctx context.Context) error {
	ended := make(chan error, 1)
	dialer := &attacher{Gossip: g}
	g.calls.start(func() { ended <- dialer.keepAttached(g.transport.ctx) })
	err := g.runTasks(ctx, func(ctx context.Context) error {
		select {
		case err := <-ended:
			return err
		case <-ctx.Done():
			return nil
		}
	})
	g.spread(g.config.Ledger.Written())
	g.attachment.Load().flush()
	err = errors.Join(err, g.Close())
	g.calls.wait()
	return err
}

// keepAttached is what a node that dials out has in place of keepJoining.
func (g *attacher) keepAttached(ctx context.Context) error {
	began, pause := time.Now(), firstPause
	for ctx.Err() == nil {
		var failure error
		for _, address := range g.relays() {
			attached, err := g.attachTo(ctx, address)
			if setting.Blamed(err) != "" {
				return err
			}
			if attached {
				began, pause, failure = time.Now(), firstPause, nil
				break
			}
			failure = err
		}
		_, refused := errors.AsType[refusal](failure)
		switch admitted := g.members.own().GetAdmitted(); {
		case ctx.Err() != nil:
		case !admitted && refused && time.Since(began) > rivalPatience:
			return setting.Blame("site", failure)
		case !admitted && !refused:
			if err := g.admit(ctx); err != nil {
				return err
			}
		case failure != nil && time.Since(began) > lonely:
			g.warn("no node takes this one on; --dial-out takes a node's listen address. Still trying", "",
				"addresses", g.config.Seeds, "cause", failure)
		}
		sleep.For(ctx, rand.N(pause))
		pause = min(2*pause, longestPause)
	}
	return nil
}

// relays lists the addresses to try in one round, the operator's first.
func (g *attacher) relays() []string {
	named := sample(slices.Clone(g.config.Seeds), callsPerRound)
	isNamed := func(address string) bool { return slices.Contains(named, address) }
	others := slices.DeleteFunc(slices.Concat(g.heardOf, g.members.listenAddresses()), isNamed)
	addresses := slices.Concat(named, sample(others, 2))
	// The one that has just been lost may take seconds to fail again.
	if i := slices.Index(addresses, g.lastRelay); i >= 0 {
		addresses = append(slices.Delete(addresses, i, i+1), g.lastRelay)
	}
	return addresses
}

// attachTo returns when the attachment has ended, and reports whether it had begun.
func (g *attacher) attachTo(ctx context.Context, address string) (bool, error) {
	relay, err := g.config.Uplink.Dial(address)
	if err != nil {
		return false, err
	}
	defer relay.Close()
	a, err := g.attach(ctx, relay, slices.Contains(g.config.Seeds, address))
	if err != nil {
		g.config.Log.Debug("cannot attach", "address", address, "cause", err)
		return false, err
	}
	defer a.stream.conn.Close()
	g.lastRelay = address
	g.config.Log.Info("dialled out", "relay", siteOf(a.name), "address", address)
	g.attachment.Store(a)
	signal(g.members.changed)
	g.tellRelay() // of any change since its first message

	group, attached := errgroup.WithContext(ctx)
	group.Go(func() error { return a.Carry(attached) })
	group.Go(func() error { return g.keepTellingRelay(attached, a) })
	group.Go(func() error { return g.keepHearingRelay(a) })
	group.Go(func() error { return g.keepLevel(attached, a) })
	err = group.Wait()

	g.attachment.Store(nil)
	g.heardOf = g.members.listenAddresses()
	g.members.forgetAll()
	if ctx.Err() == nil {
		g.config.Log.Warn("lost the relay", "relay", siteOf(a.name), "cause", err)
	}
	return true, err
}

// keepLevel admits the node, and holds the exchanges that are due.
func (g *attacher) keepLevel(ctx context.Context, a *attachment) error {
	if !g.members.own().GetAdmitted() {
		if err := g.admit(ctx); err != nil {
			return err
		}
	}
	opinions, beats := time.Tick(secondOpinion), time.Tick(attachBeat)
	for {
		select {
		case <-a.fetch:
			if err := g.exchangeVia(ctx, a, false); errors.Is(err, errStranger) {
				return err
			}
		case <-opinions:
			g.askAnother(ctx)
		case <-beats:
			if !g.config.Ledger.Behind() {
				g.config.Ledger.CatchUp()
			}
		case <-ctx.Done():
			return nil
		}
		if g.retired() {
			return g.checkName(false)
		}
	}
}

// askAnother prefers the operator's addresses, since the relay could make others up.
func (g *attacher) askAnother(ctx context.Context) {
	address := g.relays()[0]
	if address == g.lastRelay {
		return
	}
	if relay, err := g.config.Uplink.Dial(address); err == nil {
		_ = g.exchangeVia(ctx, relay, false) // it is only a precaution
		_ = relay.Close()
	}
}
