package testnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet/wan"
)

var (
	errClosed  = errors.New("the testnet has been stopped")
	errOneSide = errors.New("a partition needs two sides; leave some site out")
)

// change applies a fault to each named member, and tells the processes what
// follows from it. If a name is wrong, nothing changes.
func (c *Cluster) change(ctx context.Context, names []string, apply func(m *member, named dht.Set) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	named, err := c.resolve(names)
	if err = cmp.Or(context.Cause(c.ctx), ctx.Err(), err); err != nil {
		return err
	}
	for _, m := range c.members {
		if err == nil && named.Has(m.Site) {
			err = apply(m, named)
		}
	}
	return cmp.Or(err, c.impose(ctx))
}

func (c *Cluster) resolve(names []string) (named dht.Set, err error) {
	example := c.members[0].Site
	if len(names) == 0 {
		return nil, fmt.Errorf("name a site or a zone, like %s", example)
	}
	for _, name := range names {
		zone, err := dht.ParseZone(name)
		if err != nil {
			return nil, err
		}
		var within []dht.Site
		for _, m := range c.members {
			if zone == dht.Root || strings.HasPrefix(string(m.Site)+"/", string(zone)+"/") {
				within = append(within, m.Site)
			}
		}
		// An empty name, as of a variable that is not set, must not mean every site.
		if len(within) == 0 || strings.TrimSpace(name) == "" {
			return nil, fmt.Errorf("the testnet has no site or zone %q; name one like %s", name, example)
		}
		named = named.Union(dht.NewSet(within...))
	}
	return named, nil
}

// impose brings every running process up to date. A frozen one hears at its thaw.
func (c *Cluster) impose(ctx context.Context) error {
	var calls errgroup.Group
	for _, m := range c.members {
		if m.State != Running {
			continue
		}
		if due, r := c.conditionsOf(m), m.run; due.Skew != r.imposed.Skew || !maps.Equal(due.Paths, r.imposed.Paths) {
			r.imposed = due
			calls.Go(func() error {
				_, err := r.call(ctx, &order{Conditions: &due})
				return err
			})
		}
	}
	return calls.Wait()
}

// conditionsOf lists only the paths that are not sound.
func (c *Cluster) conditionsOf(m *member) conditions {
	paths := map[string]wan.Path{}
	for address := range c.vacated {
		paths[address] = wan.Path{Vacant: true}
	}
	for _, other := range c.members {
		if other == m {
			continue
		}
		gossip := wan.Path{Delay: m.Delay + other.Delay, CutOut: m.CutFrom.Has(other.Site), CutIn: other.CutFrom.Has(m.Site)}
		listen := gossip
		listen.CutOut = listen.CutOut || other.Undialable
		for address, path := range map[string]wan.Path{other.Gossip: gossip, other.Listen: listen} {
			path.Vacant = c.vacated[address]
			if path != (wan.Path{}) {
				paths[address] = path
			}
		}
	}
	return conditions{paths, m.Skew}
}
