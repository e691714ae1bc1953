// Package ruleset holds a node's files of rules. A Catalog keeps them in the ledger.
// Package siterules runs them at a site.
package ruleset

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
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

// format begins each entry of the ledger, which goes on with the placement, a
// line break and the source. It rises when the language changes a meaning.
const format = "1 "

var (
	validName  = regexp.MustCompile(`^[a-z0-9][a-z0-9_.-]{0,63}$`)
	errTooMany = fmt.Errorf("a cluster may have %d files of rules; join or delete some", MaxFiles)
)

// A File is one that a node runs. Of what it exports, only Retired ever changes.
type File struct {
	*placement.Deployment
	Spec    aggregate.Spec
	Hash    uint64 // of Spec
	BuiltIn bool
	// Retired counts the work of vertices that have moved away, so that no total
	// falls. It belongs to the engine's goroutine.
	Retired rules.Counters
	entry   string

	probing sync.Mutex
	probe   *rules.Demand
}

func (f *File) retire(relay aggregate.Relay) {
	f.Retired.Add(relay.(Relay).Counters())
	f.Retired.Held, f.Retired.Waiting, f.Retired.Partitions = 0, 0, 0
}

// Shown lists the derived types that are not private.
func (f *File) Shown() []*event.Type {
	return slices.DeleteFunc(slices.Clone(f.Program.Types), func(t *event.Type) bool { return t.Origin != event.Derived || t.Private })
}

// A Set is a node's files at one moment, by name. It is never changed.
type Set struct {
	Files []*File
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

// Specs gives the files' trees as an engine takes them.
func (s *Set) Specs() (specs []aggregate.Spec) {
	for _, f := range s.Files {
		specs = append(specs, f.Spec)
	}
	return specs
}

// A Catalog is the files of one node. It is safe for concurrent use.
type Catalog struct {
	ledger  *ledger.Ledger
	log     *slog.Logger
	current atomic.Pointer[Set]
	relays  *Pacer // belongs to the engine's goroutine

	mu      sync.Mutex
	entries map[string]string // of which current was made
}

// NewCatalog returns a catalog that is in step with the ledger.
func NewCatalog(book *ledger.Ledger, log *slog.Logger) *Catalog {
	c := &Catalog{ledger: book, log: log, relays: NewPacer(time.Now)}
	c.current.Store(&Set{})
	c.Refresh()
	return c
}

// Current returns the same Set until a Refresh finds a change.
func (c *Catalog) Current() *Set { return c.current.Load() }

// Refresh takes up what has changed in the ledger.
func (c *Catalog) Refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := c.listEntries()
	if maps.Equal(entries, c.entries) {
		return
	}
	before, next := c.Current(), &Set{Unusable: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		file, err := before.Find(name), error(nil)
		if len(next.Files) == MaxFiles { // only writers at several nodes at once get here
			err = errTooMany
		} else if file == nil || file.entry != entries[name] {
			if file, err = load(name, entries[name], c.relays); err == nil && !file.BuiltIn {
				c.log.Info("running", "rules", name)
			}
		}
		if err == nil {
			next.Files = append(next.Files, file)
		} else if next.Unusable[name] = err.Error(); before.Unusable[name] == "" {
			c.log.Error("this node cannot run a file of rules, so watchers see it as missing", "rules", name, "cause", err)
		}
	}
	c.entries = entries
	c.current.Store(next)
}

func (c *Catalog) listEntries() map[string]string {
	entries := c.ledger.List(ledger.Rules)
	entries[DefaultName] = cmp.Or(entries[DefaultName], defaultEntry)
	return entries
}

var defaultEntry = entryOf(&treelinev1.RuleFile{Source: DefaultSource})

// entryOf gives files that differ only as editors save them the same entry.
func entryOf(file *treelinev1.RuleFile) string {
	policy := cmp.Or(spelling.Tidy(file.GetPlacement()), placement.Policies[0].Name())
	return format + policy + "\n" + strings.ReplaceAll(strings.TrimPrefix(file.GetSource(), "\ufeff"), "\r\n", "\n")
}

func splitEntry(entry string) (policy placement.Policy, source string, err error) {
	header, source, _ := strings.Cut(entry, "\n")
	policyName, known := strings.CutPrefix(header, format)
	if !known {
		return nil, "", errors.New("it is stored in a later format; upgrade the node")
	}
	policy, err = ParsePolicy(policyName)
	return policy, source, err
}

// check finds what load would, without the cost of compiling.
func check(name, entry string) error {
	_, source, err := splitEntry(entry)
	if err == nil {
		_, err = lang.Parse(name, []byte(source))
	}
	return err
}

func load(name, entry string, relays *Pacer) (*File, error) {
	policy, source, err := splitEntry(entry)
	if err != nil {
		return nil, err
	}
	d, err := placement.Deploy(name, source, policy, rules.Options{})
	if err != nil {
		return nil, err
	}
	spec := d.Spec()
	f := &File{Deployment: d, Spec: spec, Hash: spec.Hash(), BuiltIn: name == DefaultName && entry == defaultEntry, entry: entry}
	f.Spec.RetireRelay, f.probe = f.retire, rules.DemandOf(d.Program)
	f.pace(relays)
	return f, nil
}

// ParsePolicy finds a placement policy by its name in any letter case.
func ParsePolicy(name string) (placement.Policy, error) {
	var names []string
	for _, policy := range placement.Policies {
		if names = append(names, policy.Name()); strings.EqualFold(policy.Name(), name) {
			return policy, nil
		}
	}
	return nil, fmt.Errorf("unknown placement %.64q; %s", name, spelling.SuggestAnyCase(name, names))
}

// Apply checks all the files, and then writes them to the ledger.
func (c *Catalog) Apply(files []*treelinev1.RuleFile) (applied []*treelinev1.Applied, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, entries := c.listEntries(), map[string]string{}
	count := len(before)
	for _, file := range files {
		name, entry := spelling.Tidy(file.GetName()), entryOf(file)
		outcome := "changed"
		switch old, exists := before[name]; {
		case !validName.MatchString(name):
			return nil, fmt.Errorf("bad name %.70q for a file of rules; give up to 64 letters, digits, '_', '-' and '.'", file.GetName())
		case entries[name] != "":
			return nil, fmt.Errorf("two files are named %q; rename one", name)
		case !exists && count >= MaxFiles:
			return nil, errTooMany
		case !exists:
			outcome, count = "created", count+1
		case old == entry:
			outcome = "unchanged"
		}
		if err := check(name, entry); err != nil {
			return nil, err
		}
		entries[name], applied = entry, append(applied, &treelinev1.Applied{Name: name, Outcome: outcome})
	}
	for _, a := range applied {
		if err := c.ledger.Put(ledger.Rules, a.GetName(), entries[a.GetName()]); err != nil {
			return nil, fmt.Errorf("%s and the files after it are not applied: %w", a.GetName(), err)
		}
	}
	return applied, nil
}
