package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
)

// Limits on the queries that go to the sites.
const (
	maxPartKeys = 25
	// lastRound is how long after its start a query may still ask the sites again.
	lastRound = 5 * time.Second
)

// A breakdown is a query that the sites answer for one tick, without the metric's tree.
//
// The node picks a tick that is just to come, and a walk of the zone's tree takes it to every live
// site. Each waits until it has closed that tick, and reads its window. The node gets all the
// readings and adds them up, for the zone and for each part. A site that gives none is missing.
//
// A site lists only its own heavy keys, so after one round the zone's may still be ranges. An
// exact query then has a second round, which names the keys. If that round's tick has made
// other keys heavy, and the sites' windows still stand at it, there is a third.
type breakdown struct {
	Query
	spec    aggregate.Spec
	only    []string // the keys asked for, if any
	self    dht.Site
	roster  dht.Set
	targets dht.Set
	first   aggregate.Tick // of the metric at this site, if that is still to come

	tick     aggregate.Tick
	readings []aggregate.Report
}

// askSites passes admission to begin. The wait for the tick holds no worker.
func (s *Service) askSites(ctx context.Context, q Query) (*treelinev1.Answer, error) {
	var b *breakdown
	err := s.Admission.Admit(ctx, q.Class, func() (err error) {
		b, err = s.plan(ctx, q)
		if err != nil {
			return err
		}
		return s.Admission.breakdowns.enter(q.Zone, within(MaxBreakdowns, q.Class), "queries to the sites")
	})
	if err != nil {
		return nil, err
	}
	defer s.Admission.breakdowns.leave(q.Zone)

	began := time.Now()
	s.awaitFirstTick(ctx, b)
	for round, keys := 1, b.only; ; round++ {
		s.gather(ctx, b, keys)
		if len(b.readings) == 0 && b.tick < b.first {
			return nil, beforeFirstTick(b.Metric, b.first, s.Overlay.Now())
		}
		whole, err := b.combine(b.Zone, b.roster, b.readings)
		if err != nil {
			return nil, err
		}
		needsRound := b.Exact && b.only == nil && !exactKeys(whole)
		hasRound := round == 1 || round == 2 && s.comingTick(b) == b.tick
		if !needsRound || !hasRound || time.Since(began) >= lastRound {
			return b.encode(whole)
		}
		keys, b.targets = b.candidates(whole), b.readers()
	}
}

// readers are the sites that have given a reading. Only they are told the keys of
// others, since the rest may have a mask of which this node has not heard.
func (b *breakdown) readers() (sites dht.Set) {
	for _, reading := range b.readings {
		sites = append(sites, dht.Site(reading.Child))
	}
	return sites
}

// exactKeys reports whether another round could narrow no key. None narrows what sampling, loss or overlap add.
func exactKeys(a *aggregate.Answer) bool {
	if !slices.Contains(a.Causes, aggregate.ByBudget) {
		return true
	}
	return !slices.ContainsFunc(a.Top, func(k aggregate.KeyRange) bool { return k.Lo != k.Hi }) &&
		!slices.ContainsFunc(a.Distributions, func(d aggregate.KeyDistribution) bool {
			samples, first := d.Values[len(d.Values)-1], d.Values[0]
			return samples.Lo != samples.Hi || first.Unit == aggregate.Fraction && first.Lo != first.Hi
		})
}

func (s *Service) plan(ctx context.Context, q Query) (*breakdown, error) {
	q.By = spelling.Tidy(q.By)
	if q.By != "" && q.By != "zone" && q.By != "site" {
		return nil, status.Errorf(codes.InvalidArgument, "cannot break an answer down by %.32q; choose zone or site", q.By)
	}
	m, err := s.Metrics.Current().Lookup(q.Metric)
	if err != nil {
		return nil, err
	}
	known := s.Overlay.Snapshot()
	b := &breakdown{Query: q, spec: m.Spec, self: known.Site, roster: known.View.Sites(q.Zone)}
	if q.Key != "" {
		b.By = cmp.Or(q.By, "site")
		b.only, err = m.ParseKey(q.Key)
		if err != nil {
			return nil, status.Error(codes.InvalidArgument, err.Error())
		}
	}
	for _, site := range b.roster {
		if known.Absent[site] == "" {
			b.targets = append(b.targets, site)
		}
	}
	b.first, err = s.Overlay.FirstTick(ctx, q.Metric)
	if err != nil {
		return nil, unavailable(err)
	}
	return b, checkZone(known, q.Zone)
}

// combine adds up the readings of some of the sites.
func (b *breakdown) combine(zone dht.Vertex, sites dht.Set, readings []aggregate.Report) (*aggregate.Answer, error) {
	answer, err := aggregate.Combine(b.spec, zone, b.tick, sites, readings, b.only)
	if err != nil {
		return nil, status.Error(codes.Internal, strings.ReplaceAll(err.Error(), "\n", ": "))
	}
	answer.Host = b.self
	return answer, nil
}

// candidates gives the keys that any site has listed, since the next tick may make
// them heavy. If they are too many, the answer's own come first.
func (b *breakdown) candidates(answer *aggregate.Answer) []string {
	inTop, seen := map[string]bool{}, map[string]bool{}
	for _, k := range answer.Top {
		inTop[k.Key] = true
	}
	var heavy, light []string
	for _, reading := range b.readings {
		for _, k := range reading.Keys {
			switch {
			case seen[k.Key]:
			case inTop[b.spec.Key.Format(k.Key)]:
				heavy = append(heavy, k.Key)
			default:
				light = append(light, k.Key)
			}
			seen[k.Key] = true
		}
	}
	return append(heavy, light...)[:min(len(seen), aggregate.MaxFocus)]
}

func (b *breakdown) encode(whole *aggregate.Answer) (*treelinev1.Answer, error) {
	limit, partLimit := int(b.Limit), maxPartKeys
	if b.only != nil {
		limit, partLimit = 0, 0
	} else if limit > 0 {
		partLimit = min(limit, partLimit)
	}
	answer := api.EncodeAnswer(whole, limit)
	if b.By == "" {
		return answer, nil
	}
	var zones []dht.Vertex
	sites, readings := map[dht.Vertex]dht.Set{}, map[dht.Vertex][]aggregate.Report{}
	for _, site := range b.roster {
		zone := b.partOf(site)
		if sites[zone] == nil {
			zones = append(zones, zone)
		}
		sites[zone] = append(sites[zone], site)
	}
	for _, reading := range b.readings {
		zone := b.partOf(dht.Site(reading.Child))
		readings[zone] = append(readings[zone], reading)
	}
	for _, zone := range zones {
		part, err := b.combine(zone, sites[zone], readings[zone])
		if err != nil {
			return nil, err
		}
		answer.Parts = append(answer.Parts, api.EncodeAnswer(part, partLimit))
	}
	return answer, nil
}

// partOf names the part of the breakdown that holds a site.
func (b *breakdown) partOf(site dht.Site) dht.Vertex {
	if b.By == "site" {
		return site.Vertex()
	}
	steps := strings.Split(string(site), "/")
	return dht.Vertex(strings.Join(steps[:min(len(steps), b.Zone.Depth()+1)], "/"))
}
