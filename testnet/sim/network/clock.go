package network

import (
	"container/heap"
	"time"
)

// A Clock is simulated time, counted from the start of a run, and the events
// that wait for it. Events of one moment happen in the order of their making.
// The zero Clock is ready.
type Clock struct {
	now   time.Duration
	made  uint64
	queue events
}

// Now is the time of the event that is happening.
func (c *Clock) Now() time.Duration { return c.now }

// At calls do at the given time, or next if that has passed.
func (c *Clock) At(at time.Duration, do func()) {
	c.made++
	heap.Push(&c.queue, &event{max(at, c.now), c.made, do})
}

// RunUntil lets everything happen that comes before end.
func (c *Clock) RunUntil(end time.Duration) {
	for len(c.queue) > 0 && c.queue[0].at < end {
		next := heap.Pop(&c.queue).(*event)
		c.now = next.at
		next.do()
	}
	c.now = end
}

type event struct {
	at    time.Duration
	order uint64
	do    func()
}

type events []*event

func (q events) Len() int      { return len(q) }
func (q events) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *events) Push(e any)   { *q = append(*q, e.(*event)) }

func (q events) Less(i, j int) bool {
	return q[i].at < q[j].at || q[i].at == q[j].at && q[i].order < q[j].order
}

func (q *events) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
