package ask

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/precision"
)

var errUnsound = errors.New("a host's result does not fit the question")

func encodeRound(r round) *peerv1.ScanRequest {
	return &peerv1.ScanRequest{
		Ranks: r.ranks, Series: r.series, Top: uint32(r.top), AtLeast: r.atLeast, Keys: api.Strings[[]byte](r.keys),
		Owned: r.owned, Depth: uint32(r.depth), OwnerGaps: r.ownerGaps, SampleMask: encodeMask(r.sampleMask),
		DrawOver: r.drawOver,
	}
}

func decodeRound(m *peerv1.ScanRequest) round {
	return round{
		ranks: m.GetRanks(), series: m.GetSeries(), top: int(m.GetTop()), atLeast: m.GetAtLeast(),
		keys: api.Strings[string](m.GetKeys()), owned: m.GetOwned(), depth: int(m.GetDepth()),
		ownerGaps: m.GetOwnerGaps(), sampleMask: decodeMask(m.GetSampleMask()), drawOver: m.DrawOver,
	}
}

func encodeMask(m mask.Mask) string {
	if m == mask.None {
		return ""
	}
	return m.String()
}

func decodeMask(text string) mask.Mask {
	m, _ := mask.Parse(text) // what is no mask gives none
	return m
}

func encodePart(q *Question, p *part) *peerv1.ScanResult {
	m := &peerv1.ScanResult{
		Floor: p.Floor.Hi, FloorVariance: p.Floor.Variance, Weight: p.Weight, Wide: uint32(p.Wide),
		Cover: encodeCover(p.cover), SiteCovers: map[string]*peerv1.Cover{},
		Flows: encodeFlows(p.flows), Overlapping: api.Strings[string](p.overlapping),
		Draws: encodeDraws(p.Draws.Rows), DrawThreshold: p.Draws.Threshold,
	}
	for site, c := range p.siteCovers {
		m.SiteCovers[string(site)] = encodeCover(c)
	}
	for key, rank := range p.ranks {
		m.Keys, m.Ranks = append(m.Keys, []byte(key)), appendRange(m.Ranks, rank)
	}
	if p.ranks != nil {
		return m
	}
	hashes := max(MaxHashes/((len(p.Keys)+1)*(len(p.Total.Steps)+1)), fewestHashes)
	m.Tallies = append(m.Tallies, encodeSeries(q, &p.Total, hashes))
	for key, series := range p.Keys {
		m.Keys, m.Tallies = append(m.Keys, []byte(key)), append(m.Tallies, encodeSeries(q, series, hashes))
	}
	return m
}

func decodePart(q *Question, r round, m *peerv1.ScanResult) (*part, error) {
	if m.GetCover().GetSites() == 0 {
		return &part{}, nil
	}
	steps := 0
	if r.series {
		steps = q.steps()
	}
	p := &part{siteCovers: map[dht.Site]cover{}, overlapping: dht.NewSet(api.Strings[dht.Site](m.GetOverlapping())...)}
	p.Floor.Hi, p.Floor.Variance, p.Weight = m.GetFloor(), m.GetFloorVariance(), m.GetWeight()
	p.Wide = partial.Wide(m.GetWide())
	var coverErr, flowsErr, drawsErr error
	p.cover, coverErr = decodeCover(m.GetCover(), steps)
	p.flows, flowsErr = decodeFlows(m.GetFlows())
	p.Draws, drawsErr = decodeDraws(m)
	err := cmp.Or(coverErr, flowsErr, drawsErr)
	for site, encoded := range m.GetSiteCovers() {
		p.siteCovers[dht.Site(site)], coverErr = decodeCover(encoded, steps)
		err = cmp.Or(err, coverErr)
	}
	if r.ranks {
		return p, cmp.Or(err, p.decodeRanks(m))
	}
	return p, cmp.Or(err, p.decodeTallies(q, m, steps))
}

