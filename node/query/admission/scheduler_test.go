package admission

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/config/priority"
)

// flood fills the classes' queues, and starts all that may start.
func flood(s *Scheduler[priority.Class], classes ...priority.Class) (started [priority.Classes]int) {
	for _, class := range classes {
		for queued := true; queued; {
			_, queued = s.Add(class, class)
		}
	}
	for class, ok := s.Next(); ok; class, ok = s.Next() {
		started[class]++
	}
	return started
}

func TestWorkersAreSharedAndLent(t *testing.T) {
	for _, c := range []struct {
		workers   int
		busy      []priority.Class
		noLending bool
		want      [priority.Classes]int
	}{
		{16, []priority.Class{priority.Critical, priority.Interactive, priority.Bulk}, false, [...]int{8, 6, 2}},
		{16, []priority.Class{priority.Critical}, false, [...]int{16, 0, 0}},
		{16, []priority.Class{priority.Bulk}, false, [...]int{0, 0, 14}},
		{16, []priority.Class{priority.Bulk}, true, [...]int{0, 0, 2}},
		{16, []priority.Class{priority.Critical, priority.Bulk}, false, [...]int{13, 0, 3}},
		{17, []priority.Class{priority.Interactive, priority.Bulk}, false, [...]int{0, 12, 4}},
	} {
		config := DefaultConfig()
		config.Workers, config.NoLending = c.workers, c.noLending
		s, _ := NewScheduler[priority.Class](config)
		if got := flood(s, c.busy...); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestLentWorkersReturnByWeight(t *testing.T) {
	config := DefaultConfig()
	config.Workers = 160
	s, _ := NewScheduler[priority.Class](config)
	flood(s, priority.Bulk)
	flood(s, priority.Critical, priority.Interactive)
	var started [priority.Classes]int
	for range 70 {
		s.Done(priority.Bulk)
		class, _ := s.Next()
		started[class]++
	}
	if started != [...]int{40, 30, 0} {
		t.Errorf("the turns were %v", started)
	}
}

// The twin keeps plain lists, and says who may start, in whatever order.
func TestSchedulerAgainstItsRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		three := func(name string) [priority.Classes]int {
			return [priority.Classes]int(rapid.SliceOfN(rapid.IntRange(1, 4), 3, 3).Draw(t, name))
		}
		config := Config{rapid.IntRange(3, 7).Draw(t, "workers"), three("weights"), three("queues"), rapid.Bool().Draw(t, "noLending")}
		s, _ := NewScheduler[int](config)
		var tickets []Ticket
		var waiting [priority.Classes][]int
		var working [priority.Classes]int
		mayStart := func() []priority.Class {
			var owed, borrowers []priority.Class
			for class := range priority.Classes {
				taken := 0
				for other := range priority.Classes {
					if taken += working[other]; other < class && working[other] == 0 {
						taken++
					}
				}
				switch {
				case len(waiting[class]) == 0 || taken >= config.Workers:
				case working[class] < config.shares()[class]:
					owed = append(owed, class)
				case !config.NoLending:
					borrowers = append(borrowers, class)
				}
			}
			if owed != nil {
				return owed
			}
			return borrowers
		}
		classes := rapid.SampledFrom([]priority.Class{priority.Critical, priority.Interactive, priority.Bulk})
		add := func(t *rapid.T) {
			class := classes.Draw(t, "class")
			ticket, queued := s.Add(class, len(tickets))
			if queued != (len(waiting[class]) < config.Queues[class]) {
				t.Fatalf("queued is %v, after %v", queued, waiting)
			}
			if queued {
				waiting[class], tickets = append(waiting[class], len(tickets)), append(tickets, ticket)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": add, "add more": add,
			"done": func(t *rapid.T) {
				if class := classes.Draw(t, "class"); working[class] > 0 {
					working[class]--
					s.Done(class)
				}
			},
			"remove": func(t *rapid.T) {
				if len(tickets) == 0 {
					t.Skip()
				}
				id := rapid.IntRange(0, len(tickets)-1).Draw(t, "query")
				queue := &waiting[tickets[id].class]
				if s.Remove(tickets[id]) != slices.Contains(*queue, id) {
					t.Fatalf("removing %d from %v", id, *queue)
				}
				*queue = slices.DeleteFunc(*queue, func(other int) bool { return other == id })
			},
			"": func(t *rapid.T) {
				if id, ok := s.Next(); ok {
					class := tickets[id].class
					if !slices.Contains(mayStart(), class) || waiting[class][0] != id {
						t.Fatalf("%d started, with %v waiting and %v at work", id, waiting, working)
					}
					waiting[class] = waiting[class][1:]
					working[class]++
				}
				if mayStart() != nil || len(waiting[priority.Critical]) > 0 && working[priority.Critical] == 0 {
					t.Fatalf("%v are left waiting, with %v at work", waiting, working)
				}
			},
		})
	})
}

func TestGateRefusesAndLosesNoWorker(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		g, _ := NewGate(Config{Workers: 3, Weights: [...]int{1, 1, 1}, Queues: [...]int{1, 1, 1}})
		expect := func(ctx context.Context, class priority.Class, want error, after time.Duration) {
			began := time.Now() // virtual
			if err := g.Enter(ctx, class); !errors.Is(err, want) || time.Since(began) != after {
				t.Errorf("%v: got %v after %v, want %v after %v", class, err, time.Since(began), want, after)
			}
		}
		expect(t.Context(), priority.Bulk, nil, 0)
		expect(t.Context(), priority.Bulk, ErrBusy, MaxWait)
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		expect(brief, priority.Bulk, context.DeadlineExceeded, time.Second)

		go expect(t.Context(), priority.Bulk, nil, time.Second)
		synctest.Wait()
		expect(t.Context(), priority.Bulk, ErrBusy, 0)
		expect(t.Context(), priority.Critical, nil, 0)
		time.AfterFunc(time.Second, func() { g.Leave(priority.Bulk) })
		expect(t.Context(), priority.Interactive, nil, 0)
		expect(t.Context(), priority.Interactive, ErrBusy, MaxWait)
	})
}

func TestGateUnderContention(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		config := DefaultConfig()
		g, _ := NewGate(config)
		var inside atomic.Int64
		var callers sync.WaitGroup
		for i := range 900 {
			callers.Go(func() {
				// Deadlines fall at the very moments when workers come free.
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%40)*time.Millisecond)
				defer cancel()
				if class := priority.Class(i) % priority.Classes; g.Enter(ctx, class) == nil {
					if n := inside.Add(1); n > int64(config.Workers) {
						t.Errorf("%d are at work", n)
					}
					time.Sleep(time.Millisecond) // virtual
					inside.Add(-1)
					g.Leave(class)
				}
			})
		}
		callers.Wait()
		if idle := g.scheduler.idle; idle != config.Workers {
			t.Errorf("only %d workers came back", idle)
		}
	})
}
