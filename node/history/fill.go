package history

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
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
	f := filling{k, topic, spec, known.View.Shape, partsOf(known.View.Shape, topic.Zone)}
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

// lacking gives the runs that miss sites, and the gaps between runs.
func (rs runs) lacking() (lacking runs) {
	for i, r := range rs {
		if i > 0 {
			lacking.push(run{from: rs[i-1].to, to: r.from})
		}
		if r.missing > 0 {
			lacking.push(r)
		}
	}
	return lacking
}

// joined makes one run of those that border on each other, with the most sites that any has heard.
func (rs runs) joined() (joined runs) {
	for _, r := range rs {
		if n := len(joined); n > 0 && joined[n-1].to == r.from {
			joined[n-1].to, joined[n-1].heard = r.to, max(joined[n-1].heard, r.heard)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

// partsOf lists the zones and sites directly in a zone.
func partsOf(shape *dht.Shape, zone dht.Vertex) (parts []dht.Vertex) {
	for _, child := range shape.Children(zone) {
		if child.IsGroup() {
			parts = append(parts, partsOf(shape, child)...)
		} else {
			parts = append(parts, child)
		}
	}
	return parts
}

// A filling is one look at one topic.
type filling struct {
	keeper *Keeper
	topic  aggregate.Topic
	spec   *aggregate.Spec
	shape  *dht.Shape
	parts  []dht.Vertex
}

// recall finds a zone's rows of the present spec, from one second up to another.
func (f filling) recall(ctx context.Context, zone dht.Vertex, from, to, step int64) []*Row {
	k := f.keeper
	plan := &peerv1.RecallRequest{
		Metric: f.topic.Metric, Zone: string(zone), Since: from, Until: to - 1, Step: step,
		Mask: k.Metrics.Current().MaskOf(f.topic.Metric),
	}
	l := &lookup{now: k.Overlay.Now().Unix(), plan: plan}
	k.search(ctx, k.Overlay.Snapshot(), l)
	_ = k.spend(ctx, sizeOf(&peerv1.RecallResponse{Rows: l.rows})) // it fails only when all else does
	hash := f.spec.Hash()
	return slices.DeleteFunc(l.rows, func(r *Row) bool { return specOf(r) != hash || tickOf(r) >= to })
}

// recallParts gives the rows of each part, in their order.
func (f filling) recallParts(ctx context.Context, from, to, step int64) [][]*Row {
	rows := make([][]*Row, len(f.parts))
	var group errgroup.Group
	group.SetLimit(keepersAtOnce)
	for i, part := range f.parts {
		group.Go(func() error {
			rows[i] = f.recall(ctx, part, from, to, step)
			return nil
		})
	}
	_ = group.Wait()
	return rows
}

// wanted gives those of some ticks at which the parts have heard more sites than any keeper of the zone.
func (f filling) wanted(ctx context.Context, lacking runs) (wanted runs) {
	from, to := lacking.span()
	whole := (to/coarsestStep + 1) * coarsestStep // as one step, since only the runs matter
	var heard runs
	for _, rows := range f.recallParts(ctx, from, to, whole) {
		heard = heard.plus(runsOf(rows...))
	}
	for _, r := range lacking {
		wanted.add(heard.during(r.from, r.to).beyond(runs{r})...)
	}
	if len(wanted) == 0 {
		return nil
	}
	from, to = wanted.span()
	return wanted.beyond(runsOf(f.recall(ctx, f.topic.Zone, from, to, whole)...))
}

// plus gives the sites that either has heard at each second.
func (rs runs) plus(others runs) runs {
	sum := slices.Clone(rs)
	sum.add(others...)
	for _, other := range others {
		for _, both := range rs.during(other.from, other.to) {
			both.heard += other.heard
			sum.add(both)
		}
	}
	return sum
}

// fill adds up the parts over a stretch, and reports whether that gave any fuller answer.
func (f filling) fill(ctx context.Context, stretch run) (filled bool, _ error) {
	shared := f.mayShare(ctx, stretch)
	if shared && f.spec.Kind == aggregate.Distribution {
		return false, nil // nothing bounds a percentile of samples that may be counted twice
	}
	page := int64(min(max(filledRows/len(f.parts), 1), MaxPoints))
	var tracker Tracker
	for from := stretch.from; from < stretch.to && ctx.Err() == nil; from += page {
		to := min(from+page, stretch.to)
		own, parts := f.recall(ctx, f.topic.Zone, from, to, 1), f.recallParts(ctx, from, to, 1)
		var rows []*Row
		for tick := from; tick < to; tick++ {
			if answer := f.sumAt(tick, own, parts, shared); answer != nil {
				row := tracker.Row(answer)
				row.Filled = true
				rows = append(rows, row)
			}
		}
		if err := f.keeper.Store.Mend(1, rows); err != nil {
			return filled, err
		}
		filled = filled || len(rows) > 0
	}
	return filled, ctx.Err()
}

// sumAt is nil unless the parts have heard more sites at a tick than the zone did.
func (f filling) sumAt(tick int64, own []*Row, parts [][]*Row, shared bool) *aggregate.Answer {
	at := func(rows []*Row) *Row {
		if _, found, _ := split(rows, tick, tick); len(found) > 0 {
			return found[0]
		}
		return nil
	}
	s, heard := sum{spec: f.spec, shared: shared}, uint32(0)
	for i, rows := range parts {
		if r := at(rows); r != nil {
			s.parts = append(s.parts, api.DecodeAnswer(r.GetAnswer()))
			heard += sitesOf(r)
		} else {
			s.absent = s.absent.Union(f.shape.Sites(f.parts[i]))
		}
	}
	given := at(own)
	if heard <= sitesOf(given) || len(runs{{from: tick, to: tick + 1, heard: heard}}.beyond(runsOf(own...))) == 0 {
		return nil
	}
	if given != nil {
		s.given = api.DecodeAnswer(given.GetAnswer())
	}
	answer := s.answer()
	answer.Topic, answer.Host = f.topic, f.keeper.Overlay.Snapshot().Site
	return answer
}

// mayShare reports whether two parts may have seen the same packets in a stretch. They could not compare
// their flows then, so they are taken to, unless the zone's answers on both sides of it show otherwise.
func (f filling) mayShare(ctx context.Context, stretch run) bool {
	if !f.spec.Traffic || len(f.parts) == 1 {
		return false
	}
	if f.keeper.Serves.Current().At(aggregate.Tick(stretch.from)).Stamp != 0 {
		return true // a site's own answer has what it sees of others' customers too
	}
	before := f.recall(ctx, f.topic.Zone, stretch.from-witnessed, stretch.from, 1)
	after := f.recall(ctx, f.topic.Zone, stretch.to, min(stretch.to+witnessed, f.keeper.Overlay.Now().Unix()), 1)
	return !apart(before, f.parts, stretch.heard) || !apart(after, f.parts, stretch.heard)
}

// apart reports whether some answer of so many sites shows that no two parts overlap, and none that they do.
func apart(rows []*Row, parts []dht.Vertex, sites uint32) (shown bool) {
	for _, r := range rows {
		names := api.Strings[dht.Site](r.GetAnswer().GetOverlapping())
		inOnePart := len(names) < MaxMissing && slices.ContainsFunc(parts, func(part dht.Vertex) bool {
			return !slices.ContainsFunc(names, func(site dht.Site) bool { return !part.MayHold(site) })
		})
		if !inOnePart {
			return false
		}
		// Without names, overlap widens an answer that has had no verdict yet.
		explained := len(names) > 0 && !r.GetFilled()
		widened := slices.Contains(r.GetAnswer().GetWideBy(), string(aggregate.ByOverlap))
		shown = shown || sitesOf(r) >= sites && (explained || !widened)
	}
	return shown
}
