package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/config/spelling"
)

// An Outcome is what applying a setting did.
type Outcome string

// The outcomes, in the API's words.
const (
	Created   Outcome = "created"
	Changed   Outcome = "changed"
	Tuned     Outcome = "tuned" // changed, but what was measured so far still counts
	Unchanged Outcome = "unchanged"
)

// A Draft is a setting that has been checked, and is yet to be written.
type Draft struct {
	Name, Text string // of its entry
	Title      string // its name as the operator spelt it, where that is kept
	// Outcome is for a kind that can tell more of a change than its text does.
	Outcome  Outcome
	Warnings []string
}

// A Check gives the draft of a request's i-th setting. It is given the texts that
// stand before the request, by name. It runs under the same lock as the Kind's methods.
type Check func(i int, standing map[string]string) (Draft, error)

// ApplyChecked checks the count settings of a request and, if all pass, writes them all in their
// maker's name. The zero Credential stands for the node's own.
func (r *Registry[T, Set]) ApplyChecked(by secret.Credential, count int, check Check) ([]*treelinev1.Applied, error) {
	applied, err := r.apply(by, count, check)
	if err != nil {
		return nil, err
	}
	return applied, save(r.ledger)
}

func (r *Registry[T, Set]) apply(by secret.Credential, count int, check Check) ([]*treelinev1.Applied, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	drafts, err := r.checkAll(count, check)
	if err != nil {
		return nil, refusal{codes.InvalidArgument, err}
	}
	var entries []ledger.Entry
	var applied []*treelinev1.Applied
	for _, d := range drafts {
		entries = append(entries, ledger.Entry{Kind: r.config.Kind, Name: d.Name, Value: d.Text})
		title := cmp.Or(d.Title, d.Name)
		applied = append(applied, &treelinev1.Applied{Name: title, Outcome: string(d.Outcome), Warnings: d.Warnings})
	}
	if _, err := r.ledger.WriteAll(by, entries...); err != nil {
		return nil, unwritten(err)
	}
	return applied, nil
}

// checkAll gives each draft its outcome.
func (r *Registry[T, Set]) checkAll(count int, check Check) ([]Draft, error) {
	if count > r.config.Limit {
		return nil, r.config.TooMany
	}
	standing := map[string]string{}
	for _, e := range r.entries() {
		standing[e.Name] = e.Text
	}
	total := len(standing)
	var drafts []Draft
	for i := range count {
		d, err := check(i, standing)
		if err != nil {
			return nil, err
		}
		old, exists := standing[d.Name]
		switch {
		case slices.ContainsFunc(drafts, func(earlier Draft) bool { return earlier.Name == d.Name }):
			return nil, fmt.Errorf(r.config.NamedTwice, d.Name)
		case len(d.Text) > ledger.MaxValue:
			return nil, fmt.Errorf("%s takes over %d KiB to store; shorten it", d.Name, ledger.MaxValue>>10)
		case !exists && total >= r.config.Limit:
			return nil, r.config.TooMany
		case !exists:
			d.Outcome = Created
			total++
		case old == d.Text:
			d.Outcome = cmp.Or(d.Outcome, Unchanged)
		default:
			d.Outcome = cmp.Or(d.Outcome, Changed)
		}
		drafts = append(drafts, d)
	}
	return drafts, nil
}

// Delete removes the entry of a name, as a person typed it. It returns the name as it
// was stored, and whether a built-in setting has its place again.
func (r *Registry[T, Set]) Delete(by secret.Credential, typed string) (name string, restored bool, err error) {
	name = spelling.Tidy(typed)
	builtIn := slices.ContainsFunc(r.config.BuiltIns, func(b BuiltIn) bool { return b.Name == name })
	if err := r.remove(by, name, builtIn); err != nil {
		return "", false, err
	}
	return name, builtIn, save(r.ledger)
}

func (r *Registry[T, Set]) remove(by secret.Credential, name string, builtIn bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	stored := slices.Sorted(maps.Keys(r.ledger.List(r.config.Kind)))
	if !slices.Contains(stored, name) {
		code := codes.NotFound
		if builtIn {
			code = codes.FailedPrecondition
		}
		return refusal{code, r.kind.Undeletable(name, stored, r.Current())}
	}
	if _, err := r.ledger.WriteAll(by, ledger.Entry{Kind: r.config.Kind, Name: name, Deleted: true}); err != nil {
		return unwritten(err)
	}
	return nil
}

// Saved makes a write to the ledger durable before it is acknowledged. It is given the
// write's error, and returns one with the API's code.
func Saved(l *ledger.Ledger, written error) error {
	if written != nil {
		return unwritten(written)
	}
	return save(l)
}

func unwritten(cause error) error {
	if errors.Is(cause, ledger.ErrForbidden) {
		return refusal{codes.PermissionDenied, cause}
	}
	return refusal{codes.ResourceExhausted, cause}
}

func save(l *ledger.Ledger) error {
	if err := l.Save(); err != nil {
		return refusal{codes.Internal, fmt.Errorf("done, but this node cannot store it: %w", err)}
	}
	return nil
}

// A refusal is an error with the code that the API gives it.
type refusal struct {
	code codes.Code
	error
}

func (r refusal) Unwrap() error              { return r.error }
func (r refusal) GRPCStatus() *status.Status { return status.New(r.code, r.Error()) }
