package input

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// A backlog is a tap whose frames are all overdue, and come with pauses between them.
type backlog struct {
	frames []packet.Frame
	polls  int
}

func (b *backlog) Next(f *packet.Frame) error {
	b.polls++
	if len(b.frames) == 0 || b.polls%3 == 0 {
		return errIdle
	}
	*f, b.frames = b.frames[0], b.frames[1:]
	return nil
}

func (*backlog) Close() error                           { return nil }
func (*backlog) through() int64                         { return 0 }
func (*backlog) look(*site.Site, aggregate.Tick) string { return "" }

func countingSite(t *testing.T, window time.Duration, values ...string) *site.Site {
	spec := aggregate.Spec{Name: "m", Values: values, Window: window, Every: time.Second}
	s, err := site.New(site.Config{Name: "a", Metrics: metric.Plain([]aggregate.Spec{spec}), Window: window, KeepDuplicates: true})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// counted gives a window's first value, or -1 if the site is missing.
func counted(w *aggregate.Window) int {
	if v := w.Answer("a").Values[0]; v.Known {
		return int(v.Lo)
	}
	return -1
}

func TestANodeThatIsBehindCountsEachFrameInItsOwnTick(t *testing.T) {
	const seconds, perSecond = 5, 2 * fillBatch
	start := time.Now().Truncate(time.Second).Add(-time.Minute)
	var c packettest.Capture
	for i := range seconds*perSecond + 1 {
		c.UDP(start.Sub(time.Unix(0, packettest.Start))+time.Duration(i)*time.Second/perSecond, 100)
	}
	in := &Input{Start: start, source: &backlog{frames: c.Frames}, tap: true}
	s := countingSite(t, time.Second, "packets")
	err := play(t, in, s, func(tick aggregate.Tick, w []*aggregate.Window) error {
		if got := counted(w[0]); got != perSecond {
			t.Errorf("%v has %d packets, want %d", tick.Time().Sub(start), got, perSecond)
		}
		if tick.Time().Sub(start) == seconds*time.Second {
			return context.Canceled
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

// A writer drives a pace in virtual time.
type writer struct {
	pace
	now time.Time
}

// frames writes one every step, each as old as age.
func (w *writer) frames(count int, step, age time.Duration) {
	for range count {
		for range step / pipePoll {
			w.now = w.now.Add(pipePoll)
			w.idle(w.now)
		}
		w.now = w.now.Add(step % pipePoll)
		w.frame(w.now, w.now.Add(-age).UnixNano())
	}
}

// believed is how long the pipe must now be silent for that to count.
func (w *writer) believed() time.Duration {
	began := w.now
	for w.through = 0; w.through == 0; w.idle(w.now) {
		w.now = w.now.Add(pipePoll)
	}
	return w.now.Sub(began)
}

func TestSilenceInAPipeIsBelievedUnlessItsWriterMayBeBehind(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		before func(*writer)
		want   time.Duration
		gap    bool
	}{
		"a quiet link":  {func(w *writer) { w.frames(5, 500*ms, 0) }, aggregate.Grace, false},
		"a short burst": {func(w *writer) { w.frames(500, ms, 0) }, aggregate.Grace, false},
		"steady frames": {func(w *writer) { w.frames(1500, ms, 0) }, patience, false},
		"frames held":   {func(w *writer) { w.frames(2, time.Second, 700*ms); w.frames(1, time.Second, 0) }, patience, false},
		"a stall":       {func(w *writer) { w.frames(2, 500*ms, 0); w.now = w.now.Add(time.Second) }, patience, false},
		"a backlog": {func(w *writer) {
			w.frames(1500, ms, 0)
			w.now = w.now.Add(time.Second)
			for age := time.Second; age > 0; age -= ms {
				w.frames(1, 0, age)
			}
		}, patience, false},
		"a backlog that overflowed": {func(w *writer) {
			w.frames(1500, ms, 0)
			w.now = w.now.Add(time.Second)
			w.frames(1, 0, 990*ms)
			w.frames(1, 0, 0)
		}, patience, true},
	} {
		w := &writer{now: time.Unix(1e9, 0)}
		c.before(w)
		if got := w.believed(); got != c.want || (w.gap != span{}) != c.gap {
			t.Errorf("%s: believed after %v, with the gap %v; want %v", name, got, w.gap, c.want)
		}
	}
}
