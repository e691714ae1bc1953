package offline

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/precision"
)

// largestIP is the most that a dropped frame can have counted for.
const largestIP = 1<<16 - 1

func (o Options) keeper() site.Keeper {
	if o.Keep == nil {
		return nil
	}
	return o.Keep()
}

// keepDrops tells a keeper of the frames that a capture says it dropped, which may have been at any time.
func (p *player) keepDrops() {
	frames, last := p.stream.Flaws().Drops.Frames, tickAt(p.open)
	if frames == 0 {
		return
	}
	seen := site.Second{Tick: last, Since: last, Earliest: last}
	miss := func(name string, lost, spurious uint64) {
		loss := aggregate.Loss{Through: last, Lost: lost, Spurious: spurious}
		seen.Misses = append(seen.Misses, site.Miss{Name: name, Loss: loss, Back: last - tickAt(p.first)})
	}
	miss("bytes", min(frames, precision.Unbounded/largestIP)*largestIP, 0)
	miss("packets", frames, 0)
	miss("sent", frames, 0)
	for _, name := range []string{"flows", "sessions", "ended", "unanswered", "rtt"} {
		miss(name, frames, frames)
	}
	miss("resent", frames, precision.Unbounded) // one lost ACK can make any number of probes pass for them
	p.keeper.Close(&seen)
}

// An exportKeeper tells a keeper of flow records, as a site would. It learns the doubts
// about them only at each minute's end. With no keeper it does nothing.
type exportKeeper struct {
	keeper       site.Keeper
	first, since aggregate.Tick // of the capture, and of the seconds whose doubts are yet to come
}

func (k *exportKeeper) add(r *flow.Record) {
	if k.keeper != nil {
		k.keeper.Record(r)
	}
}

// tick lets the keeper have the records so far.
func (k *exportKeeper) tick(tick aggregate.Tick) {
	if k.first == 0 {
		k.first, k.since = tick-1, tick-1
	}
	if k.keeper != nil {
		k.keeper.Close(&site.Second{Tick: tick, Since: tick, Earliest: tick})
	}
}

// judge closes the seconds up to a tick. A loss that shows in them may have come in the minute before.
func (k *exportKeeper) judge(tick aggregate.Tick, d flow.Doubt) {
	if k.keeper == nil {
		return
	}
	seen := site.Exported(k.since, tick, d)
	for i := range seen.Misses {
		seen.Misses[i].Back = min(tickAt(minute), k.since-k.first)
	}
	k.keeper.Close(&seen)
	k.since = tick
}

// retract says that nothing is known of the whole capture's traffic after all.
func (k *exportKeeper) retract() {
	if k.keeper == nil {
		return
	}
	loss := aggregate.Loss{Through: k.since, Lost: precision.Unbounded, Spurious: precision.Unbounded}
	misses := []site.Miss{{Loss: loss, Back: k.since - k.first}}
	k.keeper.Close(&site.Second{Tick: k.since, Since: k.since, Earliest: k.since, Misses: misses})
}
