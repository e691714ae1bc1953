// Package ledger holds what every node must know and keep: the roster, and what
// operators have decided.
//
// Any node may write an entry, and dates it by the cluster's time (time.go). Entries
// are merged one by one, the later winning, and a deletion is a version like any other.
// So nodes that have seen the same entries agree, in whatever order they saw them. The
// one exception is a setting of store format 1 whose copies differ: see Disputed.
// A ledger belongs to one cluster, and takes no entries from another (cluster.go).
// Nor does it take a setting from one who may not make it (proof.go).
//
// It owns the order of changes and two tables of the store, and touches nothing else.
// Gossip carries its entries, and only those who write a kind know what its values mean.
package ledger

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/node/cluster/store"
)

// Limits on a ledger.
const (
	MaxValue = 64 << 10
	// MaxSize counts names, values and proofs, and a little for each entry.
	MaxSize = 64 << 20
	// MaxNotes is how much of that may be entries with no proof, so that no node can crowd out its revocation.
	MaxNotes      = 16 << 20
	maxProof      = 4 << 10
	maxName       = 255
	entryOverhead = 32
)

const entryTable, clusterTable, clusterKey = "ledger", "cluster", "identity"

// An Owner is the node that keeps a ledger.
type Owner struct {
	Site    string
	Address string   // for gossip
	Seeds   []string // as the operator gave them
	Now     func() time.Time
	Log     *slog.Logger
}

// A Ledger is safe for concurrent use.
type Ledger struct {
	store  *store.Store
	owner  Owner
	trust  Trust          // nil without a secret
	doubts rate.Sometimes // paces the log of entries that are not believed
	saving sync.Mutex     // keeps an older Save from overtaking a newer one

	mu       sync.Mutex
	cluster  identity
	saved    identity // as the store has it
	clock    clusterClock
	entries  map[string]Entry
	signers  map[string]secret.Claims // of those that have a proof
	unsaved  map[string]Entry         // the zero Entry for one to remove
	unspread []Entry
	size     int
	notes    int    // the part of size that needs no proof
	digest   uint64 // the sum of the entries' hashes
	revoked  uint64 // the part of digest that is of revocations
	signals  []signal
	behind   bool // see Behind
}

// Open reads the ledger of a store.
func Open(s *store.Store) (*Ledger, error) {
	entries, err := store.Load[Entry](s, entryTable)
	if err != nil {
		return nil, err
	}
	identities, err := store.Load[identity](s, clusterTable)
	if err != nil {
		return nil, err
	}
	l := &Ledger{
		store: s, owner: Owner{Now: time.Now, Log: slog.New(slog.DiscardHandler)},
		cluster: identities[clusterKey], saved: identities[clusterKey],
		entries: map[string]Entry{}, signers: map[string]secret.Claims{}, unsaved: map[string]Entry{},
		doubts: rate.Sometimes{Interval: time.Minute},
	}
	for key, e := range entries {
		// A store of format 1 has no checksum to catch this.
		if key != e.Key() || !e.isSound() || e.lacksValue() {
			return nil, s.Damaged(entryTable, key)
		}
		l.replace(key, e)
	}
	clear(l.unsaved)
	if l.cluster.ID == 0 {
		l.found()
	}
	return l, nil
}

// SetOwner must come before the ledger is shared with other goroutines.
func (l *Ledger) SetOwner(owner Owner) {
	owner.Log = cmp.Or(owner.Log, l.owner.Log)
	l.owner = owner
	if !l.cluster.Settled {
		l.cluster.Seeds = owner.seeds()
	}
}

// Get returns a value, and whether it exists.
func (l *Ledger) Get(kind Kind, name string) (string, bool) {
	e := l.Entry(kind, name)
	return e.Value, e.Version > 0 && !e.Deleted
}

// Entry returns one that exists, and else the zero Entry or a deletion.
func (l *Ledger) Entry(kind Kind, name string) Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[Entry{Kind: kind, Name: name}.Key()]
}

// Has reports whether an entry exists.
func (l *Ledger) Has(kind Kind, name string) bool {
	_, found := l.Get(kind, name)
	return found
}

// List returns the values of a kind, by name.
func (l *Ledger) List(kind Kind) map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	values := map[string]string{}
	for _, e := range l.entries {
		if e.Kind == kind && !e.Deleted {
			values[e.Name] = e.Value
		}
	}
	return values
}

// Entries returns those of one kind, deletions included, by name.
func (l *Ledger) Entries(kind Kind) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	var entries []Entry
	for _, e := range l.entries {
		if e.Kind == kind {
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	return entries
}

// All returns every entry, deletions included, in no order.
func (l *Ledger) All() []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.entries))
}

func (l *Ledger) set(e Entry) error {
	growth := e.size() - l.entries[e.Key()].size()
	if err := l.checkLimits(e, growth); err != nil {
		return err
	}
	l.replace(e.Key(), e)
	return nil
}

func (l *Ledger) checkLimits(e Entry, growth int) error {
	switch {
	case len(e.Key()) > maxName || len(e.Value) > MaxValue || len(e.Writer) > maxName || len(e.Proof) > maxProof:
		return fmt.Errorf("a name may have %d bytes and a value %d", maxName-len(e.Kind)-1, MaxValue)
	case growth > 0 && l.size+growth > MaxSize:
		return fmt.Errorf("the cluster's shared state is at its limit of %d MiB", MaxSize>>20)
	case growth > 0 && !e.Kind.needsProof() && l.notes+growth > MaxNotes:
		return fmt.Errorf("what nodes note in the cluster's shared state is at its limit of %d MiB", MaxNotes>>20)
	}
	return nil
}

// replace makes every change to the entries. The zero Entry leaves no trace of one.
func (l *Ledger) replace(key string, e Entry) {
	old, found := l.entries[key]
	if found {
		l.size -= old.size()
		l.digest -= old.hash()
		delete(l.entries, key)
		delete(l.signers, key)
	}
	if e.Version > 0 {
		l.size += e.size()
		l.digest += e.hash()
		l.entries[key] = e
	}
	l.revoked += e.revocationHash() - old.revocationHash()
	if signer, err := e.Proof.Signer(); err == nil {
		l.signers[key] = signer
	}
	if !cmp.Or(e.Kind, old.Kind).needsProof() {
		l.notes += e.size() - old.size()
	}
	l.unsaved[key] = e
	l.cluster.Settled = l.cluster.Settled || e.Kind.isSetting()
	l.announce(cmp.Or(e.Kind, old.Kind))
}

// Save returns once every change so far is on the disk.
func (l *Ledger) Save() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	unsaved, cluster, saved := maps.Clone(l.unsaved), l.cluster, l.saved
	l.mu.Unlock()

	var changes []store.Change
	if cluster != saved {
		changes = append(changes, store.Change{Table: clusterTable, Key: clusterKey, Value: cluster})
	}
	for key, e := range unsaved {
		change := store.Change{Table: entryTable, Key: key}
		if e.Version > 0 {
			change.Value = e
		}
		changes = append(changes, change)
	}
	if err := l.store.Write(changes); err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.saved = cluster
	for key, e := range unsaved {
		if l.unsaved[key] == e {
			delete(l.unsaved, key)
		}
	}
	return nil
}
