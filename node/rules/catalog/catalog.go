// Package catalog holds a cluster's files of rules, as one node has compiled them. It owns
// the ledger's entries of the kind Rules, through a registry, and says what each file takes
// in and shows. It may touch the rule engine and the cluster, but knows no site: package
// siterules runs the files there.
package catalog

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/cluster/registry"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/placement"
)

// MaxFiles is the most files of rules in a cluster, the default one included.
const MaxFiles = aggregate.MaxEventTrees

// DefaultName is that of the file that every node runs.
const DefaultName = "default"

// DefaultSource is that file, unless an operator has replaced it.
//
//go:embed default.rules
var DefaultSource string

// format is that of the ledger's entries, whose text is the placement, a line break and the source.
const format registry.Format = 1

var (
	validName  = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,63}$`)
	errTooMany = fmt.Errorf("a cluster may have %d files of rules; join or delete some", MaxFiles)
)

// A File is one that a node runs. What it exports never changes.
type File struct {
	*placement.Deployment
	BuiltIn bool
	pacer   *Pacer // of the vertices that the node hosts

	probing sync.Mutex
	probe   *rules.Demand
}

// Shown lists the derived types that are not private.
func (f *File) Shown() []*event.Type {
	hidden := func(t *event.Type) bool { return t.Origin != event.Derived || t.Private }
	return slices.DeleteFunc(slices.Clone(f.Program.Types), hidden)
}

// A Set is a node's files at one moment, by name. It is never changed.
type Set struct {
	Files []*File
	Mask  mask.Mask // the cluster's, under which they all are
	// Unusable has the entries of the ledger that this node cannot run, and why.
	Unusable map[string]string
}

// Find returns the file of a name, or nil.
func (s *Set) Find(name string) *File {
	if i := slices.IndexFunc(s.Files, func(f *File) bool { return f.Name == name }); i >= 0 {
		return s.Files[i]
	}
	return nil
}

// Lookup is Find with the API's error for a name that this node cannot run.
func (s *Set) Lookup(name string) (*File, error) {
	if file := s.Find(name); file != nil {
		return file, nil
	}
	if cause, known := s.Unusable[name]; known {
		return nil, status.Errorf(codes.FailedPrecondition, "this node cannot run the rules %s: %s", name, cause)
	}
	return nil, status.Error(codes.NotFound, s.unknown(name).Error())
}

func (s *Set) unknown(name string) error {
	var names []string
	for _, f := range s.Files {
		names = append(names, f.Name)
	}
	name = fmt.Sprintf("%.64s", name)
	return fmt.Errorf("unknown rules %q; %s", name, spelling.Suggest(name, names))
}

// NewHosts gives the files' trees as an overlay takes them.
func (s *Set) NewHosts() (hosts []overlay.RuleHost) {
	for _, f := range s.Files {
		hosts = append(hosts, f.NewHost(f.pacer))
	}
	return hosts
}

// A Catalog is the files of one node. It is safe for concurrent use.
type Catalog struct {
	*registry.Registry[*File, Set]
	kind *kind
}

// New returns a catalog that is in step with the ledger.
func New(l *ledger.Ledger, log *slog.Logger) *Catalog {
	k := &kind{log: log, pacer: NewPacer(time.Now)}
	config := registry.Config{
		Kind:     ledger.Rules,
		BuiltIns: []registry.BuiltIn{{Name: DefaultName, Text: defaultEntry}},
		Limit:    MaxFiles, TooMany: errTooMany,
		Beside: []ledger.Kind{ledger.Privacy}, Prepare: func() { k.policy = privacy.Of(l) },
		NamedTwice: "two files are named %q; rename one",
		Unusable: func(name string, cause error) {
			log.Error("this node cannot run a file of rules, so watchers see it as missing", "rules", name, "cause", cause)
		},
	}
	c := &Catalog{registry.New(l, config, k), k}
	c.Refresh()
	return c
}

// Apply checks all the files, and then writes them to the ledger.
func (c *Catalog) Apply(by secret.Credential, files []*treelinev1.RuleFile) ([]*treelinev1.Applied, error) {
	return c.ApplyChecked(by, len(files), func(i int, _ map[string]string) (registry.Draft, error) {
		return check(files[i], c.kind.policy.Mask)
	})
}

// kind tells the registry what is particular to files of rules.
type kind struct {
	log    *slog.Logger
	pacer  *Pacer         // belongs to the engine's goroutine
	policy privacy.Policy // as of the last Refresh
}

func (k *kind) Load(e registry.Entry[*File]) (*File, error) {
	if e.SameText && e.Old.Mask == k.policy.InForce() {
		return e.Old, nil
	}
	file, err := load(e.Name, e.Text, k.policy.InForce(), k.pacer)
	if err == nil && !file.BuiltIn {
		k.log.Info("running", "rules", e.Name)
	}
	return file, err
}

func (k *kind) Gather(files []*File, unusable map[string]string) *Set {
	slices.SortFunc(files, func(a, b *File) int { return cmp.Compare(a.Name, b.Name) })
	return &Set{Files: files, Mask: k.policy.InForce(), Unusable: unusable}
}

func (*kind) Undeletable(name string, _ []string, current *Set) error {
	if name == DefaultName {
		return errors.New("the default rules are built in, and cannot be deleted; " +
			"apply a file of that name to replace them")
	}
	return current.unknown(name)
}

var defaultEntry = entryOf(&treelinev1.RuleFile{Source: DefaultSource})

// entryOf gives files that differ only as editors save them the same entry.
func entryOf(file *treelinev1.RuleFile) string {
	policy := cmp.Or(spelling.Tidy(file.GetPlacement()), placement.Policies[0].Name())
	source := strings.ReplaceAll(strings.TrimPrefix(file.GetSource(), "\ufeff"), "\r\n", "\n")
	return format.SealText(policy + "\n" + source)
}

func splitEntry(entry string) (policy placement.Policy, source string, err error) {
	text, err := format.OpenText(entry)
	if err != nil {
		return nil, "", err
	}
	policyName, source, _ := strings.Cut(text, "\n")
	policy, err = ParsePolicy(policyName)
	return policy, source, err
}

// check finds what load would, without the cost of compiling.
func check(file *treelinev1.RuleFile, cluster mask.Mask) (registry.Draft, error) {
	draft := registry.Draft{Name: spelling.Tidy(file.GetName()), Text: entryOf(file)}
	if !ValidName(draft.Name) {
		const advice = "give up to 64 letters, digits, '_', '-' and '.'"
		return draft, fmt.Errorf("bad name %.70q for a file of rules; %s", file.GetName(), advice)
	}
	_, source, err := splitEntry(draft.Text)
	if err == nil {
		_, err = lang.Parse(draft.Name, []byte(source))
	}
	return draft, cmp.Or(err, CheckUnder(cluster, draft.Name, source))
}

// The built-in file is nearly always silent, so it rides in the frames of this metric.
const defaultHostedWith = "traffic"

func load(name, entry string, cluster mask.Mask, pacer *Pacer) (*File, error) {
	policy, source, err := splitEntry(entry)
	if err != nil {
		return nil, err
	}
	d, err := placement.Deploy(name, source, policy, rules.Options{})
	if err != nil {
		return nil, err
	}
	builtIn := name == DefaultName && entry == defaultEntry
	if builtIn {
		d.HostedWith = defaultHostedWith
	}
	return &File{Deployment: d.Under(cluster), BuiltIn: builtIn, pacer: pacer, probe: rules.DemandOf(d.Program)}, nil
}

// ParsePolicy finds a placement policy by its name in any letter case.
func ParsePolicy(name string) (placement.Policy, error) {
	var names []string
	for _, policy := range placement.Policies {
		names = append(names, policy.Name())
		if strings.EqualFold(policy.Name(), name) {
			return policy, nil
		}
	}
	return nil, fmt.Errorf("unknown placement %.64q; %s", name, spelling.SuggestAnyCase(name, names))
}
