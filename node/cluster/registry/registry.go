// Package registry keeps one kind of an operator's settings in the ledger, such as
// metrics or alerts. It owns all that the kinds share, and touches only the
// ledger. What a setting means is left to its Kind.
//
// A change goes this way. ApplyChecked checks every setting of a request, and only then
// writes them, each as one entry in an envelope that states its format, signed by their
// maker. It returns once they are on the disk. Gossip spreads the entries, and at each node the
// ledger signals that this kind has changed. The node calls Refresh, which loads
// the entries into a new Set. One that the node cannot load, perhaps because a later
// release wrote it, is left as it is and listed as unusable.
package registry

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// A Kind makes settings of type T from their entries, and gathers them in a Set.
// A registry calls its methods one at a time, and they must not call the registry.
type Kind[T comparable, Set any] interface {
	// Load makes a setting ready for use, or says why this node cannot. It is asked
	// at every Refresh, and returns e.Old if that is still good.
	Load(e Entry[T]) (T, error)
	// Gather ends each Refresh. It is given the built-in settings first, and the others by name.
	Gather(usable []T, unusable map[string]string) *Set
	// Undeletable words the refusal to delete a name that has no entry, given those that have.
	Undeletable(name string, stored []string, current *Set) error
}

// An Entry is a setting that is to be loaded.
type Entry[T any] struct {
	Name, Text string
	Version    uint64
	BuiltIn    bool // the ledger has no entry of this name

	Old      T    // what the last Refresh made of this name, or the zero T
	SameText bool // Old was made of this text
	Earlier  []T  // what this Refresh has loaded so far
}

// A BuiltIn is a setting that exists wherever the ledger has no entry of its name.
type BuiltIn struct{ Name, Text string }

// Config describes a kind of setting.
type Config struct {
	Kind     ledger.Kind
	BuiltIns []BuiltIn

	// Limit is the most settings, with the built-in ones. Writers at several nodes at
	// once can pass it. Those past it are then unusable, unless UseExcess is set.
	Limit     int
	UseExcess bool

	TooMany    error  // the refusal at the limit
	NamedTwice string // the format of the refusal of a request that has a name twice

	// Beside has the other kinds of entry on which loading depends, and Prepare, if not nil,
	// reads them at the start of each Refresh.
	Beside  []ledger.Kind
	Prepare func()

	// Unusable, if not nil, is told once of each entry that this node cannot load.
	Unusable func(name string, cause error)
}

// A Registry is the settings of one kind at one node. It is safe for concurrent use.
type Registry[T comparable, Set any] struct {
	ledger  *ledger.Ledger
	config  Config
	kind    Kind[T, Set]
	current atomic.Pointer[Set]

	mu     sync.Mutex
	loaded loaded[T] // of which current was made
}

// loaded is the result of one Refresh.
type loaded[T any] struct {
	usable   []T
	byName   map[string]source[T]
	unusable map[string]string
}

// A source is a setting with the text of which it was made.
type source[T any] struct {
	setting T
	text    string
}

// New returns a registry whose Set is empty until Refresh.
func New[T comparable, Set any](l *ledger.Ledger, config Config, kind Kind[T, Set]) *Registry[T, Set] {
	r := &Registry[T, Set]{ledger: l, config: config, kind: kind}
	r.current.Store(kind.Gather(nil, nil))
	return r
}

// Current returns the same Set until a Refresh finds a change.
func (r *Registry[T, Set]) Current() *Set { return r.current.Load() }

// Changed returns a channel that the next change to an entry of this kind, or one beside it, closes.
func (r *Registry[T, Set]) Changed() <-chan struct{} {
	return r.ledger.Changed(append([]ledger.Kind{r.config.Kind}, r.config.Beside...)...)
}

// Refresh brings Current in step with the ledger.
func (r *Registry[T, Set]) Refresh() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.config.Prepare != nil {
		r.config.Prepare()
	}
	before := r.loaded
	next := loaded[T]{byName: map[string]source[T]{}, unusable: map[string]string{}}
	for _, e := range r.entries() {
		old, known := before.byName[e.Name]
		e.Old, e.SameText = old.setting, known && old.text == e.Text
		e.Earlier = slices.Clip(next.usable)
		setting, err := r.load(e)
		if err == nil {
			next.usable = append(next.usable, setting)
			next.byName[e.Name] = source[T]{setting, e.Text}
			continue
		}
		next.unusable[e.Name] = err.Error()
		if before.unusable[e.Name] == "" && r.config.Unusable != nil {
			r.config.Unusable(e.Name, err)
		}
	}
	r.loaded = next
	set := r.kind.Gather(slices.Clone(next.usable), next.unusable)
	if !slices.Equal(next.usable, before.usable) || !maps.Equal(next.unusable, before.unusable) {
		r.current.Store(set)
	}
}

func (r *Registry[T, Set]) load(e Entry[T]) (none T, _ error) {
	if len(e.Earlier) >= r.config.Limit && !r.config.UseExcess {
		return none, r.config.TooMany
	}
	return r.kind.Load(e)
}

// entries lists the built-in settings that stand, and then the ledger's by name.
func (r *Registry[T, Set]) entries() []Entry[T] {
	var builtIn, stored []Entry[T]
	for _, e := range r.ledger.Entries(r.config.Kind) {
		if !e.Deleted {
			stored = append(stored, Entry[T]{Name: e.Name, Text: e.Value, Version: e.Version})
		}
	}
	for _, b := range r.config.BuiltIns {
		replaced := slices.ContainsFunc(stored, func(e Entry[T]) bool { return e.Name == b.Name })
		if !replaced {
			builtIn = append(builtIn, Entry[T]{Name: b.Name, Text: b.Text, BuiltIn: true})
		}
	}
	return append(builtIn, stored...)
}
