package admission

import (
	"container/list"

	"github.com/treeline-net/treeline/node/config/priority"
)

// A Scheduler holds the queries that wait, each as a T, and counts those at work.
// After each Add and each Done, the caller starts the query that Next gives, if any.
//
// Invariants: no more queries are at work than there are workers, no queue is
// over its limit, and a critical query starts at once if no other is at work.
type Scheduler[T any] struct {
	lanes [priority.Classes]lane
	idle  int // workers
	lends bool
}

// A lane is the state of one class.
type lane struct {
	queue                list.List // the oldest first
	limit, weight, share int
	working              int
	credit               int // its standing in the round robin
}

// A Ticket is a place in a queue.
type Ticket struct {
	class priority.Class
	place *list.Element
}

// NewScheduler returns a scheduler whose workers are all idle.
func NewScheduler[T any](config Config) (*Scheduler[T], error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	s := &Scheduler[T]{idle: config.Workers, lends: !config.NoLending}
	for class, share := range config.shares() {
		s.lanes[class] = lane{limit: config.Queues[class], weight: config.Weights[class], share: share}
	}
	return s, nil
}

// Add queues a query, or reports false if its class's queue is full.
func (s *Scheduler[T]) Add(class priority.Class, query T) (Ticket, bool) {
	l := &s.lanes[class]
	if l.queue.Len() >= l.limit {
		return Ticket{}, false
	}
	return Ticket{class, l.queue.PushBack(query)}, true
}

// Remove takes a query out of its queue, or reports false if it has started.
func (s *Scheduler[T]) Remove(ticket Ticket) bool {
	queue := &s.lanes[ticket.class].queue
	before := queue.Len()
	queue.Remove(ticket.place)
	return queue.Len() < before
}

// Next gives a worker to a waiting query, if one may start. The classes that
// are short of their share come before those that would borrow.
func (s *Scheduler[T]) Next() (query T, ok bool) {
	l := s.turn(false)
	if l == nil && s.lends {
		l = s.turn(true)
	}
	if l == nil {
		return query, false
	}
	s.idle--
	l.working++
	return l.queue.Remove(l.queue.Front()).(T), true
}

// turn picks among the classes that may start a query, by smooth weighted round
// robin: each gains its weight, and the richest pays for all.
func (s *Scheduler[T]) turn(borrow bool) (richest *lane) {
	spare, total := s.idle, 0
	for class := range s.lanes {
		l := &s.lanes[class]
		if spare > 0 && l.queue.Len() > 0 && (borrow || l.working < l.share) {
			l.credit += l.weight
			total += l.weight
			if richest == nil || l.credit > richest.credit {
				richest = l
			}
		}
		// A worker cannot be called back, so a class keeps its last from the less urgent.
		if l.working == 0 {
			spare--
		}
	}
	if richest != nil {
		richest.credit -= total
	}
	return richest
}

// Done frees the worker of a query that Next gave.
func (s *Scheduler[T]) Done(class priority.Class) {
	s.idle++
	s.lanes[class].working--
}

// Waiting is the length of a class's queue.
func (s *Scheduler[T]) Waiting(class priority.Class) int { return s.lanes[class].queue.Len() }
