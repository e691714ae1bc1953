package serve

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/query/admission"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/node/rules/ruleset"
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
	types   map[string]bool // tidied, as files may spell one differently; empty for all
	recent  bool
	began   moment

	sending sync.Mutex
	send    func(*treelinev1.EventTick) error
}

func (a *Answers) newEventWatch(
	ctx context.Context, request *treelinev1.WatchEventsRequest, class admission.Class, send func(*treelinev1.EventTick) error,
) (w *eventWatch, err error) {
	w = &eventWatch{
		answers: a, class: class, file: spelling.Tidy(request.GetRules()), recent: request.GetRecent(),
		began: a.now(), send: send,
	}
	if w.zone, err = parseZone(request.GetZone()); err != nil {
		return nil, err
	}
	set := a.node.Rules().Current()
	if _, err := set.Lookup(w.file); w.file != "" && err != nil {
		return nil, err
	}
	if w.types, err = findTypes(set, w.file, request.GetTypes()); err != nil {
		return nil, err
	}
	return w, inspect(ctx, a.node, func(s State) error { return s.checkZone(w.zone) })
}

func findTypes(set *ruleset.Set, file string, typed []string) (map[string]bool, error) {
	var known []string
	for _, f := range set.Files {
		for _, t := range f.Shown() {
			if file == "" || f.Name == file {
				known = append(known, t.Name)
			}
		}
	}
	found := map[string]bool{}
	for _, name := range typed {
		tidy := spelling.Tidy(name)
		if !slices.ContainsFunc(known, func(k string) bool { return spelling.Tidy(k) == tidy }) {
			name = fmt.Sprintf("%.64s", name)
			return nil, status.Errorf(codes.NotFound, "no rules show events of the type %q; %s", name, spelling.SuggestAnyCase(name, known))
		}
		found[tidy] = true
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
		maps.DeleteFunc(files, func(_ string, f *followed) bool {
			return !f.running.Load() && f.tick < since.tick-placement.RecentTicks
		})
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
