package alert

import (
	"fmt"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/registry"
)

// format is that of both rules and checkpoints in the ledger.
const format registry.Format = 1

// An entry is a rule in the ledger, or with the rest of its fields a checkpoint.
type entry struct {
	Rule registry.Message `json:"rule"`
	// Since is when a rule on events was applied. Earlier events do not fire it.
	Since aggregate.Tick `json:"since,omitempty"`

	// A checkpoint has its own copy of the rule, to resolve with once that is deleted.
	Version uint64       `json:"version,omitempty"` // of the rule's entry
	State   *judge.State `json:"state,omitempty"`
	Failure string       `json:"failure,omitempty"` // of the last post
}

func (e entry) encode(r *rule) (string, error) {
	e.Rule.Message = r.written
	return format.Seal(e)
}

func decode(text string) (entry, *rule, error) {
	written := &treelinev1.AlertRule{}
	e := entry{Rule: registry.Message{Message: written}}
	if err := format.Open(text, &e); err != nil {
		return e, nil, err
	}
	r, err := compile(written)
	return e, r, err
}

// A revision is a rule as one entry of the ledger has it. It is never changed.
type revision struct {
	rule    *rule
	text    string
	version uint64
	since   aggregate.Tick
	singles []*rule // the rule for each of its receivers
}

// place gives the place of a rule's receiver among those of the revision, or -1.
func (r *revision) place(of *rule) int {
	return slices.IndexFunc(r.singles, func(single *rule) bool { return sameReceiver(single, of) })
}

// revisions are the rules in the ledger at one moment.
type revisions struct {
	rules    map[string]*revision // by identity
	unusable map[string]string    // why, by name
}

func newRegistry(l *ledger.Ledger) *registry.Registry[*revision, revisions] {
	return registry.New(l, registry.Config{
		Kind:       ledger.Alert,
		Limit:      MaxRules,
		UseExcess:  true, // an alert that was acknowledged must not fall silent
		TooMany:    fmt.Errorf("a cluster may have %d alerts; delete some", MaxRules),
		NamedTwice: "two alerts are named %s; rename one",
	}, kind{})
}

// kind tells the registry what is particular to alerts.
type kind struct{}

func (kind) Load(stored registry.Entry[*revision]) (*revision, error) {
	if stored.SameText && stored.Old.version == stored.Version {
		return stored.Old, nil
	}
	e, r, err := decode(stored.Text)
	if err != nil {
		return nil, err
	}
	return &revision{rule: r, text: stored.Text, version: stored.Version, since: e.Since, singles: r.perReceiver()}, nil
}

func (kind) Gather(usable []*revision, unusable map[string]string) *revisions {
	all := &revisions{map[string]*revision{}, unusable}
	for _, r := range usable {
		all.rules[r.rule.identity("")] = r
	}
	return all
}

func (kind) Undeletable(name string, stored []string, _ *revisions) error {
	if len(stored) == 0 {
		return wrong("alert", `the cluster has none; "treeline alert apply" adds one`)
	}
	return oneOf("alert", name, stored...)
}

// Apply checks all the rules, and then writes them to the ledger.
func (s *Service) Apply(by secret.Credential, rules []*treelinev1.AlertRule) ([]*treelinev1.Applied, error) {
	return s.ApplyChecked(by, len(rules), func(i int, standing map[string]string) (registry.Draft, error) {
		r, err := compile(rules[i])
		if err != nil {
			return registry.Draft{}, fmt.Errorf("alert %d: %w", i+1, err)
		}
		text, err := s.entryOf(r, standing[r.key()])
		if err != nil {
			return registry.Draft{}, fmt.Errorf("alert %s: %w", r.key(), err)
		}
		return registry.Draft{Name: r.key(), Title: r.written.GetName(), Text: text}, nil
	})
}

// entryOf checks a rule and gives its entry, given the one that it replaces, if any.
func (s *Service) entryOf(r *rule, replaced string) (string, error) {
	if err := s.check(r); err != nil {
		return "", err
	}
	if r.On != judge.Event {
		return entry{}.encode(r)
	}
	if err := r.pinTypes(s.config.Rules.Current()); err != nil {
		return "", err
	}
	old, oldRule, err := decode(replaced)
	if err == nil && oldRule.identity("") == r.identity("") {
		return entry{Since: old.Since}.encode(r)
	}
	return entry{Since: s.now()}.encode(r)
}

// A snapshot is all that the ledger says of alerts.
type snapshot struct {
	*revisions
	checkpoints map[string][]checkpoint // of all senders and receivers, by identity
}

func (s *Service) snapshot() snapshot {
	// A checkpoint can outrun its rule, which must not pass for the rule's deletion. So it
	// counts only once its version of the rule is here, and the rules are read last.
	stored := s.config.Ledger.Entries(ledger.Firing)
	versions := map[string]uint64{}
	for _, e := range s.config.Ledger.Entries(ledger.Alert) {
		versions[e.Name] = e.Version
	}
	s.Refresh()

	all := snapshot{s.Current(), map[string][]checkpoint{}}
	for _, e := range stored {
		name, _, _ := strings.Cut(e.Name, "/")
		if e.Deleted || all.unusable[name] != "" {
			continue
		}
		c, readable := readCheckpoint(e.Name, e.Value)
		if readable && c.version <= versions[name] {
			identity := c.rule.identity("")
			all.checkpoints[identity] = append(all.checkpoints[identity], c)
		}
	}
	return all
}
