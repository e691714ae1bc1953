package metric

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/rules/ruleset"
)

// format is the version of the ledger's entries. It rises when a field changes its
// meaning. A node also stays out of a metric whose spec has a field that it does not know.
const format = 1

type entry struct {
	Format int             `json:"format"`
	Spec   json.RawMessage `json:"spec"`
}

func encode(spec *treelinev1.Spec) (string, error) {
	written, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(spec)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(entry{format, written}) // it also takes out protojson's random spaces
	return string(text), err
}

func decode(name, text string) (*Metric, error) {
	var e entry
	spec := &treelinev1.Spec{}
	if json.Unmarshal([]byte(text), &e) != nil || e.Format != format || protojson.Unmarshal(e.Spec, spec) != nil || spec.GetName() != name {
		return nil, fmt.Errorf("its spec is in format %d, and this node reads sound ones of format %d; upgrade the node", e.Format, format)
	}
	return Compile(spec)
}

// A Set is a node's metrics at one moment, the built-in ones first. It is never changed.
type Set struct {
	Metrics []*Metric
	// Unusable has the entries of the ledger that this node cannot take up, and why.
	Unusable map[string]string
}

// Find returns the metric of a name, or nil.
func (s *Set) Find(name string) *Metric {
	if i := slices.IndexFunc(s.Metrics, func(m *Metric) bool { return m.Name == name }); i >= 0 {
		return s.Metrics[i]
	}
	return nil
}

// ClassOf gives the class of a metric's queries when they claim none. Empty means the default.
func (s *Set) ClassOf(name string) string {
	if m := s.Find(name); m != nil {
		return m.Written.GetClass()
	}
	return ""
}

// Specs gives the metrics as an engine takes them.
func (s *Set) Specs() (specs []aggregate.Spec) {
	for _, m := range s.Metrics {
		specs = append(specs, m.Spec)
	}
	return specs
}

// A Catalog is the metrics of one node. It is safe for concurrent use.
type Catalog struct {
	ledger   *ledger.Ledger
	rules    *ruleset.Catalog
	log      *slog.Logger
	builtIns Set
	current  atomic.Pointer[Set]

	mu      sync.Mutex
	folder  folder
	entries map[string]string // of which current was made
}

// NewCatalog returns a catalog that has only the built-in metrics until Refresh.
func NewCatalog(builtIns []aggregate.Spec, book *ledger.Ledger, rules *ruleset.Catalog, keyFiles string, log *slog.Logger) *Catalog {
	c := &Catalog{ledger: book, rules: rules, log: log, folder: folder{keyFiles, map[fileUse]*keyFile{}}}
	for _, spec := range builtIns {
		c.builtIns.Metrics = append(c.builtIns.Metrics, builtIn(spec))
	}
	c.current.Store(&c.builtIns)
	return c
}

// Current returns the same Set until a Refresh finds a change.
func (c *Catalog) Current() *Set { return c.current.Load() }

// Refresh takes up what has changed in the ledger and the rules, and the key files that were lacking.
func (c *Catalog) Refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, entries := c.Current(), c.ledger.List(ledger.Metric)
	next := &Set{Unusable: map[string]string{}}
	for _, m := range c.builtIns.Metrics {
		if _, replaced := entries[m.Name]; !replaced {
			next.Metrics = append(next.Metrics, m)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		m, err := c.load(name, entries[name], before.Find(name))
		if err == nil {
			err = m.checkCircle(next.Metrics, c.rules.Current())
		}
		if err == nil && len(next.Metrics) == aggregate.MaxMetrics { // only writers at several nodes at once get here
			err = errTooMany
		}
		if err == nil {
			next.Metrics = append(next.Metrics, m)
		} else if next.Unusable[name] = err.Error(); before.Unusable[name] == "" {
			c.log.Error("this node cannot use a metric, so answers name it as missing", "metric", name, "cause", err)
		}
	}
	c.entries = entries
	c.folder.keepOnly(next.Metrics)
	if !slices.Equal(next.Metrics, before.Metrics) || !maps.Equal(next.Unusable, before.Unusable) {
		c.current.Store(next)
	}
}

var errTooMany = fmt.Errorf("a cluster may have %d metrics; delete some", aggregate.MaxMetrics)

// load returns old if nothing about it has changed.
func (c *Catalog) load(name, text string, old *Metric) (*Metric, error) {
	rules := c.rules.Current()
	same := old != nil && !old.BuiltIn && c.entries[name] == text && old.isBoundTo(rules)
	if same && !old.Unable {
		return old, nil
	}
	m, err := decode(name, text)
	switch {
	case err != nil:
		return nil, err
	case m.Derived:
		if err := m.bind(rules); err != nil {
			m.Unable, m.Problem = true, err.Error()
		}
	case m.lookup == "":
	case m.Written.GetKeyDigest() == "":
		return nil, errors.New("its spec has no key_digest; apply it again")
	case old != nil && !old.Unable && old.Hash() == m.Hash():
		m.KeyOf = old.KeyOf // the file may have been replaced since
	default:
		if t, err := c.folder.tableFor(m); err != nil {
			m.Unable, m.Problem = true, err.Error()
		} else {
			m.use(t)
		}
	}
	switch {
	case same && m.Problem == old.Problem:
		return old, nil
	case m.Unable:
		c.log.Warn("this site cannot measure a metric, so answers name it as missing", "metric", name, "cause", m.Problem)
	default:
		c.log.Info("measuring", "metric", name)
	}
	return m, nil
}
