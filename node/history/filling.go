package history

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
)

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
	topic aggregate.Topic
	spec  *aggregate.Spec
	shape *dht.Shape
	parts []dht.Vertex
	host  dht.Site
	now   int64
	store *Store

	find   func(context.Context, *peerv1.RecallRequest) []*Row // at any keepers
	served func(tick int64) bool                               // whether any site has said what it serves
}

// recall finds a zone's rows of the present spec, from one second up to another.
func (f filling) recall(ctx context.Context, zone dht.Vertex, from, to, step int64) []*Row {
	plan := &peerv1.RecallRequest{Metric: f.topic.Metric, Zone: string(zone), Since: from, Until: to - 1, Step: step}
	hash := f.spec.Hash()
	return slices.DeleteFunc(f.find(ctx, plan), func(r *Row) bool { return specOf(r) != hash || tickOf(r) >= to })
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
		if err := f.store.Mend(1, rows); err != nil {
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
	answer.Topic, answer.Host = f.topic, f.host
	return answer
}

// mayShare reports whether two parts may have seen the same packets in a stretch. They could not compare their
// flows then. So they are taken to, unless the zone's answers on both sides of it show otherwise, and are so
// close together that the later one's sample of flows has all the time between them.
func (f filling) mayShare(ctx context.Context, stretch run) bool {
	if !f.spec.Traffic || len(f.parts) == 1 {
		return false
	}
	if f.served(stretch.to) {
		return true // a site's own answer has what it sees of others' customers too
	}
	witnesses := func(from, to int64) []int64 {
		return ticksApart(f.recall(ctx, f.topic.Zone, from, to, 1), f.parts, stretch.heard)
	}
	before := witnesses(stretch.from-witnessed, stretch.from)
	after := witnesses(stretch.to, min(stretch.to+witnessed, f.now))
	return len(before) == 0 || len(after) == 0 || slices.Min(after)-slices.Max(before) > sampled
}

// ticksApart gives the ticks whose answers, of so many sites, show that no two parts overlap. It gives
// none if any answer shows that they do.
func ticksApart(rows []*Row, parts []dht.Vertex, sites uint32) (ticks []int64) {
	for _, r := range rows {
		names := api.Strings[dht.Site](r.GetAnswer().GetOverlapping())
		inOnePart := len(names) < MaxMissing && slices.ContainsFunc(parts, func(part dht.Vertex) bool {
			return !slices.ContainsFunc(names, func(site dht.Site) bool { return !part.MayHold(site) })
		})
		if !inOnePart {
			return nil
		}
		// Without names, overlap widens an answer that has had no verdict yet.
		explained := len(names) > 0 && !r.GetFilled()
		widened := slices.Contains(r.GetAnswer().GetWideBy(), string(aggregate.ByOverlap))
		// A site that has restarted has lost its sample.
		whole := sitesOf(r) >= sites && r.GetAnswer().GetCoverage().GetWarming() == 0
		if whole && (explained || !widened) {
			ticks = append(ticks, tickOf(r))
		}
	}
	return ticks
}