func (p *part) decodeRanks(m *peerv1.ScanResult) error {
	if len(m.GetRanks()) != 2*len(m.GetKeys()) {
		return errUnsound
	}
	p.ranks = make(map[string]precision.Range, len(m.GetKeys()))
	for i, key := range m.GetKeys() {
		p.ranks[string(key)] = rangeAt(m.GetRanks()[2*i:])
	}
	return nil
}

func (p *part) decodeTallies(q *Question, m *peerv1.ScanResult, steps int) error {
	if len(m.GetTallies()) != 1+len(m.GetKeys()) {
		return errUnsound
	}
	p.Keys = make(map[string]*partial.Series, len(m.GetKeys()))
	for i, tallies := range m.GetTallies() {
		series, err := decodeSeries(q, tallies, steps)
		switch {
		case err != nil:
			return err
		case i == 0:
			p.Total = *series
		default:
			p.Keys[string(m.GetKeys()[i-1])] = series
		}
	}
	return nil
}

func appendRange(numbers []uint64, r precision.Range) []uint64 {
	return append(numbers, r.Lo, r.Hi-r.Lo)
}

func rangeAt(numbers []uint64) precision.Range {
	return precision.Range{Lo: numbers[0], Hi: precision.Sum(numbers[0], numbers[1])}
}

const fewestHashes = 16

// encodeSeries cuts the sketch of each step to so many hashes, and gives that of the whole as many as all.
func encodeSeries(q *Question, series *partial.Series, hashes int) *peerv1.Tallies {
	m := &peerv1.Tallies{}
	for step := partial.Whole; step < len(series.Steps); step++ {
		t := tallyAt(series, step)
		m.Counts = appendRange(appendRange(m.Counts, t.Counts[0].Range), t.Counts[1].Range)
		if series.Whole.Counts[0].Variance > 0 {
			m.Variances = append(m.Variances, t.Counts[0].Variance)
		}
		switch {
		case q.Value.Kind == partial.Percentile:
			samples := cmp.Or(t.Samples, &partial.Samples{})
			m.Details = append(m.Details, &peerv1.TallyDetail{Lows: encodeBins(samples.Lows), Highs: encodeBins(samples.Highs)})
		case q.Value.Kind == partial.DistinctKeys && step == partial.Whole:
			m.Details = append(m.Details, encodeDistinct(t.Distinct, hashes*(len(series.Steps)+1)))
		case q.Value.Kind == partial.DistinctKeys:
			m.Details = append(m.Details, encodeDistinct(t.Distinct, hashes))
		}
	}
	return m
}

func decodeSeries(q *Question, m *peerv1.Tallies, steps int) (*partial.Series, error) {
	tallies := steps + 1
	fits := func(length int) bool { return length == 0 || length == tallies }
	if len(m.GetCounts()) != 4*tallies || !fits(len(m.GetVariances())) || !fits(len(m.GetDetails())) {
		return nil, errUnsound
	}
	series := &partial.Series{Steps: make([]partial.Tally, steps)}
	for i := range tallies {
		t := tallyAt(series, partial.Whole+i)
		t.Counts[0].Range, t.Counts[1].Range = rangeAt(m.GetCounts()[4*i:]), rangeAt(m.GetCounts()[4*i+2:])
		if len(m.GetVariances()) > 0 {
			t.Counts[0].Variance = m.GetVariances()[i]
		}
		switch {
		case len(m.GetDetails()) == 0:
		case q.Value.Kind == partial.Percentile:
			d := m.GetDetails()[i]
			t.Samples = &partial.Samples{Lows: decodeBins(d.GetLows()), Highs: decodeBins(d.GetHighs())}
		default:
			t.Distinct = decodeDistinct(m.GetDetails()[i])
		}
	}
	return series, nil
}

func encodeBins(bins map[uint32]precision.Range) (numbers []uint64) {
	for value, count := range bins {
		numbers = appendRange(append(numbers, uint64(value)), count)
	}
	return numbers
}

