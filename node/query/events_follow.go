package query

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

// A followedFile is a file in one subscription, and outlasts its deletion. If it is soon
// applied again, its host may never hear that it was gone, and send the same ticks anew.
type followedFile struct {
	name    string
	running atomic.Bool
	// Of the last page that was read.
	spec uint64
	tick aggregate.Tick
}

// unread leaves out the pages that were read before, unless the clock has been set back since.
func (f *followedFile) unread(pages []*page) []*page {
	if pages[len(pages)-1].Tick < f.tick {
		return pages
	}
	return slices.DeleteFunc(slices.Clone(pages), func(p *page) bool { return p.Spec == f.spec && p.Tick <= f.tick })
}

// follow tells of gaps after since, which is later than the subscription's start for a file that is new.
func (s *EventSubscription) follow(ctx context.Context, f *followedFile, since moment) error {
	topic := aggregate.Topic{Rules: f.name, Zone: s.query.Zone}
	journal, err := s.cache.subscribe(ctx, topic, s.query.Class, func() error {
		_, err := s.cache.rules.Current().Lookup(f.name)
		_, hasTree := s.cache.overlay.Snapshot().Hashes[topic.Tree()]
		if err == nil && !hasTree {
			return status.Errorf(codes.NotFound, "the rules %s have only just reached this node; try again", f.name)
		}
		return err
	})
	if err != nil {
		return err
	}
	defer journal.Close()
	var gaps catalog.Gaps
	for read := uint64(0); ; {
		pages, err := journal.pagesAfter(ctx, read)
		if status.Code(err) == codes.NotFound {
			return status.Errorf(codes.NotFound, "the rules %s have been deleted", f.name)
		}
		if err != nil {
			return err
		}
		// Only the first pages can be from before the subscription, whatever clocks do later.
		newest, isRecent := pages[len(pages)-1], func(*page) bool { return false }
		if read == 0 {
			pages = f.unread(pages)
			began := s.began.by(newest.Tick)
			isRecent = func(p *page) bool { return p.Tick <= began || p.Tick > newest.Tick }
			gaps.Last = min(since.by(newest.Tick), newest.Tick)
			if live := slices.IndexFunc(pages, func(p *page) bool { return !isRecent(p) }); live >= 0 {
				gaps.Last = min(gaps.Last, pages[live].Tick-1)
			}
		}
		read, f.spec, f.tick = newest.number, newest.Spec, newest.Tick
		file := s.cache.rules.Current().Find(f.name)
		for _, p := range pages {
			if file == nil || p.Spec != file.Hash {
				continue
			}
			if err := s.deliver(file, p, isRecent(p), &gaps); err != nil {
				return err
			}
		}
	}
}

// deliver sends a page, unless it is a recent one that is unwanted or empty.
func (s *EventSubscription) deliver(file *catalog.File, p *page, recent bool, gaps *catalog.Gaps) error {
	shared := p.encoded(file)
	message := &treelinev1.EventTick{
		Rules: shared.GetRules(), Zone: shared.GetZone(), Time: shared.GetTime(), Host: shared.Host,
		Coverage: shared.GetCoverage(), Events: shared.GetEvents(), LeftOut: shared.GetLeftOut(), Recent: recent,
	}
	if len(s.types) > 0 {
		hidden := func(e *treelinev1.Event) bool { return s.types.hides(e.GetType()) }
		message.Events = slices.DeleteFunc(slices.Clone(message.Events), hidden)
	}
	if !recent {
		gaps.Recall(p.Onset)
		message.Gap = gaps.At(message)
	} else if !s.query.Recent || len(message.Events) == 0 {
		return nil
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.send(EventTick{Answer: p.Answer, file: file, types: s.types, message: message})
}

// A moment is kept both by the node's clock, which may be wrong, and by one that is never set.
type moment struct {
	tick   aggregate.Tick
	steady time.Time
}

func (c *Cache) now() moment { return moment{aggregate.Tick(c.overlay.Now().Unix()), time.Now()} }

// by gives the last tick before a moment, by the clock of the host whose newest tick is at hand.
func (m moment) by(newest aggregate.Tick) aggregate.Tick {
	const mostLag = aggregate.Tick(failoverTime / time.Second)
	latest := newest - aggregate.Tick(time.Since(m.steady)/time.Second) - 1
	if m.tick < latest || m.tick > latest+mostLag {
		return latest
	}
	return m.tick
}
