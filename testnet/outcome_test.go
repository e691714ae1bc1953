package testnet_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/dht"
)

const (
	// settling is how long after its tick an answer may come: a tree of two levels
	// waits 1.1 s for a silent child.
	settling = 2 * time.Second
	// patience is how long a test waits for something that should take seconds.
	patience = 2 * time.Minute
)

// An outcome is some nodes, and the sites that their answers must cover.
type outcome struct{ at, covered dht.Set }

func among(side dht.Set) outcome { return outcome{side, side} }

func without(missing ...dht.Site) dht.Set { return sites.Minus(dht.NewSet(missing...)) }

func zone(name string) dht.Set {
	return slices.DeleteFunc(slices.Clone(sites), func(site dht.Site) bool {
		return name != "/" && !strings.HasPrefix(string(site)+"/", name+"/")
	})
}

// await waits until the outcomes all hold at once, in answers for ticks that are
// yet to come.
func (r *rehearsal) await(outcomes ...outcome) {
	r.Helper()
	now := time.Now()
	r.awaitSteady(now, now, outcomes...)
}

// awaitSteady is await for the ticks after began, and returns no sooner than until. It says since when
// each metric's answers have been as they should, without a break.
func (r *rehearsal) awaitSteady(began, until time.Time, outcomes ...outcome) map[string]time.Time {
	r.Helper()
	reached := map[string]time.Time{}
	ctx, cancel := context.WithDeadline(r.ctx, until.Add(patience))
	defer cancel()
	for {
		r.mu.Lock()
		lacking, changed := r.lacking(began, until.After(began), outcomes), r.changed
		r.mu.Unlock()
		for _, topic := range r.topics {
			if metric := topic.GetMetric(); lacking[metric] != nil {
				if !reached[metric].IsZero() {
					r.Logf("a relapse after %.1f s: %s", time.Since(began).Seconds(), lacking[metric][0])
				}
				delete(reached, metric)
			} else if reached[metric].IsZero() {
				reached[metric] = time.Now()
			}
		}
		if len(lacking) == 0 && time.Now().After(until) {
			return reached
		}
		select {
		case <-changed:
		case <-ctx.Done():
			r.Fatalf("still waiting for %v", lacking)
		}
	}
}

func (r *rehearsal) awaitWhole() {
	r.Helper()
	r.await(among(sites))
}

// lacking says, by metric, where the latest answers are not yet as they should be.
// If they must be prompt, those that have stopped coming are no better than partial ones.
func (r *rehearsal) lacking(since time.Time, prompt bool, outcomes []outcome) map[string][]string {
	lacking := map[string][]string{}
	for _, o := range outcomes {
		for _, site := range o.at {
			for _, topic := range r.topics {
				at := post{site, topic.GetMetric(), topic.GetZone()}
				seen, missing := r.latest[at], zone(at.zone).Minus(o.covered)
				coverage, tick := seen.GetCoverage(), seen.GetTime().AsTime()
				stale := prompt && time.Since(tick) > time.Duration(seen.GetEveryS())*time.Second+settling
				if stale || !tick.After(since) || tick.After(seen.arrived) || int(coverage.GetExpected()) != len(zone(at.zone)) ||
					!slices.Equal(coverage.GetMissing(), api.Strings[string](missing)) {
					lacking[at.metric] = append(lacking[at.metric], fmt.Sprintf("%v should miss %v, but has %v from %q, %.1f s old;",
						at, missing, coverage, seen.GetHost(), time.Since(tick).Seconds()))
				}
			}
		}
	}
	return lacking
}
