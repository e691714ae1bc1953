package query

import (
	"context"
	"slices"
	"sync"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/placement"
)

// Limits on a journal. A watcher that falls behind them is told of a gap.
const (
	journalTicks = 30 // for which every tick is kept, and not just those with events
	journalBytes = 4 * aggregate.MaxEventBytes
)

// A journal holds the answers of a topic of events, since no tick's stands in for
// another's. Its pages are never changed, so a reader can take the slice.
type journal struct {
	pages []*page
	added uint64
}

type page struct {
	*aggregate.Answer
	number uint64

	encode  sync.Once
	message *treelinev1.EventTick
}

func (j *journal) add(answer *aggregate.Answer) {
	// After a host with a fast clock, an asker starts over, and may be sent a tick again.
	same := func(p *page) bool { return p.Tick == answer.Tick && slices.Equal(p.Events, answer.Events) }
	if len(answer.Events) > 0 && slices.ContainsFunc(j.pages, same) {
		return
	}
	j.added++
	kept, bytes := []*page{{Answer: answer, number: j.added}}, len(answer.Events)
	for _, p := range slices.Backward(j.pages) {
		age := answer.Tick - p.Tick
		bytes += len(p.Events)
		if bytes > journalBytes || age > placement.RecentTicks || len(kept) == placement.MaxRecent+journalTicks {
			break
		}
		if age < journalTicks || len(p.Events) > 0 {
			kept = append(kept, p)
		}
	}
	slices.Reverse(kept)
	j.pages = kept
}

// encoded is shared by the subscribers, who must not change it.
func (p *page) encoded(file *catalog.File) *treelinev1.EventTick {
	p.encode.Do(func() { p.message = file.Describe(p.Answer) })
	return p.message
}

// pagesAfter waits for the pages with higher numbers than one.
func (s *Subscription) pagesAfter(ctx context.Context, number uint64) ([]*page, error) {
	for {
		seen := s.look()
		pages := seen.journal.pages
		if first := slices.IndexFunc(pages, func(p *page) bool { return p.number > number }); first >= 0 {
			return pages[first:], nil
		}
		if seen.ended != nil {
			return nil, seen.ended
		}
		if err := seen.awaitChange(ctx); err != nil {
			return nil, err
		}
	}
}
