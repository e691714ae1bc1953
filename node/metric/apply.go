package metric

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// Apply checks all the specs, and then writes them to the ledger. Each names the
// digest that its key file has at this node.
func (c *Catalog) Apply(specs []*treelinev1.Spec) ([]*treelinev1.Applied, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(specs) > aggregate.MaxMetrics {
		return nil, errTooMany
	}
	var checked Set
	var texts []string
	names := c.ledger.List(ledger.Metric)
	for _, spec := range specs {
		m, text, err := c.check(spec)
		if err == nil {
			kept := slices.DeleteFunc(slices.Clone(c.Current().Metrics), func(old *Metric) bool { return checked.Find(old.Name) != nil })
			err = m.checkCircle(append(kept, checked.Metrics...), c.rules.Current())
		}
		if err == nil && checked.Find(m.Name) != nil {
			err = mistake("name", "two specs have it; rename one")
		}
		if err != nil {
			return nil, fmt.Errorf("metric %.64q: %w", spec.GetName(), err)
		}
		checked.Metrics, texts, names[m.Name] = append(checked.Metrics, m), append(texts, text), ""
	}
	for _, m := range c.builtIns.Metrics {
		names[m.Name] = ""
	}
	if len(names) > max(aggregate.MaxMetrics, len(c.Current().Metrics)+len(c.Current().Unusable)) {
		return nil, errTooMany
	}
	var applied []*treelinev1.Applied
	for i, m := range checked.Metrics {
		if err := c.ledger.Put(ledger.Metric, m.Name, texts[i]); err != nil {
			return nil, fmt.Errorf("metric %q and those after it are not applied: %w", m.Name, err)
		}
		applied = append(applied, &treelinev1.Applied{
			Name: m.Name, Outcome: outcome(c.Current().Find(m.Name), m), Warnings: m.unknownContexts(c.rules.Current().Contexts()),
		})
	}
	return applied, nil
}

func (c *Catalog) check(spec *treelinev1.Spec) (m *Metric, text string, err error) {
	if m, err = Compile(spec); err != nil {
		return nil, "", err
	}
	// Heavy hitters may be replaced, so that no whole address need leave a site.
	// The commands and the page rely on what the built-in metrics hold.
	if old := c.builtIns.Find(m.Name); old != nil && old.Threshold == 0 {
		return nil, "", mistake("name", "that metric is built in; choose another name")
	} else if old != nil && (m.Kind != old.Kind || m.Recorded || !slices.Equal(m.Values, old.Values)) {
		return nil, "", mistake("name", "that metric is built in, and only the bytes of traffic by a key can replace it; choose another name")
	}
	if m.lookup != "" {
		t, err := c.folder.tableFor(m)
		if err != nil {
			return nil, "", blame("key_file", err)
		}
		m.Written.KeyDigest = t.digest
		if m, err = Compile(m.Written); err != nil {
			return nil, "", err
		}
	}
	if m.Derived {
		if err := m.bind(c.rules.Current()); err != nil {
			return nil, "", err
		}
	}
	if text, err = encode(m.Written); len(text) > ledger.MaxValue {
		err = fmt.Errorf("it takes over %d KiB to store; shorten its predicate", ledger.MaxValue>>10)
	}
	return m, text, err
}

func outcome(old, m *Metric) string {
	switch {
	case old == nil:
		return "created"
	case old.Hash() != m.Hash():
		return "changed"
	case !proto.Equal(old.Written, m.Written):
		return "tuned"
	}
	return "unchanged"
}

// IsBuiltIn reports whether a metric of this name exists even without a spec in the ledger.
func (c *Catalog) IsBuiltIn(name string) bool { return c.builtIns.Find(name) != nil }
