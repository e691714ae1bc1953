package history

import (
	"context"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
)

// Filling makes up for a partition. Sites that are cut off go on keeping their own answers, and so do the
// zones among them. Once a zone's answers cover more sites again, its host looks for the ticks at which its
// parts have heard more than it did, adds up their answers, and keeps those sums in place of its own.
// Inner zones are filled first, and the outer ones look again a few times, so it works its way to the root.

const (
	// MaxFilled is how far back a host fills.
	MaxFilled = 7 * 24 * time.Hour
	// fillTries is how often a host looks in vain, each time after twice as long.
	fillTries = 4
	// filledRows is about how many rows of its parts a host holds at once.
	filledRows = 20_000
	// witnessed is how many seconds on each side of a stretch tell whether the parts overlap.
	witnessed = 120
)

// A fill is the state of filling for one topic.
type fill struct {
	since int64 // nothing before this is left to do
	due   time.Time
	tries int // that are left
}

// planFill is called with the lock held, when a zone's coverage has risen.
func (k *Keeper) planFill(topic aggregate.Topic) {
	if k.fills == nil {
		k.fills = map[aggregate.Topic]*fill{}
	}
	if k.fills[topic] == nil {
		k.fills[topic] = &fill{}
	}
	f := k.fills[topic]
	height := k.Overlay.Snapshot().View.Height(topic.Zone)
	due := time.Now().Add(patience + time.Duration(height)*computing*time.Second)
	if f.tries < fillTries { // or else a site that comes and goes would put it off for ever
		f.due = due
	}
	f.tries = fillTries
}

func (k *Keeper) fillGaps(ctx context.Context) {
	for now := range every(ctx, time.Second) {
		for topic, since := range k.takeFills(now) {
			lacking, filled, err := k.fillTopic(ctx, topic, since)
			if err != nil && ctx.Err() == nil {
				k.Log.Warn("history was not filled in", "metric", topic.Metric, "zone", topic.Zone, "cause", err)
			}
			k.endFill(topic, lacking, filled)
		}
	}
}

// takeFills gives the topics that are due, each with where to begin. It forgets those that are not hosted.
func (k *Keeper) takeFills(now time.Time) map[aggregate.Topic]int64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	due := map[aggregate.Topic]int64{}
	for topic, f := range k.fills {
		if k.tracker.last[topic] == nil {
			delete(k.fills, topic)
		} else if f.tries > 0 && now.After(f.due) {
			due[topic] = f.since
			f.tries--
			f.due = now.Add(patience << (fillTries - 1 - f.tries))
		}
	}
	return due
}

// endFill plans the next look at a topic that still lacks some ticks or sites.
func (k *Keeper) endFill(topic aggregate.Topic, lacking runs, filled bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	f := k.fills[topic]
	switch {
	case f.tries == fillTries: // coverage has risen again meanwhile
	case filled:
		f.tries, f.due = fillTries-1, time.Now().Add(patience)
	case len(lacking) == 0:
		f.tries = 0
	case f.tries == 0 && runOf(k.tracker.last[topic]).missing == 0:
		_, f.since = lacking.span() // all sites are back, and have no more
	}
}

// fillTopic returns the ticks that lacked something, and whether it has filled any.
func (k *Keeper) fillTopic(
	ctx context.Context, topic aggregate.Topic, since int64,
) (lacking runs, filled bool, _ error) {
	known, now := k.Overlay.Snapshot(), k.Overlay.Now()
	spec := known.Spec(topic.Metric)
	host, _ := known.View.Host(topic.Metric, topic.Zone)
	if host != known.Site || spec == nil || len(spec.Bands) > 0 || !k.Store.keepsAnswers() {
		return nil, false, nil
	}
	if err := k.Store.Flush(); err != nil {
		return nil, false, err
	}
	held, err := k.Store.runs(topic, max(since, now.Add(-MaxFilled).Unix()), now.Unix()-Settling)
	lacking = held.lacking()
	if err != nil || len(lacking) == 0 {
		return nil, false, err
	}
	f := filling{
		topic: topic, spec: spec, shape: known.View.Shape, parts: partsOf(known.View.Shape, topic.Zone),
		host: host, now: now.Unix(), store: k.Store, find: k.findAtPace,
		served: func(tick int64) bool { return k.Serves.Current().At(aggregate.Tick(tick)).Stamp != 0 },
	}
	for _, stretch := range f.wanted(ctx, lacking).joined() {
		some, err := f.fill(ctx, stretch)
		if some {
			filled = true
			k.rowDebts.owe(topic, stretch.from)
		}
		if err != nil {
			return lacking, filled, err
		}
	}
	return lacking, filled, nil
}

// findAtPace is a search that counts towards MendRate.
func (k *Keeper) findAtPace(ctx context.Context, plan *peerv1.RecallRequest) []*Row {
	plan.Mask = k.Metrics.Current().MaskOf(plan.GetMetric())
	l := &lookup{now: k.Overlay.Now().Unix(), plan: plan}
	k.search(ctx, k.Overlay.Snapshot(), l)
	_ = k.spend(ctx, sizeOf(&peerv1.RecallResponse{Rows: l.rows})) // it fails only once ctx is done
	return l.rows
}
