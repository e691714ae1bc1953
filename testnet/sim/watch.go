package sim

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// A watch is the job of a cluster that runs rules. It holds what the root shows
// to what a Runner derives.
type watch struct {
	cluster    *cluster
	deployment *placement.Deployment
	input      *workload.Events
	ticks      map[int]*watchedTick // by second, for as long as an answer may come
	delays     []time.Duration
	Placed
}

// A watchedTick has the answer that covers the most sites, if several hosts gave one.
type watchedTick struct {
	want, got []event.Event
	sites     int
	sure      bool
	answered  time.Duration
}

func newWatch(s *scenario.Scenario, d *placement.Deployment, input *workload.Events, seed uint64) *watch {
	w := &watch{cluster: layOut(s, seed), deployment: d, input: input, ticks: map[int]*watchedTick{}}
	w.cluster.rules = d
	w.Links = s.Links.Name()
	w.Policy = d.Policy.Name()
	w.Same = true
	for _, r := range d.Program.Rules {
		w.At = append(w.At, d.At[r.Index])
		w.remembers = w.remembers || r.Consume || r.Action != lang.Derive
	}
	w.cluster.launch(w, s.Changes(seed))
	return w
}

func (w *watch) tick(second int) *watchedTick {
	if w.ticks[second] == nil {
		w.ticks[second] = &watchedTick{}
	}
	return w.ticks[second]
}

func (w *watch) expect(second int) { w.retire(second - lateness) }

func (w *watch) feed(n *node) {
	if n.rules == nil {
		n.rules = w.deployment.NewSite(n.site)
	}
	n.rules.Open(workload.Tick(n.closed), true)
	for _, ev := range w.input.At(n.index, n.closed) {
		ev.Type = w.deployment.Program.Types[ev.Type.ID]
		n.rules.Push(&ev)
	}
	batch, _ := n.rules.Close()
	if !n.aside {
		n.engine.CloseEvents(n.now(), batch)
	}
}

func (w *watch) updates(frame *aggregate.Frame) (events int) {
	for i := range frame.Reports {
		events += placement.Count(frame.Reports[i].Events)
	}
	return events
}

func (w *watch) take(answer *aggregate.Answer) {
	if answer.Zone != dht.Root {
		return
	}
	shown, err := w.deployment.Read(answer)
	if err != nil {
		w.cluster.fail(fmt.Errorf("cannot read an answer of %s: %w", answer.Host, err))
	}
	if t := w.tick(workload.SecondOf(answer.Tick)); answer.Sites > t.sites {
		t.got, t.sites, t.answered = shown.Events, answer.Sites, w.cluster.clock.Now()
		t.sure = answer.Sites == answer.Expected && answer.Warming == 0 && shown.LeftOut == 0
	}
}

// retire judges a tick after the first window.
func (w *watch) retire(second int) {
	t := w.ticks[second]
	delete(w.ticks, second)
	if t == nil || second <= w.cluster.scenario.Window.Seconds() {
		return
	}
	want, got := identities(t.want), identities(t.got)
	w.Derived += len(want)
	if !t.sure {
		w.UnsureTicks++
	}
	if !slices.Equal(want, got) {
		w.Same = false
		if t.sure {
			w.UntoldTicks++
		}
	}
	unseen := map[string]int{}
	for _, identity := range want {
		unseen[identity]++
	}
	for i, identity := range got {
		unseen[identity]--
		if unseen[identity] < 0 {
			w.Other++
			continue
		}
		w.Shown++
		w.delays = append(w.delays, t.answered-t.got[i].Time.Moment().Sub(workload.Tick(0).Time()))
	}
}

// identities are equal for events that are, whichever parse of the rules they are of.
func identities(events []event.Event) []string {
	all := make([]string, len(events))
	for i, ev := range events {
		b := ev.Partition.Append(binary.AppendVarint(binary.AppendVarint(nil, int64(ev.Time)), int64(ev.Rule)))
		for _, v := range ev.Fields {
			b = v.Append(b)
		}
		all[i] = string(b)
	}
	return all
}

func (w *watch) finish() Placed {
	for _, second := range slices.Sorted(maps.Keys(w.ticks)) {
		w.retire(second)
	}
	cost := w.cluster.Cost()
	w.Bytes, w.Messages, w.EventsSent, w.BusiestBytes = cost.Bytes, cost.Messages, cost.Updates, cost.BusiestBytes
	w.Delay, w.RefusedStreams = newAge(w.delays), w.cluster.refused
	return w.Placed
}
