package serve

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/ruleset"
)

// A followed is a file in one watch, and outlasts its deletion. If the file is soon
// applied again, its host may never hear that it was gone, and send the same ticks anew.
type followed struct {
	name    string
	running atomic.Bool
	// Of the last page that was read.
	spec uint64
	tick aggregate.Tick
}

// unread leaves out the pages that were read before, unless the clock has been set back since.
func (f *followed) unread(pages []*page) []*page {
	if pages[len(pages)-1].Tick < f.tick {
		return pages
	}
	return slices.DeleteFunc(slices.Clone(pages), func(p *page) bool { return p.Spec == f.spec && p.Tick <= f.tick })
}

// follow tells of gaps after since, which is later than the watch's start for a file that is new.
func (w *eventWatch) follow(ctx context.Context, f *followed, since moment) error {
	name := f.name
	topic := aggregate.Topic{Rules: name, Zone: w.zone}
	t, err := w.answers.followIf(ctx, topic, w.class, func(s State) error {
		_, err := s.Rules.Lookup(name)
		return err
	})
	if err != nil {
		return err
	}
	defer w.answers.leave(t)
	var gaps ruleset.Gaps
	for read := uint64(0); ; {
		pages, err := w.answers.pagesAfter(ctx, t, read)
		if status.Code(err) == codes.NotFound {
			return status.Errorf(codes.NotFound, "the rules %s have been deleted", name)
		} else if err != nil {
			return err
		}
		// Only the first pages can be from before the watch, whatever clocks do later.
		newest, isRecent := pages[len(pages)-1], func(aggregate.Tick) bool { return false }
		if read == 0 {
			pages = f.unread(pages)
			began := w.began.by(newest.Tick)
			isRecent = func(tick aggregate.Tick) bool { return tick <= began || tick > newest.Tick }
			gaps.Last = min(since.by(newest.Tick), newest.Tick)
			if live := slices.IndexFunc(pages, func(p *page) bool { return !isRecent(p.Tick) }); live >= 0 {
				gaps.Last = min(gaps.Last, pages[live].Tick-1)
			}
		}
		read, f.spec, f.tick = newest.number, newest.Spec, newest.Tick
		file := w.answers.node.Rules().Current().Find(name)
		for _, p := range pages {
			if file == nil || p.Spec != file.Hash {
				continue
			}
			if !isRecent(p.Tick) {
				gaps.Recall(p.Onset)
			}
			if err := w.pass(p.read(file), isRecent(p.Tick), &gaps); err != nil {
				return err
			}
		}
	}
}

func (w *eventWatch) pass(shared *treelinev1.EventTick, recent bool, gaps *ruleset.Gaps) error {
	tick := &treelinev1.EventTick{
		Rules: shared.GetRules(), Zone: shared.GetZone(), Time: shared.GetTime(), Host: shared.Host, Coverage: shared.GetCoverage(),
		Events: shared.GetEvents(), LeftOut: shared.GetLeftOut(), Recent: recent,
	}
	if len(w.types) > 0 {
		tick.Events = slices.DeleteFunc(slices.Clone(tick.Events), func(e *treelinev1.Event) bool { return !w.types[spelling.Tidy(e.GetType())] })
	}
	if !recent {
		tick.Gap = gaps.At(tick)
	} else if !w.recent || len(tick.Events) == 0 {
		return nil
	}
	w.sending.Lock()
	defer w.sending.Unlock()
	return w.send(tick)
}

// A moment is kept both by the node's clock, which may be wrong, and by one that is never set.
type moment struct {
	tick   aggregate.Tick
	steady time.Time
}

func (a *Answers) now() moment { return moment{aggregate.Tick(a.node.Now().Unix()), time.Now()} }

// by gives the last tick before a moment, by the clock of the host whose newest tick is at hand.
func (m moment) by(newest aggregate.Tick) aggregate.Tick {
	const mostLag = aggregate.Tick(failover / time.Second)
	if latest := newest - aggregate.Tick(time.Since(m.steady)/time.Second) - 1; m.tick < latest || m.tick > latest+mostLag {
		return latest
	}
	return m.tick
}
