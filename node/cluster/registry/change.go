package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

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

// ApplyChecked checks the count settings of a request and, if all pass, writes them.
func (r *Registry[T, Set]) ApplyChecked(count int, check Check) ([]*treelinev1.Applied, error) {
	applied, err := r.apply(count, check)
	if err != nil {
		return nil, refusal{codes.InvalidArgument, err}
	}
	return applied, r.save()
}

func (r *Registry[T, Set]) apply(count int, check Check) ([]*treelinev1.Applied, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	drafts, err := r.checkAll(count, check)
	if err != nil {
		return nil, err
	}
	var applied []*treelinev1.Applied
	for _, d := range drafts {
		title := cmp.Or(d.Title, d.Name)
		if err := r.ledger.Put(r.config.Kind, d.Name, d.Text); err != nil {
			return nil, fmt.Errorf("%s and those after it are not applied: %w", title, err)
		}
		applied = append(applied, &treelinev1.Applied{Name: title, Outcome: string(d.Outcome), Warnings: d.Warnings})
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
func (r *Registry[T, Set]) Delete(typed string) (name string, restored bool, err error) {
	name = spelling.Tidy(typed)
	builtIn := slices.ContainsFunc(r.config.BuiltIns, func(b BuiltIn) bool { return b.Name == name })
	if err := r.remove(name, builtIn); err != nil {
		return "", false, err
	}
	return name, builtIn, r.save()
}

func (r *Registry[T, Set]) remove(name string, builtIn bool) error {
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
	if err := r.ledger.Delete(r.config.Kind, name); err != nil {
		return refusal{codes.ResourceExhausted, err}
	}
	return nil
}

// save makes a change durable before it is acknowledged.
func (r *Registry[T, Set]) save() error {
	if err := r.ledger.Save(); err != nil {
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
