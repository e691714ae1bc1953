package query

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/precision"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startCache runs a cache on the overlay of a lone site that closes no tick, so the test gives the answers.
func startCache(t *testing.T) *Cache {
	log := slog.New(slog.DiscardHandler)
	book, err := ledger.Open(nil)
	check(t, err)
	rules := catalog.New(book, log)
	o, err := overlay.New(overlay.Config{
		Site: "a", Specs: builtin.Specs(time.Minute), Rules: rules.Current().NewHosts(), Clock: new(clock.Clock), Log: log,
	})
	check(t, err)
	cache := NewCache(o, rules)
	o.Observe(func(update overlay.Update) {
		update.Output = aggregate.Output{}
		cache.Take(update)
	})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = o.Run(t.Context()) })
	running.Go(func() { _ = cache.Run(t.Context()) })
	return cache
}

func publish(cache *Cache, answers ...*aggregate.Answer) {
	cache.Take(overlay.Update{Output: aggregate.Output{Answers: answers}})
}

var traffic = aggregate.Topic{Metric: "traffic", Zone: dht.Root}

func trafficAt(tick aggregate.Tick) *aggregate.Answer {
	return &aggregate.Answer{Topic: traffic, Tick: tick, Every: time.Second}
}

// wantNext waits a virtual minute for a subscription's next tick, or for its error's code.
func wantNext(t *testing.T, s *Subscription, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	answer, err := s.next(ctx, nil)
	got := status.Code(err).String()
	if err == nil {
		got = fmt.Sprint(int64(answer.Tick))
	}
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASubscriberGetsEachFreshAnswerOnceAndSkipsToTheLatest(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		cache := startCache(t)
		s, err := cache.Subscribe(t.Context(), traffic, priority.Bulk)
		check(t, err)
		defer s.Close()
		publish(cache, trafficAt(1), trafficAt(2))
		wantNext(t, s, "2")
		wantNext(t, s, "DeadlineExceeded")

		publish(cache, trafficAt(3))
		time.Sleep(2 * failoverTime)
		if cache.latest(traffic) != nil {
			t.Error("a stale answer is served")
		}
		wantNext(t, s, "DeadlineExceeded")
		time.AfterFunc(time.Second, func() { publish(cache, trafficAt(4)) })
		wantNext(t, s, "4")
	})
}

func TestSubscribersOutlastANewSpecButNotADeletion(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		cache := startCache(t)
		s, err := cache.Subscribe(t.Context(), traffic, priority.Bulk)
		check(t, err)
		defer s.Close()
		publish(cache, trafficAt(1))
		check(t, cache.overlay.SetTrees(t.Context(), builtin.Specs(time.Second), nil))
		wantNext(t, s, "DeadlineExceeded")
		publish(cache, trafficAt(2))
		wantNext(t, s, "2")

		others := slices.DeleteFunc(builtin.Specs(time.Second), func(s aggregate.Spec) bool { return s.Name == "traffic" })
		check(t, cache.overlay.SetTrees(t.Context(), others, nil))
		wantNext(t, s, "NotFound")
		if _, err := cache.Subscribe(t.Context(), traffic, priority.Bulk); status.Code(err) != codes.NotFound {
			t.Errorf("a subscription to a deleted metric gave %v", err)
		}
	})
}

func TestATopicStaysWhileItIsPolledAndNoLonger(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		cache := startCache(t)
		s, err := cache.Subscribe(t.Context(), traffic, priority.Bulk)
		check(t, err)
		s.Close()
		for _, pause := range []time.Duration{linger, linger, linger, 2 * linger} {
			time.Sleep(pause)
			publish(cache, trafficAt(1))
			if kept := cache.latest(traffic) != nil; kept != (pause == linger) {
				t.Errorf("after %v, kept is %v", pause, kept)
			}
		}
	})
}

func TestLesserClassesLeaveRoomForReadersAndTopics(t *testing.T) {
	for limit, topicOf := range map[int]func(int) aggregate.Topic{
		MaxSubscribers: func(int) aggregate.Topic { return aggregate.Topic{} },
		MaxTopics:      func(i int) aggregate.Topic { return aggregate.Topic{Metric: fmt.Sprint(i)} },
	} {
		cache, joined := NewCache(nil, nil), 0
		for i, class := range []priority.Class{priority.Bulk, priority.Interactive, priority.Critical} {
			for ; joined <= limit; joined++ {
				if _, err := cache.join(topicOf(joined), class, true); err != nil {
					break
				}
			}
			if want := limit / 8 * (6 + i); joined != want {
				t.Errorf("%v stopped at %d, want %d", class, joined, want)
			}
		}
	}
}

func TestSharedEncodingsAreTheAnswer(t *testing.T) {
	e := &cachedAnswer{Answer: &aggregate.Answer{Sites: 1, Keyed: true}}
	for i := range uint64(2 * maxEncodings) {
		e.Top = append(e.Top, aggregate.KeyRange{Key: netip.IPv6Loopback().String(), Range: precision.Range{Hi: 100 - i}})
	}
	for limit := range uint32(3 * maxEncodings) {
		message, _ := e.encode(limit)
		bytes, _ := proto.Marshal(message.Wire())
		got := &treelinev1.Answer{}
		if err := proto.Unmarshal(bytes, got); err != nil || !proto.Equal(got, api.EncodeAnswer(e.Answer, int(limit))) || !proto.Equal(got, message.Answer) {
			t.Errorf("limit %d: %v, %v", limit, got, err)
		}
		if again, _ := e.encode(limit); (again == message) != (limit < maxEncodings || int(limit) >= len(e.Top)) {
			t.Errorf("limit %d: shared is %v", limit, again == message)
		}
	}
}
