// Package ledger holds what every node must know and keep: the roster, and what
// operators have decided.
//
// Any node may write an entry. Entries are merged one by one, the higher version
// winning, and a deletion is a version like any other. So nodes that have seen the
// same entries agree, in whatever order they saw them.
package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/treeline-net/treeline/node/store"
)

// Limits on a ledger.
const (
	MaxValue = 64 << 10
	// MaxSize counts names and values, and a little for each entry. It fits in the
	// 20 MiB that two members can exchange.
	MaxSize       = 16 << 20
	maxName       = 255
	entryOverhead = 32
)

const table = "ledger"

// A Kind is one sort of entry. A node keeps and spreads the kinds it does not know.
type Kind string

// The kinds of entry.
const (
	Site    Kind = "site"    // a site's last gossip address, written by its own node
	Left    Kind = "left"    // a site whose node was stopped cleanly
	Retired Kind = "retired" // a site that is off the roster
	Revoked Kind = "revoked" // the ID of a token
	Metric  Kind = "metric"  // an operator's own spec
	Rules   Kind = "rules"   // an operator's file of rules
	Alert   Kind = "alert"   // an operator's rule, with its receiver's URL
	Firing  Kind = "firing"  // what one sender knows of one alert's incidents
	Doubted Kind = "doubted" // a site that does not answer those behind it in line to send alerts
)

// An Entry is one version of one named thing.
type Entry struct {
	Kind    Kind   `json:"kind"`
	Name    string `json:"name"`
	Version uint64 `json:"version"`
	Deleted bool   `json:"deleted,omitempty"`
	Value   string `json:"value,omitempty"`
}

func (e Entry) key() string { return string(e.Kind) + "/" + e.Name }

func (e Entry) size() int {
	if e.Version == 0 {
		return 0
	}
	return len(e.Kind) + len(e.Name) + len(e.Value) + entryOverhead
}

// beats orders versions. Of two written at once, a deletion or the greater value wins.
func (e Entry) beats(other Entry) bool {
	if e.Version == other.Version && e.Deleted != other.Deleted {
		return e.Deleted
	}
	return cmp.Or(cmp.Compare(e.Version, other.Version), cmp.Compare(e.Value, other.Value)) > 0
}

// A Ledger is safe for concurrent use.
type Ledger struct {
	store  *store.Store
	saving sync.Mutex // keeps an older Save from overtaking a newer one

	mu       sync.Mutex
	entries  map[string]Entry
	unsaved  map[string]Entry
	unspread []Entry
	size     int
	changed  chan struct{}
}

// Open reads the ledger of a store.
func Open(s *store.Store) (*Ledger, error) {
	entries, err := store.Load[Entry](s, table)
	l := &Ledger{store: s, entries: entries, unsaved: map[string]Entry{}, changed: make(chan struct{})}
	for _, e := range entries {
		l.size += e.size()
	}
	return l, err
}

// Get returns a value, and whether it exists.
func (l *Ledger) Get(kind Kind, name string) (string, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, found := l.entries[Entry{Kind: kind, Name: name}.key()]
	return e.Value, found && !e.Deleted
}

// Has reports whether an entry exists.
func (l *Ledger) Has(kind Kind, name string) bool {
	_, found := l.Get(kind, name)
	return found
}

// List returns the values of a kind, by name.
func (l *Ledger) List(kind Kind) map[string]string {
	values := map[string]string{}
	for _, e := range l.All() {
		if e.Kind == kind && !e.Deleted {
			values[e.Name] = e.Value
		}
	}
	return values
}

// All returns every entry, deletions included, in no order.
func (l *Ledger) All() []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.entries))
}

// Put writes a value, unless it is there already.
func (l *Ledger) Put(kind Kind, name, value string) error {
	return l.write(Entry{Kind: kind, Name: name, Value: value})
}

// Delete removes an entry, if there is one.
func (l *Ledger) Delete(kind Kind, name string) error {
	return l.write(Entry{Kind: kind, Name: name, Deleted: true})
}

func (l *Ledger) write(e Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	old, found := l.entries[e.key()]
	if e.Version = old.Version; e == old || e.Deleted && !found {
		return nil
	}
	e.Version++
	if err := l.set(e); err != nil {
		return err
	}
	l.unspread = append(l.unspread, e)
	return nil
}

// Merge takes entries from another node, and returns those that were news. One
// that breaks a limit is passed over.
func (l *Ledger) Merge(entries []Entry) (news []Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		if e.Version > 0 && e.beats(l.entries[e.key()]) && l.set(e) == nil {
			news = append(news, e)
		}
	}
	return news
}

func (l *Ledger) set(e Entry) error {
	size := l.size + e.size() - l.entries[e.key()].size()
	switch {
	case len(e.key()) > maxName || len(e.Value) > MaxValue:
		return fmt.Errorf("a name may have %d bytes and a value %d", maxName-len(e.Kind)-1, MaxValue)
	case size > MaxSize:
		return fmt.Errorf("the cluster's shared state is at its limit of %d MiB", MaxSize>>20)
	}
	l.entries[e.key()], l.unsaved[e.key()], l.size = e, e, size
	close(l.changed)
	l.changed = make(chan struct{})
	return nil
}

// Changed returns a channel that the next change closes.
func (l *Ledger) Changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.changed
}

// Written returns the entries that this node has written since the last call.
func (l *Ledger) Written() []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	written := l.unspread
	l.unspread = nil
	return written
}

// Save returns once every change so far is on the disk.
func (l *Ledger) Save() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	unsaved := maps.Clone(l.unsaved)
	l.mu.Unlock()
	if err := store.Save(l.store, table, unsaved); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.unsaved, func(key string, e Entry) bool { return unsaved[key] == e })
	return nil
}
