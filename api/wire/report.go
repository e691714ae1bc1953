package wire

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
)

func (e *Encoder) report(r *aggregate.Report) *peerv1.Report {
	number, last := e.edge(r.Edge, r.Snapshot)
	m := &peerv1.Report{Edge: number, Withdrawn: r.Withdrawn, Events: r.Events}
	if r.Withdrawn {
		e.numbers.remove(number)
		e.edges[number] = nil
		return m
	}
	if r.Snapshot {
		m.Snapshot, m.Spec = encodeEdge(r.Edge), r.Spec
	}
	m.Amends = r.Amends
	if !r.Amends {
		m.Skip = int64(r.Tick - last.expected())
		last.reach(r.Tick)
	}
	if r.Height != last.height {
		m.Height, last.height = new(uint32(r.Height)), r.Height
	}
	if c := r.Caveats; c != last.caveats {
		last.caveats = c
		m.Caveats = &peerv1.Caveats{
			Warming: c.Warming, Sampled: c.Sampled, Overlong: c.Overlong, Late: c.Late, Dropped: c.Dropped, Unknown: c.Unknown,
			Lag: c.Lag, Estimated: c.Estimated,
		}
	}
	if !slices.Equal(r.Contexts, last.contexts) {
		m.Contexts, last.contexts = &peerv1.Contexts{Contexts: api.EncodeContexts(r.Contexts)}, r.Contexts
	}
	last.encodeOverlap(m, r)
	m.Cost, m.Switched, last.exact = uint32(r.Cost), r.Exact != last.exact, r.Exact
	m.Joined, m.Left = api.Strings[string](r.Joined), api.Strings[string](r.Left)
	m.Slept, m.Woke = api.Strings[string](r.Slept), api.Strings[string](r.Woke)
	if r.Stamp != last.stamp {
		m.Stamp, last.stamp = new(r.Stamp), r.Stamp
	}
	encodeRanges(m, r, last)
	m.Elsewhere = encodeElsewhere(r.Elsewhere, last)
	return m
}

func encodeRanges(m *peerv1.Report, r *aggregate.Report, last *edge) {
	if r.Floor != nil {
		m.Floor, last.floor = new(int64(*r.Floor-last.floor)), *r.Floor
	}
	m.Cells = last.cells.putAll(r.Cells)
	m.Forgotten = last.forget(r)
	m.Unlisted = last.unlist(r.Unlisted)

	var numbered []aggregate.CellRange
	for _, k := range r.Keys {
		if number, known := last.keys.of[k.Key]; known {
			numbered = append(numbered, aggregate.CellRange{Cell: int(number), Range: k.Range})
			continue
		}
		m.Named = last.speller.spell(m.Named, k.Key)
		m.NamedRanges = last.keyRanges.put(m.NamedRanges, uint64(last.keys.add(k.Key)), k.Range)
	}
	slices.SortFunc(numbered, func(a, b aggregate.CellRange) int { return a.Cell - b.Cell })
	m.Keys = last.keyRanges.putAll(numbered)
	m.Doubts, m.KeyDoubts = encodeDoubts(r.Doubts), last.encodeKeyDoubts(r.KeyDoubts)
}

func (d *Decoder) report(m *peerv1.Report) (aggregate.Report, error) {
	last, err := d.edge(m.GetEdge(), m.GetSnapshot())
	if err != nil {
		return aggregate.Report{}, err
	}
	r := aggregate.Report{Edge: last.name, Withdrawn: m.GetWithdrawn(), Events: m.GetEvents()}
	if r.Withdrawn {
		d.drop(m.GetEdge())
		return r, nil
	}
	r.Snapshot, r.Spec = m.GetSnapshot() != nil, m.GetSpec()
	if !m.GetAmends() {
		last.reach(last.expected() + aggregate.Tick(m.GetSkip()))
	}
	r.Tick, r.Amends = last.tick, m.GetAmends()
	if m.Height != nil {
		last.height = int(m.GetHeight())
	}
	if c := m.GetCaveats(); c != nil {
		last.caveats = aggregate.Caveats{
			Warming: c.GetWarming(), Sampled: c.GetSampled(), Overlong: c.GetOverlong(),
			Late: c.GetLate(), Dropped: c.GetDropped(), Unknown: c.GetUnknown(),
			Lag: c.GetLag(), Estimated: c.GetEstimated(),
		}
	}
	if c := m.GetContexts(); c != nil {
		if proto.Size(c) > maxContextBytes {
			return r, fmt.Errorf("contexts of over %d bytes", maxContextBytes)
		}
		last.contexts = api.DecodeContexts(c.GetContexts())
	}
	r.Height, r.Caveats, r.Contexts = last.height, last.caveats, last.contexts
	if err := d.overlap(m, last, &r); err != nil {
		return r, err
	}
	last.exact = last.exact != m.GetSwitched()
	r.Cost, r.Exact = int(m.GetCost()), last.exact
	r.Joined, r.Left = api.Strings[dht.Site](m.GetJoined()), api.Strings[dht.Site](m.GetLeft())
	r.Slept, r.Woke = api.Strings[dht.Site](m.GetSlept()), api.Strings[dht.Site](m.GetWoke())
	if m.Stamp != nil {
		last.stamp = m.GetStamp()
	}
	r.Stamp = last.stamp
	if err := d.ranges(&r, m, last); err != nil {
		return r, err
	}
	r.Elsewhere, err = d.elsewhere(m.GetElsewhere(), last)
	return r, err
}

func (d *Decoder) ranges(r *aggregate.Report, m *peerv1.Report, last *edge) (err error) {
	if m.Floor != nil {
		last.floor += uint64(m.GetFloor())
		r.Floor = new(last.floor)
	}
	if r.Cells, err = last.cells.takeAll(m.GetCells(), aggregate.MaxCells); err != nil {
		return err
	}
	if _, err = last.unlisted(m.GetForgotten()); err != nil {
		return err
	}
	if r.Unlisted, err = last.unlisted(m.GetUnlisted()); err != nil {
		return err
	}
	if r.Keys, err = d.keyRanges(m, last); err != nil {
		return err
	}
	r.Doubts = decodeDoubts(m.GetDoubts())
	r.KeyDoubts, err = last.decodeKeyDoubts(m.GetKeyDoubts())
	return err
}

func (d *Decoder) keyRanges(m *peerv1.Report, last *edge) ([]aggregate.KeyRange, error) {
	numbered, err := last.keyRanges.takeAll(m.GetKeys(), len(last.keys.names))
	if err != nil {
		return nil, errMalformed
	}
	var keys []aggregate.KeyRange
	for _, change := range numbered {
		key, ok := last.keys.at(uint64(change.Cell))
		if !ok {
			return nil, errMalformed
		}
		keys = append(keys, aggregate.KeyRange{Key: key, Range: change.Range})
	}
	named, err := last.speller.read(m.GetNamed())
	if err != nil {
		return nil, err
	}
	list := m.GetNamedRanges()
	for _, key := range named {
		number, err := d.name(last, key)
		if err != nil {
			return nil, err
		}
		r, ok := last.keyRanges.take(&list, uint64(number))
		if !ok {
			return nil, errMalformed
		}
		keys = append(keys, aggregate.KeyRange{Key: key, Range: r})
	}
	return keys, nil
}
