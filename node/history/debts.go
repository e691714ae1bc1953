package history

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/overlay"
)

const (
	// keepersOfZone is how many sites keep a zone's past.
	keepersOfZone = 2
	// A keeper that cannot be reached is tried again after firstRetry, and then half as often each time.
	firstRetry, lastRetry = time.Second, 5 * time.Minute
)

// keeperView has every running site as a candidate. One that can host nothing now, as
// for its clock, may yet hold the past, so it is only put last.
func keeperView(known *overlay.Snapshot) dht.View {
	view := known.View
	view.Down, view.Declined = nil, view.Declined.Union(view.Down)
	for _, site := range known.View.Down {
		if !known.Running(site) {
			view.Down = append(view.Down, site)
		}
	}
	return view
}

func keepersOf(known *overlay.Snapshot, topic aggregate.Topic) []dht.Site {
	return firstOf(keeperView(known), topic, keepersOfZone)
}

func firstOf(view dht.View, topic aggregate.Topic, most int) (sites []dht.Site) {
	for site := range view.Candidates(topic.Metric, topic.Zone) {
		sites = append(sites, site)
		if len(sites) == most {
			break
		}
	}
	return sites
}

// A creditor is a keeper of a topic, in one run of its node. In the next its disk may be empty.
type creditor struct {
	topic   aggregate.Topic
	site    dht.Site
	started int64
}

// A debt is an offer that a keeper is owed.
type debt struct {
	creditor
	since int64 // a tick, or the arrival of a record
	due   time.Time
	retry time.Duration
}

// debts follow which keepers may lack something that this node holds. A new keeper is owed all.
// The zero debts are ready, and safe for concurrent use.
type debts struct {
	mu    sync.Mutex
	known *overlay.Snapshot
	owed  map[creditor]*debt // nil for one that is owed nothing
	fresh map[aggregate.Topic]int64
}

// owe notes that a topic's keepers may lack what it has from a point on.
func (d *debts) owe(topic aggregate.Topic, since int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fresh == nil {
		d.fresh = map[aggregate.Topic]int64{}
	}
	if earlier, has := d.fresh[topic]; !has || since < earlier {
		d.fresh[topic] = since
	}
}

// review finds the keepers of the topics that are held. What they are newly owed falls due at a time.
// Only one goroutine may call review, due and settle.
func (d *debts) review(known *overlay.Snapshot, held func() []aggregate.Topic, due time.Time) {
	d.mu.Lock()
	fresh := d.fresh
	d.fresh = nil
	d.mu.Unlock()
	if known == d.known && len(fresh) == 0 {
		return
	}
	topics, before := slices.Collect(maps.Keys(fresh)), d.owed
	if known != d.known {
		d.known, d.owed = known, map[creditor]*debt{}
		topics = append(topics, held()...)
	}
	for _, topic := range topics {
		since, isFresh := fresh[topic]
		for _, site := range keepersOf(known, topic) {
			c := creditor{topic, site, known.Started[site]}
			owed, isKnown := before[c]
			switch {
			case site == known.Site:
				continue
			case !isKnown:
				owed = &debt{creditor: c, due: due}
			case isFresh && owed == nil:
				owed = &debt{creditor: c, since: since, due: due}
			case isFresh:
				owed.since = min(owed.since, since)
			}
			d.owed[c] = owed
		}
	}
}

func (d *debts) due(now time.Time) (due []*debt) {
	for _, owed := range d.owed {
		if owed != nil && !owed.due.After(now) {
			due = append(due, owed)
		}
	}
	return due
}

// settle ends a debt, or puts it off if it could not be paid.
func (d *debts) settle(owed *debt, err error, now time.Time) {
	if err == nil {
		d.owed[owed.creditor] = nil
		return
	}
	owed.retry = min(max(2*owed.retry, firstRetry), lastRetry)
	owed.due = now.Add(owed.retry)
}
