package serve

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/admission"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/node/ruleset"
	"github.com/treeline-net/treeline/node/secure"
	"github.com/treeline-net/treeline/node/spelling"
)

// newFileInterval is how often a watch of all files looks for new ones.
const newFileInterval = 250 * time.Millisecond

func (r *ruleFiles) Watch(request *treelinev1.WatchEventsRequest, stream treelinev1.Rules_WatchServer) error {
	return r.watch(stream.Context(), request, stream.Send)
}

// WatchEvents calls send with what each file of rules derives at each tick, until
// either fails. The messages share their parts, which send must not change.
func (l Local) WatchEvents(ctx context.Context, request *treelinev1.WatchEventsRequest, send func(*treelinev1.EventTick) error) error {
	return secure.Explain(ctx, l.ruleFiles().watch(ctx, request, send))
}

// watch passes admission once, to begin.
func (r *ruleFiles) watch(ctx context.Context, request *treelinev1.WatchEventsRequest, send func(*treelinev1.EventTick) error) error {
	class := max(admission.Interactive, capOf(ctx))
	w, err := admit(ctx, r.admission, class, func() (*eventWatch, error) { return r.answers.newEventWatch(ctx, request, class, send) })
	if err != nil {
		return err
	}
	return r.admission.refusal(class, w.run(ctx))
}

// FollowEventsUrgently is WatchEvents for the node itself, in the most urgent class.
func (a *Answers) FollowEventsUrgently(ctx context.Context, request *treelinev1.WatchEventsRequest, send func(*treelinev1.EventTick) error) error {
	w, err := a.newEventWatch(ctx, request, admission.Critical, send)
	if err != nil {
		return err
	}
	return w.run(ctx)
}

// An eventWatch follows one zone's events, with a goroutine for each file.
type eventWatch struct {
	answers *Answers
	class   admission.Class
	file    string // empty for all
	zone    dht.Vertex
	types   []string
	recent  bool
	began   moment

	sending sync.Mutex
	send    func(*treelinev1.EventTick) error
}

func (a *Answers) newEventWatch(
	ctx context.Context, request *treelinev1.WatchEventsRequest, class admission.Class, send func(*treelinev1.EventTick) error,
) (w *eventWatch, err error) {
	w = &eventWatch{
		answers: a, class: class, file: ruleset.Name(request.GetRules()), recent: request.GetRecent(),
		began: a.now(), send: send,
	}
	if w.zone, err = parseZone(request.GetZone()); err != nil {
		return nil, err
	}
	set := a.node.Rules().Current()
	if w.file != "" && set.Find(w.file) == nil {
		return nil, unknownRules(set, w.file)
	}
	if w.types, err = findTypes(set, w.file, request.GetTypes()); err != nil {
		return nil, err
	}
	return w, inspect(ctx, a.node, func(s State) error { return s.checkZone(w.zone) })
}

func findTypes(set *ruleset.Set, file string, typed []string) (found []string, err error) {
	var known []string
	for _, f := range set.Files {
		for _, t := range f.Shown() {
			if file == "" || f.Name == file {
				known = append(known, t.Name)
			}
		}
	}
	for _, name := range typed {
		i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, strings.TrimSpace(name)) })
		if name = fmt.Sprintf("%.64s", name); i < 0 {
			return nil, status.Errorf(codes.NotFound, "no rules show events of the type %q; %s", name, spelling.SuggestAnyCase(name, known))
		}
		if !slices.Contains(found, known[i]) {
			found = append(found, known[i])
		}
	}
	return found, nil
}

func (w *eventWatch) run(ctx context.Context) error {
	if w.file != "" {
		return w.follow(ctx, &followed{name: w.file}, w.began)
	}
	group, ctx := errgroup.WithContext(ctx)
	files := map[string]*followed{}
	for since := w.began; ctx.Err() == nil; since = w.answers.now() {
		for _, f := range w.answers.node.Rules().Current().Files {
			if files[f.Name] == nil {
				files[f.Name] = &followed{name: f.Name}
			}
			if file := files[f.Name]; !file.running.Swap(true) {
				group.Go(func() error {
					defer file.running.Store(false)
					if err := w.follow(ctx, file, since); status.Code(err) != codes.NotFound {
						return err
					}
					return nil
				})
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(newFileInterval):
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return status.FromContextError(ctx.Err()).Err()
}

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
	topic := aggregate.Topic{Metric: placement.Tree(name), Zone: w.zone}
	t, err := w.answers.followIf(ctx, topic, w.class, func(s State) error {
		if s.Rules.Find(name) == nil {
			return unknownRules(s.Rules, name)
		}
		return nil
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
		tick.Events = slices.DeleteFunc(slices.Clone(tick.Events), func(e *treelinev1.Event) bool {
			return !slices.ContainsFunc(w.types, func(name string) bool { return strings.EqualFold(name, e.GetType()) })
		})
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
