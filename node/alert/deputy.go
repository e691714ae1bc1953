package alert

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// Gossip takes the longer to declare a death the more sites there are. So the next
// in rank, the deputies, call those ahead of them. A site that does not answer is
// doubted in the ledger, and passed over unless it strikes that out in time. One
// broken link therefore makes no second sender.
const (
	deputies     = 3
	callInterval = time.Second // and the time that a call has
	// doubtTime is for gossip to carry a doubt to its site, and the denial back.
	doubtTime = 3 * time.Second
	// passedOver is the value of a doubt that has stood.
	passedOver = "passed over"
)

// A Line is the live sites in the order in which they would send, up to the last deputy.
type Line []dht.Site

// LineOf goes by what gossip spreads, on which all nodes come to agree.
func LineOf(view dht.View, l *ledger.Ledger) (line Line) {
	for willing := 0; willing <= deputies; {
		site, live := view.Host("alerts", dht.Root)
		if !live {
			break
		}
		if line = append(line, site); !isPassedOver(l, site) {
			willing++
		}
		view.Down = view.Down.Union(dht.Set{site})
	}
	return line
}

// Sender is the first site that is not passed over.
func (line Line) Sender(l *ledger.Ledger) (dht.Site, bool) {
	for _, site := range line {
		if !isPassedOver(l, site) {
			return site, true
		}
	}
	return "", false
}

func isPassedOver(l *ledger.Ledger, site dht.Site) bool {
	value, _ := l.Get(ledger.Doubted, string(site))
	return value == passedOver
}

// A doubt is a ledger's value, and when this node first saw it.
type doubt struct {
	value string
	since time.Time
}

// deputise calls the sites ahead of this one, while there are alerts.
func (s *Sender) deputise(ctx context.Context) {
	rounds := time.NewTicker(callInterval)
	defer rounds.Stop()
	for doubts := map[dht.Site]doubt{}; ; {
		select {
		case <-rounds.C:
		case <-ctx.Done():
			return
		}
		s.pulse.beat()
		var ahead Line
		if s.needed.Load() {
			line := s.Line(ctx)
			ahead = line[:max(0, slices.Index(line, s.Site))]
		}
		before := doubts
		doubts = map[dht.Site]doubt{}
		for n, err := range s.callAll(ctx, ahead) {
			if site := ahead[n]; err == nil {
				_ = s.Ledger.Delete(ledger.Doubted, string(site)) // a deletion meets no limit
			} else if ctx.Err() == nil {
				doubts[site] = s.press(site, before[site])
			}
		}
	}
}

func (s *Sender) callAll(ctx context.Context, sites Line) []error {
	ctx, cancel := context.WithTimeout(ctx, callInterval)
	defer cancel()
	failures := make([]error, len(sites))
	var calls sync.WaitGroup
	for n, site := range sites {
		calls.Go(func() { failures[n] = s.Call(ctx, site) })
	}
	calls.Wait()
	return failures
}

// press takes the doubt about a silent site one step on. If the ledger is full,
// the takeover waits for gossip.
func (s *Sender) press(site dht.Site, d doubt) doubt {
	now := time.Now()
	switch value, stands := s.Ledger.Get(ledger.Doubted, string(site)); {
	case !stands && now.Sub(d.since) > 2*doubtTime: // the pause spares gossip while a link is broken
		d = doubt{now.Format(time.RFC3339Nano), now}
		_ = s.Ledger.Put(ledger.Doubted, string(site), d.value)
	case !stands || value == passedOver:
	case value != d.value:
		d = doubt{value, now}
	case now.Sub(d.since) > doubtTime-callInterval/2: // rounds are not exactly apart
		s.Log.Warn("a site does not answer, and is passed over as the sender of alerts", "site", site)
		_ = s.Ledger.Put(ledger.Doubted, string(site), passedOver)
	}
	return d
}
