package metric

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/registry"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

// Apply checks all the specs, and then writes them to the ledger. Each names the
// digest that its key file has at this node.
func (c *Catalog) Apply(by secret.Credential, specs []*treelinev1.Spec) ([]*treelinev1.Applied, error) {
	var checked Set
	return c.ApplyChecked(by, len(specs), func(i int, _ map[string]string) (registry.Draft, error) {
		current, rules := c.Current(), c.kind.rules.Current()
		m, err := c.kind.check(specs[i], rules)
		if err == nil {
			err = m.checkCircle(current.with(checked), rules)
		}
		if err != nil {
			return registry.Draft{}, fmt.Errorf("metric %.64q: %w", specs[i].GetName(), err)
		}
		checked.Metrics = append(checked.Metrics, m)
		text, err := format.Seal(entry{registry.Message{Message: m.Written}})
		replaces := c.kind.builtIns.Find(m.Name) != nil
		return registry.Draft{
			Name: m.Name, Text: text, Outcome: outcome(current.Find(m.Name), m),
			Warnings: append(m.unknownContexts(rules.Contexts()), m.maskWarnings(replaces)...),
		}, err
	})
}

// with lists the metrics that there will be once the newer ones are applied.
func (s *Set) with(newer Set) []*Metric {
	replaced := func(old *Metric) bool { return newer.Find(old.Name) != nil }
	return append(slices.DeleteFunc(slices.Clone(s.Metrics), replaced), newer.Metrics...)
}

func (k *kind) check(spec *treelinev1.Spec, rules *catalog.Set) (*Metric, error) {
	m, err := compile(spec, k.policy.Mask)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(m.checkReplaces(k.builtIns.Find(m.Name)), m.CheckUnder(k.policy.Mask)); err != nil {
		return nil, err
	}
	if m.lookups != 0 {
		m.Written.KeyDigest, err = k.folder.connect(m)
		if err != nil {
			return nil, err
		}
		if m, err = compile(m.Written, k.policy.Mask); err != nil {
			return nil, err
		}
	}
	if m.Derived {
		return m, m.bind(rules)
	}
	return m, nil
}

// checkReplaces lets heavy hitters be replaced, so that no whole address need leave a
// site. The commands and the page rely on what the other built-in metrics hold.
func (m *Metric) checkReplaces(builtIn *Metric) error {
	switch {
	case builtIn == nil:
		return nil
	case builtIn.Threshold == 0:
		return mistake("name", "that metric is built in; choose another name")
	case m.Kind != builtIn.Kind || m.Recorded || !slices.Equal(m.Values, builtIn.Values):
		return mistake("name",
			"that metric is built in, and only the bytes of traffic by a key can replace it; choose another name")
	}
	return nil
}

func outcome(old, m *Metric) registry.Outcome {
	switch {
	case old == nil:
		return registry.Created
	case old.Hash() != m.Hash():
		return registry.Changed
	case !proto.Equal(old.Written, m.Written):
		return registry.Tuned
	}
	return registry.Unchanged
}