func decodeBins(numbers []uint64) map[uint32]precision.Range {
	bins := make(map[uint32]precision.Range, len(numbers)/3)
	for ; len(numbers) >= 3; numbers = numbers[3:] {
		bins[uint32(numbers[0])] = rangeAt(numbers[1:])
	}
	return bins
}

func encodeDistinct(d *partial.Distinct, hashes int) *peerv1.TallyDetail {
	d = cmp.Or(d, &partial.Distinct{})
	d.Sure.Trim(hashes)
	d.Maybe.Trim(hashes)
	return &peerv1.TallyDetail{
		Sure: d.Sure.Hashes, SureBelow: d.Sure.Below, Maybe: d.Maybe.Hashes, MaybeBelow: d.Maybe.Below,
		Unseen: d.Unseen, Spurious: d.Spurious,
	}
}

func decodeDistinct(m *peerv1.TallyDetail) *partial.Distinct {
	return &partial.Distinct{
		Sure:   partial.Sketch{Hashes: m.GetSure(), Below: m.GetSureBelow()},
		Maybe:  partial.Sketch{Hashes: m.GetMaybe(), Below: m.GetMaybeBelow()},
		Unseen: m.GetUnseen(), Spurious: m.GetSpurious(),
	}
}

func encodeCover(c cover) *peerv1.Cover {
	m := &peerv1.Cover{
		Sites: c.sites, Partial: c.partial, Seconds: c.seconds, Lag: c.lag, Gaps: c.gaps, LeftOut: c.leftOut,
		KeptMask: encodeMask(c.keptMask),
	}
	for _, step := range c.steps {
		m.Steps = append(m.Steps, step.sites, step.partial)
	}
	return m
}

func decodeCover(m *peerv1.Cover, steps int) (cover, error) {
	c := cover{seconds: m.GetSeconds(), lag: m.GetLag(), gaps: m.GetGaps(), leftOut: m.GetLeftOut()}
	c.sites, c.partial = m.GetSites(), m.GetPartial()
	c.keptMask = decodeMask(m.GetKeptMask())
	if len(m.GetSteps()) != 2*steps {
		return c, errUnsound
	}
	for step := range slices.Chunk(m.GetSteps(), 2) {
		c.steps = append(c.steps, presence{step[0], step[1]})
	}
	return c, nil
}

func encodeFlows(s overlap.Sample) *peerv1.FlowSample {
	m := &peerv1.FlowSample{Level: uint32(s.Level), Bytes: s.Bytes, Seconds: int64(s.Seconds)}
	seen := map[dht.Site]bool{}
	for _, e := range s.Entries {
		seen[e.Site] = true
	}
	sites := slices.Sorted(maps.Keys(seen))
	m.Sites = api.Strings[string](sites)
	for _, e := range s.Entries {
		place, _ := slices.BinarySearch(sites, e.Site)
		m.Flows = append(m.Flows, uint64(e.Flow))
		m.Entries = append(m.Entries, uint32(place), e.Points, uint32(e.Mark))
	}
	return m
}

func decodeFlows(m *peerv1.FlowSample) (overlap.Sample, error) {
	s := overlap.Sample{Level: overlap.Level(m.GetLevel()), Bytes: m.GetBytes(), Seconds: int(m.GetSeconds())}
	flows := m.GetFlows()
	if s.Level > overlap.MaxLevel || len(flows) > overlap.MaxEntries || len(m.GetEntries()) != 3*len(flows) {
		return s, errUnsound
	}
	for i, flow := range flows {
		entry := m.GetEntries()[3*i:]
		if entry[0] >= uint32(len(m.GetSites())) {
			return s, errUnsound
		}
		s.Entries = append(s.Entries, overlap.Entry{
			Flow: overlap.Fingerprint(flow), Site: dht.Site(m.GetSites()[entry[0]]),
			Points: entry[1], Mark: overlap.Mark(entry[2]),
		})
	}
	return s, nil
}
