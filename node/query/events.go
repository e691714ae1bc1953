package query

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

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/node/sleep"
)

// newFileInterval is how often a subscription to all files looks for new ones.
const newFileInterval = 250 * time.Millisecond

// An EventQuery asks for what files of rules derive in a zone.
type EventQuery struct {
	Rules string // a file's name as typed; empty for all
	Zone  dht.Vertex
	Types []string // as typed; empty for all
	// Recent asks also for the events that the host has kept from before the subscription.
	Recent bool
	Class  priority.Class
}

// An EventTick is what one file of rules has derived in a zone at one tick.
type EventTick struct {
	// Answer has the tick and its coverage. It is shared.
	Answer *aggregate.Answer

	file    *catalog.File
	types   typeFilter
	message *treelinev1.EventTick
}

// Events reads the tick's events, and counts those that were too many to send.
func (t EventTick) Events() (events []event.Event, leftOut uint64) {
	shown := t.file.ReadSound(t.Answer)
	return slices.DeleteFunc(shown.Events, func(e event.Event) bool { return t.types.hides(e.Type.Name) }), shown.LeftOut
}

// Message is the tick as clients get it, with its gap. Its parts are shared.
func (t EventTick) Message() *treelinev1.EventTick { return t.message }

// A typeFilter holds tidied names, as files may spell a type differently. An empty one hides none.
type typeFilter map[string]bool

func (f typeFilter) hides(name string) bool { return len(f) > 0 && !f[spelling.Tidy(name)] }

// An EventSubscription follows one zone's events, with a goroutine for each file.
//
// No tick's events stand in for another's, so the cache keeps a journal of them. A subscriber
// starts with the pages that are there, of which those from before its start are recent, and
// then reads each new one. Where ticks are lacking or in doubt, the next says so in its gap.
type EventSubscription struct {
	cache *Cache
	query EventQuery
	types typeFilter
	began moment

	sending sync.Mutex
	send    func(EventTick) error
}

// SubscribeEvents checks a query, and fixes the moment up to which ticks are recent. The
// subscription holds nothing until it is run. Like Subscribe, it takes no worker.
func (c *Cache) SubscribeEvents(q EventQuery) (*EventSubscription, error) {
	q.Rules = spelling.Tidy(q.Rules)
	set := c.rules.Current()
	if _, err := set.Lookup(q.Rules); q.Rules != "" && err != nil {
		return nil, err
	}
	types, err := findTypes(set, q.Rules, q.Types)
	if err != nil {
		return nil, err
	}
	if err := checkZone(c.overlay.Snapshot(), q.Zone); err != nil {
		return nil, err
	}
	return &EventSubscription{cache: c, query: q, types: types, began: c.now()}, nil
}

func findTypes(set *catalog.Set, file string, typed []string) (typeFilter, error) {
	var known []string
	for _, f := range set.Files {
		for _, t := range f.Shown() {
			if file == "" || f.Name == file {
				known = append(known, t.Name)
			}
		}
	}
	found := typeFilter{}
	for _, name := range typed {
		tidy := spelling.Tidy(name)
		if !slices.ContainsFunc(known, func(k string) bool { return spelling.Tidy(k) == tidy }) {
			name = fmt.Sprintf("%.64s", name)
			suggestion := spelling.SuggestAnyCase(name, known)
			return nil, status.Errorf(codes.NotFound, "no rules show events of the type %q; %s", name, suggestion)
		}
		found[tidy] = true
	}
	return found, nil
}

// Run calls send with one tick at a time, until either fails or ctx is done. A
// subscription to one file fails when that is deleted. Call Run once.
func (s *EventSubscription) Run(ctx context.Context, send func(EventTick) error) error {
	s.send = send
	if s.query.Rules != "" {
		return s.follow(ctx, &followedFile{name: s.query.Rules}, s.began)
	}
	group, ctx := errgroup.WithContext(ctx)
	files := map[string]*followedFile{}
	for since := s.began; ctx.Err() == nil; since = s.cache.now() {
		maps.DeleteFunc(files, func(_ string, f *followedFile) bool {
			return !f.running.Load() && f.tick < since.tick-placement.RecentTicks
		})
		for _, f := range s.cache.rules.Current().Files {
			if files[f.Name] == nil {
				files[f.Name] = &followedFile{name: f.Name}
			}
			file := files[f.Name]
			if !file.running.Load() {
				file.running.Store(true)
				group.Go(func() error { return s.followUntilDeleted(ctx, file, since) })
			}
		}
		sleep.For(ctx, newFileInterval)
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return status.FromContextError(ctx.Err()).Err()
}

func (s *EventSubscription) followUntilDeleted(ctx context.Context, file *followedFile, since moment) error {
	defer file.running.Store(false)
	err := s.follow(ctx, file, since)
	if status.Code(err) == codes.NotFound {
		return nil
	}
	return err
}
