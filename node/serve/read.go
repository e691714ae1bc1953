package serve

import (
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
	MaxReads     = 8   // under way for one zone
	MaxReadSites = 256 // in the zone, since all are asked at once
	maxPartKeys  = 25
	// lastRound is how long after its start a query may still ask the sites again.
	lastRound = 5 * time.Second
)

// A read is a query that the sites answer for one tick, without the tree.
type read struct {
	question
	spec    aggregate.Spec
	by      string
	only    []string // the keys asked for, if any
	self    dht.Site
	roster  dht.Set
	targets []target
	first   aggregate.Tick // of the metric at this site, if that is still to come

	tick     aggregate.Tick
	readings []aggregate.Report
}

func asksSites(request *treelinev1.QueryRequest) bool {
	return request.GetExact() || request.GetBy() != "" || request.GetKey() != ""
}

// readSites passes admission to begin. The wait for the tick holds no worker.
func (p *public) readSites(ctx context.Context, q question, request *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	r, err := admit(ctx, p.admission, q.class, func() (*read, error) {
		r, err := p.plan(ctx, q, request)
		if err != nil {
			return nil, err
		}
		return r, p.admission.reads.enter(q.Zone, within(MaxReads, q.class), "queries to the sites")
	})
	if err != nil {
		return nil, err
	}
	defer p.admission.reads.leave(q.Zone)

	began := time.Now()
	p.awaitFirstTick(ctx, r)
	for round, keys := 1, r.only; ; round++ {
		p.gather(ctx, r, keys)
		if len(r.readings) == 0 && r.tick < r.first {
			return nil, beforeFirstTick(r.Metric, r.first, p.node.Now())
		}
		whole, err := r.combine(r.Zone, r.roster)
		if err != nil {
			return nil, err
		}
		// A site lists only its own heavy keys, so the zone's must be asked for by
		// name. If a new tick has brought others, they are asked for while it stands.
		again := (round == 1 || round == 2 && p.comingTick(r) == r.tick) && time.Since(began) < lastRound
		if !request.GetExact() || r.only != nil || exactKeys(whole) || !again {
			return r.encode(whole)
		}
		keys = r.candidates(whole)
	}
}

func exactKeys(a *aggregate.Answer) bool {
	return !slices.ContainsFunc(a.Top, func(k aggregate.KeyRange) bool { return k.Lo != k.Hi }) &&
		!slices.ContainsFunc(a.Distributions, func(d aggregate.KeyDistribution) bool {
			samples := d.Values[len(d.Values)-1]
			return samples.Lo != samples.Hi
		})
}

func (p *public) plan(ctx context.Context, q question, request *treelinev1.QueryRequest) (*read, error) {
	r := &read{question: q, by: spelling.Tidy(request.GetBy())}
	if r.by != "" && r.by != "zone" && r.by != "site" {
		return nil, status.Errorf(codes.InvalidArgument, "cannot break an answer down by %.32q; choose zone or site", r.by)
	}
	m, err := findMetric(p.node, q.Metric)
	if err != nil {
		return nil, err
	}
	if r.spec = m.Spec; request.GetKey() != "" {
		if r.only, err = m.ParseKey(request.GetKey()); err != nil {
			return nil, status.Error(codes.InvalidArgument, err.Error())
		}
		if r.by == "" {
			r.by = "site"
		}
	}
	return r, inspect(ctx, p.node, func(s State) error {
		r.self, r.roster = s.Site, slices.Clone(s.Engine.View().Sites(q.Zone))
		r.first = s.Engine.FirstTick(p.node.Now(), q.Metric)
		if len(r.roster) > MaxReadSites {
			return status.Errorf(codes.FailedPrecondition, "%s has %d sites, and at most %d are asked one by one; name a smaller zone", q.Zone, len(r.roster), MaxReadSites)
		}
		for _, site := range r.roster {
			if s.Absent[site] == "" {
				r.targets = append(r.targets, target{site, s.Addresses[site]})
			}
		}
		return s.checkZone(q.Zone)
	})
}

// combine adds up the readings of some of the sites.
func (r *read) combine(zone dht.Vertex, sites dht.Set) (*aggregate.Answer, error) {
	readings := slices.DeleteFunc(slices.Clone(r.readings), func(one aggregate.Report) bool { return !sites.Has(dht.Site(one.Child)) })
	answer, err := aggregate.Combine(r.spec, zone, r.tick, sites, readings, r.only)
	if err != nil {
		return nil, status.Error(codes.Internal, strings.ReplaceAll(err.Error(), "\n", ": "))
	}
	answer.Host = r.self
	return answer, nil
}

// candidates gives the keys that any site has listed, since the next tick may make
// them heavy. If they are too many, the answer's own come first.
func (r *read) candidates(answer *aggregate.Answer) []string {
	inTop, seen := map[string]bool{}, map[string]bool{}
	for _, k := range answer.Top {
		inTop[k.Key] = true
	}
	var heavy, light []string
	for _, reading := range r.readings {
		for _, k := range reading.Keys {
			switch {
			case seen[k.Key]:
			case inTop[r.spec.Key.Format(k.Key)]:
				heavy = append(heavy, k.Key)
			default:
				light = append(light, k.Key)
			}
			seen[k.Key] = true
		}
	}
	return append(heavy, light...)[:min(len(seen), aggregate.MaxFocus)]
}

func (r *read) encode(whole *aggregate.Answer) (*treelinev1.Answer, error) {
	limit, partLimit := int(r.limit), maxPartKeys
	if r.only != nil {
		limit, partLimit = 0, 0
	} else if limit > 0 {
		partLimit = min(limit, partLimit)
	}
	answer := api.EncodeAnswer(whole, limit)
	for rest := r.roster; r.by != "" && len(rest) > 0; {
		zone := r.partOf(rest[0])
		sites := slices.DeleteFunc(slices.Clone(rest), func(site dht.Site) bool { return r.partOf(site) != zone })
		part, err := r.combine(zone, sites)
		if err != nil {
			return nil, err
		}
		answer.Parts, rest = append(answer.Parts, api.EncodeAnswer(part, partLimit)), rest.Minus(sites)
	}
	return answer, nil
}

// partOf names the part of the breakdown that holds a site.
func (r *read) partOf(site dht.Site) dht.Vertex {
	if r.by == "site" {
		return site.Vertex()
	}
	steps := strings.Split(string(site), "/")
	return dht.Vertex(strings.Join(steps[:min(len(steps), r.Zone.Depth()+1)], "/"))
}
