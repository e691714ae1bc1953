package metric

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/cluster/registry"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

// format is that of the ledger's entries.
const format registry.Format = 1

type entry struct {
	Spec registry.Message `json:"spec"`
}

func decode(name, text string, cluster mask.Mask) (*Metric, error) {
	spec := &treelinev1.Spec{}
	if err := format.Open(text, &entry{registry.Message{Message: spec}}); err != nil {
		return nil, err
	}
	if spec.GetName() != name {
		return nil, errors.New("its spec has another name; apply it again")
	}
	return compile(spec, cluster)
}

// A Set is a node's metrics at one moment, the built-in ones first. It is never changed.
type Set struct {
	Metrics []*Metric
	Mask    mask.Mask // the cluster's, under which they all are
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

// Lookup is Find with the API's error for a name that this node cannot use.
func (s *Set) Lookup(name string) (*Metric, error) {
	if m := s.Find(name); m != nil {
		return m, nil
	}
	if cause, known := s.Unusable[name]; known {
		return nil, status.Errorf(codes.FailedPrecondition, "this node cannot use the metric %s: %s", name, cause)
	}
	return nil, status.Error(codes.NotFound, s.unknown(name).Error())
}

func (s *Set) unknown(name string) error {
	var names []string
	for _, m := range s.Metrics {
		names = append(names, m.Name)
	}
	name = fmt.Sprintf("%.64s", name)
	return fmt.Errorf("unknown metric %q; %s", name, spelling.Suggest(name, names))
}

// Specs gives the metrics as an engine takes them.
func (s *Set) Specs() (specs []aggregate.Spec) {
	for _, m := range s.Metrics {
		specs = append(specs, m.Spec)
	}
	return specs
}

// A Catalog is the metrics of one node. It is safe for concurrent use. Its Refresh also
// takes up what has changed in the rules, and the key files that were lacking.
type Catalog struct {
	*registry.Registry[*Metric, Set]
	kind *kind
}

var errTooMany = fmt.Errorf("a cluster may have %d metrics; delete some", aggregate.MaxMetrics)

// NewCatalog returns a catalog that is in step with the ledger.
func NewCatalog(
	builtIns []aggregate.Spec, l *ledger.Ledger, rules *catalog.Catalog, keyFiles string, log *slog.Logger,
) *Catalog {
	k := &kind{rules: rules, log: log, folder: folder{keyFiles, map[fileUse]*keyFile{}}}
	config := registry.Config{
		Kind: ledger.Metric, Limit: aggregate.MaxMetrics, TooMany: errTooMany,
		Beside: []ledger.Kind{ledger.Privacy}, Prepare: func() { k.policy = privacy.Of(l) },
		NamedTwice: "metric %q: name: two specs have it; rename one",
		Unusable: func(name string, cause error) {
			log.Error("this node cannot use a metric, so answers name it as missing", "metric", name, "cause", cause)
		},
	}
	for _, spec := range builtIns {
		k.builtIns.Metrics = append(k.builtIns.Metrics, builtIn(spec))
		config.BuiltIns = append(config.BuiltIns, registry.BuiltIn{Name: spec.Name})
	}
	c := &Catalog{registry.New(l, config, k), k}
	c.Refresh()
	return c
}

// kind tells the registry what is particular to metrics. The registry's lock guards it.
type kind struct {
	rules    *catalog.Catalog
	log      *slog.Logger
	builtIns Set
	folder   folder
	policy   privacy.Policy // as of the last Refresh
}

func (k *kind) Load(e registry.Entry[*Metric]) (*Metric, error) {
	if e.BuiltIn && e.SameText && e.Old.Mask == k.policy.InForce() {
		return e.Old, nil
	}
	if e.BuiltIn {
		return k.builtIns.Find(e.Name).under(k.policy.InForce()), nil
	}
	rules := k.rules.Current()
	m, err := k.load(e, rules)
	if err != nil {
		return nil, err
	}
	return m, m.checkCircle(e.Earlier, rules)
}

// load returns the old metric if nothing about it has changed.
func (k *kind) load(e registry.Entry[*Metric], rules *catalog.Set) (*Metric, error) {
	old := e.Old
	same := e.SameText && !old.BuiltIn && old.Mask == k.policy.InForce() && old.isBoundTo(rules)
	if same && !old.Unable {
		return old, nil
	}
	m, err := decode(e.Name, e.Text, k.policy.InForce())
	if err != nil {
		return nil, err
	}
	if m.lookups != 0 && m.Written.GetKeyDigest() == "" {
		return nil, errors.New("its spec has no key_digest; apply it again")
	}
	if err := cmp.Or(k.connect(m, old, rules), m.CheckUnder(k.policy.InForce())); err != nil {
		m.Unable, m.Problem = true, err.Error()
	}
	switch {
	case same && m.Problem == old.Problem:
		return old, nil
	case m.Unable:
		k.log.Warn("this site cannot measure a metric, so answers name it as missing",
			"metric", e.Name, "cause", m.Problem)
	default:
		k.log.Info("measuring", "metric", e.Name)
	}
	return m, nil
}

// connect gives a metric the rules or the key file that it needs at this node.
func (k *kind) connect(m, old *Metric, rules *catalog.Set) error {
	switch {
	case m.Derived:
		return m.bind(rules)
	case m.lookups == 0:
		return nil
	case old != nil && !old.Unable && old.Hash() == m.Hash():
		return m.use(old.files) // they may have been replaced since
	}
	_, err := k.folder.connect(m)
	return err
}

func (k *kind) Gather(metrics []*Metric, unusable map[string]string) *Set {
	k.folder.keepOnly(metrics)
	return &Set{Metrics: metrics, Mask: k.policy.InForce(), Unusable: unusable}
}

func (k *kind) Undeletable(name string, _ []string, current *Set) error {
	if k.builtIns.Find(name) != nil {
		return fmt.Errorf(`%s is built in, and cannot be deleted; "treeline metric list" shows which are your own`, name)
	}
	return current.unknown(name)
}
