// Package floods has what a cluster shares about floods: the operators' rules, and the targets that
// are under attack over all sites. It owns the ledger's entries of the kinds FloodRule and Flooded.
package floods

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/cluster/registry"
	"github.com/treeline-net/treeline/node/site/flood"
)

// MaxRules is the most prefixes with rates or an exemption of their own.
const MaxRules = 4096

// format is that of the ledger's entries.
const format registry.Format = 1

const floodedName = "targets"

type entry struct {
	Rule registry.Message `json:"rule"`
}

// A Set is a node's rules at one moment. It is never changed.
type Set struct {
	Settings *flood.Settings
	rules    []flood.Rule
	unusable map[string]string
}

// A Catalog is the rules of one node. It is safe for concurrent use.
type Catalog struct {
	*registry.Registry[flood.Rule, Set]
	ledger *ledger.Ledger
}

// NewCatalog returns one that is in step with the ledger.
func NewCatalog(l *ledger.Ledger, log *slog.Logger) *Catalog {
	config := registry.Config{
		Kind: ledger.FloodRule, Limit: MaxRules, UseExcess: true,
		TooMany:    fmt.Errorf("a cluster may have rules on floods for %d prefixes; delete some", MaxRules),
		NamedTwice: "%s is named twice; remove one",
		Unusable: func(name string, cause error) {
			log.Error("this node cannot use a rule on floods", "prefix", name, "cause", cause)
		},
	}
	c := &Catalog{registry.New(l, config, kind{}), l}
	c.Refresh()
	return c
}

// Run refreshes at each change, until ctx is done.
func (c *Catalog) Run(ctx context.Context) error {
	for {
		changed := c.Changed()
		c.Refresh()
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// Apply writes all the rules or none.
func (c *Catalog) Apply(by secret.Credential, rules []*treelinev1.FloodRule) ([]*treelinev1.Applied, error) {
	defer c.Refresh()
	mask := privacy.Of(c.ledger).Mask
	return c.ApplyChecked(by, len(rules), func(i int, _ map[string]string) (registry.Draft, error) {
		rule, err := Parse(rules[i])
		if err == nil && rule.Prefix.IsValid() {
			err = mask.Check(rule.Prefix)
		}
		if err != nil {
			return registry.Draft{}, err
		}
		text, err := format.Seal(entry{registry.Message{Message: messageOf(rule)}})
		return registry.Draft{Name: nameOf(rule.Prefix), Text: text}, err
	})
}

// Delete removes the rule of a prefix as a person typed it, and gives its name.
func (c *Catalog) Delete(by secret.Credential, typed string) (string, error) {
	defer c.Refresh()
	prefix, err := parsePrefix(typed)
	if err != nil {
		return "", status.Error(codes.InvalidArgument, err.Error())
	}
	name, _, err := c.Registry.Delete(by, nameOf(prefix))
	return name, err
}

// List gives the rule for all targets, which always stands, and then the others.
func (c *Catalog) List() *treelinev1.FloodRules {
	set, mask := c.Current(), privacy.Of(c.ledger).Mask
	list := []*treelinev1.FloodRule{messageOf(flood.Rule{Least: set.Settings.Least(netip.Prefix{})})}
	for _, rule := range set.rules {
		if !rule.Prefix.IsValid() {
			continue
		}
		m := messageOf(rule)
		if err := mask.Check(rule.Prefix); err != nil && !rule.Exempt {
			m.Problem = new("its rates hold for no target: " + err.Error())
		}
		list = append(list, m)
	}
	for _, name := range slices.Sorted(maps.Keys(set.unusable)) {
		list = append(list, &treelinev1.FloodRule{Prefix: name, Problem: new(set.unusable[name])})
	}
	return &treelinev1.FloodRules{Rules: list}
}

// Flooded gives the targets that the root last found under attack.
func (c *Catalog) Flooded() (targets []netip.Prefix) {
	stored, _ := c.ledger.Get(ledger.Flooded, floodedName)
	text, _ := format.OpenText(stored) // what cannot be opened names none
	for word := range strings.FieldsSeq(text) {
		if target, err := netip.ParsePrefix(word); err == nil && len(targets) < flood.MaxAttacks {
			targets = append(targets, target)
		}
	}
	return targets
}

// SetFlooded tells every site of those targets, as the mask leaves them, unless the ledger has them already.
func (c *Catalog) SetFlooded(found []netip.Prefix) error {
	mask := privacy.Of(c.ledger).Mask
	var targets []netip.Prefix
	for _, target := range found { // an attack may be older than the mask
		targets = append(targets, mask.Cut(target))
	}
	slices.SortFunc(targets, netip.Prefix.Compare)
	targets = slices.Compact(targets)
	if slices.Equal(targets, c.Flooded()) {
		return nil
	}
	words := make([]string, len(targets))
	for i, target := range targets {
		words[i] = target.String()
	}
	return c.ledger.Put(ledger.Flooded, floodedName, format.SealText(strings.Join(words, " ")))
}

// kind tells the registry what is particular to these rules.
type kind struct{}

func (kind) Load(e registry.Entry[flood.Rule]) (flood.Rule, error) {
	if e.SameText {
		return e.Old, nil
	}
	m := &treelinev1.FloodRule{}
	if err := format.Open(e.Text, &entry{registry.Message{Message: m}}); err != nil {
		return flood.Rule{}, err
	}
	if m.GetPrefix() != e.Name {
		return flood.Rule{}, errors.New("it is for another prefix; set it again")
	}
	return Parse(m)
}

func (kind) Gather(rules []flood.Rule, unusable map[string]string) *Set {
	slices.SortFunc(rules, func(a, b flood.Rule) int { return a.Prefix.Compare(b.Prefix) })
	return &Set{flood.NewSettings(rules...), rules, unusable}
}

func (kind) Undeletable(name string, _ []string, _ *Set) error {
	return fmt.Errorf(`no rule is set for %s; "treeline floods list" shows those that are`, name)
}
