package serves

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

const (
	// hindsight is how far back a schedule reaches, for a site that is slow to close its ticks.
	hindsight = 5 * time.Second
	// changePause bounds how often a stream of changes to the ledger is read.
	changePause = 200 * time.Millisecond
)

// A Catalog is what the sites serve, as one node knows it. It is safe for concurrent use.
type Catalog struct {
	ledger  *ledger.Ledger
	now     func() time.Time
	log     *slog.Logger
	current atomic.Pointer[Schedule]

	mu        sync.Mutex
	histories map[dht.Site]history
}

// A history is one site's claims. The ledger has only the latest, which may not hold yet.
type history struct {
	dates    []date           // of those that take effect, latest first
	versions map[date]version // those that the node has seen
	problem  error            // why it cannot read the latest
}

type version struct {
	claim *Claim // nil for a deletion
	stamp uint64 // its part of a table's, which is their sum
}

// latest is nil if the site's claim is deleted, or cannot be read.
func (h history) latest() *Claim {
	if len(h.dates) == 0 {
		return nil
	}
	return h.versions[h.dates[0]].claim
}

// at gives the date of the claim that holds at a tick, or 0.
func (h history) at(tick aggregate.Tick) date {
	if i := slices.IndexFunc(h.dates, func(d date) bool { return d.from() <= tick }); i >= 0 {
		return h.dates[i]
	}
	return 0
}

// NewCatalog returns a catalog that is in step with the ledger.
func NewCatalog(l *ledger.Ledger, now func() time.Time, log *slog.Logger) *Catalog {
	c := &Catalog{ledger: l, now: now, log: log}
	c.current.Store(Always(nil))
	c.Refresh()
	return c
}

// Current takes no lock.
func (c *Catalog) Current() *Schedule { return c.current.Load() }

// Run refreshes at each change, until ctx is done. Large tables are slow to build, so no tick does that.
func (c *Catalog) Run(ctx context.Context) error {
	for {
		changed := c.ledger.Changed(ledger.Serves)
		c.Refresh()
		var outdated <-chan time.Time
		if len(c.Current().steps) > 1 {
			outdated = time.After(Lead + hindsight) // to let go of the tables that are past
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
			time.Sleep(changePause)
		case <-outdated:
		}
	}
}

// Refresh brings Current in step with the ledger.
func (c *Catalog) Refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	first := c.load()
	ticks := []aggregate.Tick{first}
	for _, h := range c.histories {
		for _, d := range h.dates {
			ticks = append(ticks, max(d.from(), first))
		}
	}
	slices.Sort(ticks)
	next := &Schedule{}
	for _, tick := range slices.Compact(ticks) {
		next.steps = append(next.steps, step{tick, c.tableAt(tick)})
	}
	c.current.Store(next)
}

// load brings the histories in step with the ledger, and returns the first tick for which they are whole.
func (c *Catalog) load() (first aggregate.Tick) {
	first = aggregate.Tick(c.now().Add(-hindsight).Unix())
	entries, stored := c.ledger.Entries(ledger.Serves), map[string]string{}
	for _, e := range entries {
		stored[e.Name] = e.Value
	}
	before := c.histories
	c.histories = map[dht.Site]history{}
	for _, e := range entries {
		if !isFirstPart(e.Name) {
			continue
		}
		site := dht.Site(e.Name)
		h := history{dates: effective(e.Dates()), versions: map[date]version{}}
		maps.Copy(h.versions, before[site].versions)
		maps.DeleteFunc(h.versions, func(d date, _ version) bool { return d < h.at(first) })
		h.problem = h.learn(e, stored)
		if h.problem != nil && before[site].problem == nil {
			c.log.Warn("this node cannot read what a site serves, and is missing from when that takes effect until it can",
				"site", site, "cause", h.problem)
		}
		c.histories[site] = h
	}
	return first
}

// learn reads the latest claim from its first part on, unless it has it.
func (h history) learn(e ledger.Entry, stored map[string]string) (err error) {
	d := h.dates[0]
	latest := version{stamp: xxhash.Sum64String(fmt.Sprintf("%s %d %s", e.Name, d, e.Value))}
	if h.versions[d].stamp == latest.stamp {
		return nil
	}
	delete(h.versions, d)
	if !e.Deleted {
		latest.claim, err = decode(dht.Site(e.Name), stored)
	}
	if err == nil {
		h.versions[d] = latest
	}
	return err
}

func (c *Catalog) tableAt(tick aggregate.Tick) *Table {
	var claims []Claim
	stamp, lacking := uint64(0), false
	for _, h := range c.histories {
		d := h.at(tick)
		if d == 0 {
			continue
		}
		v, known := h.versions[d]
		if v.claim != nil {
			claims = append(claims, *v.claim)
		}
		stamp += v.stamp
		lacking = lacking || !known
	}
	if same := c.Current().find(stamp); same != nil && !lacking {
		return same
	}
	t := NewTable(claims)
	t.Stamp, t.Lacking = stamp, lacking
	return t
}
