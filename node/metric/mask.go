package metric

import (
	"cmp"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/floodkey"
)

// setKeyOf gives the metric a key, as that is under the cluster's mask.
func (m *Metric) setKeyOf(key *field.Key) {
	m.key = key.Under(m.Mask)
	m.masked, m.keyKind, m.KeyOf = m.key != key, m.key.Kind(), m.key.Append
}

// stampMask puts the cluster's mask in the hash if it can change what a key means, so that
// sites on different masks are not added up. Other metrics keep their trees and their history.
func (m *Metric) stampMask() {
	labelled := m.Recorded && m.Kind == aggregate.Keyed
	if m.Mask != mask.None && (m.masked || m.lookups != 0 || labelled) {
		m.Source += " under " + m.Mask.String()
	}
}

// under gives a built-in metric as it is under the cluster's mask.
func (m *Metric) under(cluster mask.Mask) *Metric {
	under := *m
	under.Mask = cluster
	if m.key.Under(cluster) != m.key {
		under.setKeyOf(m.key)
		under.Key = under.keyKind
		under.stampMask()
	}
	if floodkey.Keys(&m.Spec) {
		under.masked = true
		under.stampMask()
	}
	return &under
}

// CheckUnder refuses a metric whose predicate or file of groups is finer than a cluster's mask.
func (m *Metric) CheckUnder(cluster mask.Mask) error {
	_, err := m.files.Under(cluster)
	return cmp.Or(blame("key_file", err), blame("predicate", m.Where.CheckUnder(cluster)))
}

// maskWarnings tell whoever masks a built-in metric that this leaves other addresses whole.
func (m *Metric) maskWarnings(builtIn bool) []string {
	if !builtIn || m.Written.GetMask() == nil || m.Mask != mask.None {
		return nil
	}
	return []string{`kept flows and rules still have whole addresses; "treeline mask set" covers all`}
}

// MaskOf hides all that a metric's own mask or the cluster's does.
func (s *Set) MaskOf(name string) mask.Mask {
	if m := s.Find(name); m != nil {
		return s.Mask.Join(maskOf(m.Written.GetMask()).Hiding())
	}
	return s.Mask
}

func maskOf(mask *treelinev1.Mask) *field.Mask {
	if mask == nil {
		return nil
	}
	return &field.Mask{IPv4: int(mask.GetIpv4()), IPv6: int(mask.GetIpv6())}
}
