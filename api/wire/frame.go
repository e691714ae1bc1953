package wire

import (
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

func (e *Encoder) frame(frame *aggregate.Frame) *peerv1.Frame {
	m := &peerv1.Frame{
		Tops: map[uint32]*peerv1.Top{}, Shown: map[uint32][]byte{}, Onsets: map[uint32]*treelinev1.Answer{},
	}
	m.Acks = uint32(frame.Acks)
	for _, tree := range frame.Checks {
		m.Checks = append(m.Checks, tree.Label())
	}
	for _, v := range frame.Versions {
		m.Versions = append(m.Versions, &peerv1.Version{Metric: v.Label(), Spec: v.Spec})
	}
	for _, w := range frame.Waits {
		m.Waits = append(m.Waits, &peerv1.Wait{Metric: w.Tree().Label(), Zone: string(w.Zone), Until: int64(w.Until)})
	}
	for _, memo := range frame.Memos {
		m.Memos = append(m.Memos, &peerv1.Memo{
			Tree: memo.Tree().Label(), Vertex: string(memo.Zone),
			Spec: memo.Spec, Version: int64(memo.Version), Contexts: memo.Bytes,
		})
	}
	for i := range frame.Reports {
		m.Reports = append(m.Reports, e.report(&frame.Reports[i]))
	}
	for _, ask := range frame.Asks {
		m.Asks = append(m.Asks, &peerv1.Ask{
			Metric: ask.Tree().Label(), Zone: string(ask.Zone), Spec: ask.Spec, After: int64(ask.After),
		})
	}
	for i := range frame.Grants {
		m.Grants = append(m.Grants, e.grant(&frame.Grants[i]))
	}
	for i, answer := range frame.Answers {
		encoded := api.EncodeAnswer(answer, 0)
		encoded.Metric = answer.Tree().Label()
		m.Answers = append(m.Answers, encoded)
		if len(answer.Top) > 0 && answer.Estimates == nil {
			encoded.Top, m.Tops[uint32(i)] = nil, e.tops.put(answer.Topic, answer.Top)
		}
		if len(answer.Events) > 0 {
			m.Shown[uint32(i)] = answer.Events
		}
		if answer.Onset != nil {
			m.Onsets[uint32(i)] = api.EncodeAnswer(answer.Onset, 0)
		}
	}
	return m
}

func (d *Decoder) frame(m *peerv1.Frame) (frame aggregate.Frame, err error) {
	frame.Acks = int(m.GetAcks())
	for _, label := range m.GetChecks() {
		frame.Checks = append(frame.Checks, decodeTree(label))
	}
	for _, v := range m.GetVersions() {
		frame.Versions = append(frame.Versions, aggregate.Version{Tree: decodeTree(v.GetMetric()), Spec: v.GetSpec()})
	}
	for _, w := range m.GetWaits() {
		frame.Waits = append(frame.Waits, aggregate.Wait{
			Topic: decodeTopic(w.GetMetric(), w.GetZone()), Until: aggregate.Tick(w.GetUntil()),
		})
	}
	for _, memo := range m.GetMemos() {
		frame.Memos = append(frame.Memos, aggregate.Memo{
			Topic: decodeTopic(memo.GetTree(), memo.GetVertex()),
			Spec:  memo.GetSpec(), Version: aggregate.Tick(memo.GetVersion()), Bytes: memo.GetContexts(),
		})
	}
	for _, report := range m.GetReports() {
		r, err := d.report(report)
		if err != nil {
			return frame, err
		}
		frame.Reports = append(frame.Reports, r)
	}
	for _, ask := range m.GetAsks() {
		topic := decodeTopic(ask.GetMetric(), ask.GetZone())
		after := aggregate.Tick(ask.GetAfter())
		frame.Asks = append(frame.Asks, aggregate.Ask{Topic: topic, Spec: ask.GetSpec(), After: after})
	}
	for _, grant := range m.GetGrants() {
		g, err := d.grant(grant)
		if err != nil {
			return frame, err
		}
		frame.Grants = append(frame.Grants, g)
	}
	for i, encoded := range m.GetAnswers() {
		answer := api.DecodeAnswer(encoded)
		answer.Topic = decodeTopic(encoded.GetMetric(), encoded.GetZone())
		if top := m.GetTops()[uint32(i)]; top != nil {
			answer.Top, err = d.tops.take(answer.Topic, top)
			if err != nil {
				return frame, err
			}
		}
		answer.Events = m.GetShown()[uint32(i)]
		if onset := m.GetOnsets()[uint32(i)]; onset != nil {
			answer.Onset = api.DecodeAnswer(onset)
		}
		frame.Answers = append(frame.Answers, answer)
	}
	return frame, nil
}

// decodeTree undoes Tree.Label. The wire has one string for a tree, and its kind is a tag in it.
func decodeTree(label string) aggregate.Tree {
	if rules, tagged := strings.CutPrefix(label, aggregate.RulesTag); tagged {
		return aggregate.Tree{Rules: rules}
	}
	return aggregate.Tree{Metric: label}
}

func decodeTopic(label, zone string) aggregate.Topic { return decodeTree(label).At(dht.Vertex(zone)) }
