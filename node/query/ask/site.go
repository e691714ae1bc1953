package ask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/precision"
)

// A Site answers for its own kept flows, and puts its clients' questions to the others.
// Set the exported fields before use. It is safe for concurrent use.
type Site struct {
	Name dht.Site
	// Scan is nil if the site keeps no flows.
	Scan func(context.Context, *scan.Question, kept.Progress) (*kept.Answer, error)
	// FlowKey gives the cluster's key for the fingerprints of flows.
	FlowKey  func() uint64
	KeyFiles string // the folder

	turns turns
}

var (
	errKeepsNone = errors.New("it keeps no flows")
	errOtherKeys = errors.New("its key file is not that of the node which was asked")
)

// An uncovered error is the cause of a gap that spans the whole period.
type uncovered string

func (e uncovered) Error() string { return string(e) }

// A compiled question is for one goroutine.
type compiled struct {
	*Question
	by, of *field.Key
	where  *field.Predicate
	stamp  uint64 // sites add up only if theirs are the same
}

// compile is where a question is checked against the vocabulary, and its keys are made. It runs
// at the node that is asked, and again at each site, which so takes no other node's word for it.
func (s *Site) compile(q *Question) (*compiled, error) {
	c := &compiled{Question: q}
	if q.KeyFile == "" {
		return c, c.use(field.Files{})
	}
	if err := c.use(field.Blank); err != nil {
		return nil, err
	}
	wanted := slices.Concat(c.by.Uses(), c.of.Uses(), c.where.Uses()).Lookups()
	if wanted == 0 {
		return nil, invalid(errors.New("only a field like src_group, src_as or src_country reads a key file; leave it out"))
	}
	files, digest, err := metric.ReadKeyFiles(s.KeyFiles, q.KeyFile, wanted)
	if err != nil {
		return nil, invalid(err)
	}
	c.stamp = xxhash.Sum64String(digest)
	return c, c.use(files)
}

func (c *compiled) use(files field.Files) error {
	files, err := files.Under(c.Mask)
	if err != nil {
		return blame("key_file", err)
	}
	var byErr, ofErr, whereErr error
	if names := c.fields(); len(names) > 0 {
		c.by, byErr = field.CompileKey(names, nil, files)
	}
	if c.Value.Kind == partial.DistinctKeys {
		c.of, ofErr = field.CompileKey(field.SplitKey(c.Value.Of), nil, files)
	}
	if c.Where != "" {
		c.where, whereErr = field.CompilePredicate(c.Where, files)
	}
	c.by, c.of, whereErr = c.by.Under(c.Mask), c.of.Under(c.Mask), cmp.Or(whereErr, c.where.CheckUnder(c.Mask))
	return cmp.Or(blame("by", byErr), blame("value", ofErr), blame("where", whereErr))
}

func blame(name string, err error) error {
	if err == nil {
		return nil
	}
	if lack, ok := errors.AsType[*field.NoFileError](err); ok {
		err = fmt.Errorf("%w; name a key file, like %s", err, lack.Example)
	}
	return invalid(fmt.Errorf("%s: %w", name, err))
}

// AskAlone answers from this site's flows, with no cluster.
func (s *Site) AskAlone(ctx context.Context, q *Question, progress Progress) (*treelinev1.FlowAnswer, error) {
	if q.bySite() {
		return nil, invalid(errors.New("a folder has the flows of one site; leave out the key site, or ask a node"))
	}
	c, err := s.compile(q)
	if err != nil {
		return nil, err
	}
	p, err := s.scan(ctx, c, newRounds(q, 1, 0).next, func(share float64) {
		if progress != nil {
			progress(&treelinev1.Progress{Round: 1, Done: share})
		}
	})
	if cause, ok := errors.AsType[uncovered](err); ok {
		return c.answer(&part{}, 1, map[dht.Site]string{s.Name: string(cause)}), nil
	}
	if err != nil {
		return nil, err
	}
	return c.answer(p, 1, nil), nil
}

// scan is the site's part in a round.
func (s *Site) scan(ctx context.Context, c *compiled, r round, report func(share float64)) (*part, error) {
	if s.Scan == nil {
		return nil, errKeepsNone
	}
	q := &scan.Question{
		Value: c.Value, Of: c.of, By: c.by, Where: c.where, Mask: c.Mask, Since: c.Since, Until: c.Until,
		Top: r.top, AtLeast: r.atLeast, Keys: r.keys, Owned: r.owned, Depth: r.depth,
		OwnerGaps: stretches(r.ownerGaps), DrawOver: r.drawOver, Seed: xxhash.Sum64String(string(s.Name)),
	}
	if r.series {
		q.Step = c.Step
	}
	counts := !r.ranks && r.drawOver == nil
	if r.owned && counts && c.Value.Kind != partial.DistinctKeys { // which counts no copy twice anyway
		q.Sampling = &scan.Sampling{Hasher: overlap.NewHasher(s.FlowKey()), Mask: r.sampleMask}
	}
	found, err := s.Scan(ctx, q, func(done, total int64) { report(float64(done) / float64(total)) })
	if err != nil {
		return nil, err
	}
	p := &part{cover: coverOf(s.Name, q, found)}
	if q.Sampling != nil {
		p.flows = q.Sampling.Sample(s.Name, int(q.Until-q.Since))
		p.cover.keptMask = q.Sampling.KeptMask
	}
	switch {
	case p.cover.sites == 0:
		return nil, uncovered(p.cover.gaps[0].GetCause())
	case r.ranks:
		p.rank(&found.Result)
	case r.drawOver != nil:
		p.takeDraws(found.Draws, s.Name)
	default:
		p.Result = found.Result
		p.tidy(c.Question, r, s.Name)
	}
	return p, nil
}

// rank keeps only what a ranking needs of a site's result.
func (p *part) rank(result *partial.Result) {
	p.ranks, p.Floor = make(map[string]precision.Range, len(result.Keys)), result.Floor
	for key, series := range result.Keys {
		p.ranks[key] = precision.Exactly(series.Whole.Counts[0].Hi)
	}
}

// tidy makes a site's own tallies ready to merge.
func (p *part) tidy(q *Question, r round, site dht.Site) {
	maps.DeleteFunc(p.Keys, func(_ string, series *partial.Series) bool { return isNothing(&series.Whole) })
	if r.top == 0 {
		p.Floor = partial.Count{} // of the keys that were named, those left out have nothing
	}
	if !q.bySite() {
		return
	}
	own := p.Keys
	if len(q.By) == 1 {
		own = map[string]*partial.Series{"": sum([]*partial.Series{&p.Total}, len(p.Total.Steps))}
	}
	p.Keys, p.siteCovers = map[string]*partial.Series{}, map[dht.Site]cover{site: p.cover}
	for key, series := range own {
		p.Keys[joinSite(site, key)] = series
	}
}

func isNothing(t *partial.Tally) bool { return t.Counts[0].Hi == 0 && t.Counts[1].Hi == 0 }
