package alert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/ruleset"
)

// A Cluster is what rules can refer to. It is never changed.
type Cluster struct {
	Specs  []aggregate.Spec
	Roster dht.Roster
	Rules  *ruleset.Set
	Now    aggregate.Tick
}

func (c Cluster) sitesIn(zone dht.Vertex) []dht.Site {
	return slices.DeleteFunc(slices.Clone(c.Roster.Sites()), func(site dht.Site) bool { return !zone.MayHold(site) })
}

// check says why a rule cannot be judged in the cluster, or returns nil.
func (c Cluster) check(r *rule) error {
	zone := r.topic.Zone
	if len(c.sitesIn(zone)) == 0 {
		return wrong("zone", "no site is in it; \"treeline sites\" lists them")
	}
	if r.On == judge.Event {
		types, err := r.findTypes(c.Rules)
		if err == nil && !types[0].ArisesIn(zone, c.Roster.Sites().Has(dht.Site(zone))) {
			err = wrong("zone", "%s is derived across a zone that is not within it; name that zone, or / for all", types[0].Name)
		}
		return err
	}
	var metrics, values []string
	for _, spec := range c.Specs {
		metrics = append(metrics, spec.Name)
	}
	if err := oneOf("metric", r.topic.Metric, metrics...); err != nil {
		return err
	}
	spec := c.Specs[slices.Index(metrics, r.topic.Metric)]
	switch {
	case r.On == judge.HeavyHitter && spec.Kind != aggregate.Keyed:
		return wrong("metric", "%s has no key; choose one that has, like top_dst, or alert on a threshold", spec.Name)
	case r.On == judge.HeavyHitter && r.Share && r.Limit < spec.Threshold:
		return wrong("over", "%s lists keys only from %.4g%% of the total; give at least that, or lower the metric's threshold", spec.Name, 100*spec.Threshold)
	case r.On != judge.Threshold:
		return nil
	}
	empty, err := aggregate.Combine(spec, zone, 0, nil, nil, nil)
	if err != nil {
		return err
	}
	for _, v := range empty.Values {
		values = append(values, v.Name)
	}
	return oneOf("value", r.Value, values...)
}

// write gives a rule's entry, given the one that it replaces, if any.
func (c Cluster) write(r *rule, replaced string) (string, error) {
	if err := c.check(r); err != nil {
		return "", err
	}
	var e entry
	if r.On == judge.Event {
		if err := r.pinTypes(c.Rules); err != nil {
			return "", err
		}
		e.Since = c.Now
		if old, err := decode(ledger.Entry{Value: replaced}); err == nil && old.rule.identity("") == r.identity("") {
			e.Since = old.Since
		}
	}
	return e.encode(r)
}

var errTooMany = fmt.Errorf("a cluster may have %d alerts; delete some", MaxRules)

// Apply checks all the rules, and then writes them to the ledger.
func Apply(l *ledger.Ledger, c Cluster, rules []*treelinev1.AlertRule) ([]*treelinev1.Applied, error) {
	if len(rules) > MaxRules {
		return nil, errTooMany
	}
	before, texts := l.List(ledger.Alert), map[string]string{}
	count := len(before)
	var applied []*treelinev1.Applied
	for i, given := range rules {
		r, err := compile(given)
		if err != nil {
			return nil, fmt.Errorf("alert %d: %w", i+1, err)
		}
		name := r.key()
		if texts[name] != "" {
			return nil, fmt.Errorf("two alerts are named %s; rename one", name)
		}
		if texts[name], err = c.write(r, before[name]); err != nil {
			return nil, fmt.Errorf("alert %s: %w", name, err)
		}
		outcome := "changed"
		switch before[name] {
		case texts[name]:
			outcome = "unchanged"
		case "":
			if outcome, count = "created", count+1; count > MaxRules {
				return nil, errTooMany
			}
		}
		applied = append(applied, &treelinev1.Applied{Name: r.written.GetName(), Outcome: outcome})
	}
	for _, a := range applied {
		name := spelling.Tidy(a.GetName())
		if err := l.Put(ledger.Alert, name, texts[name]); err != nil {
			return nil, fmt.Errorf("alert %s and those after it are not applied: %w", a.GetName(), err)
		}
	}
	return applied, nil
}

// Find gives the name of an alert in the ledger, from how a person typed it.
func Find(l *ledger.Ledger, typed string) (string, error) {
	names := slices.Sorted(maps.Keys(l.List(ledger.Alert)))
	if len(names) == 0 {
		return "", wrong("alert", "the cluster has none; \"treeline alert apply\" adds one")
	}
	return spelling.Tidy(typed), oneOf("alert", spelling.Tidy(typed), names...)
}

// List describes the alerts in a ledger, by name, without their URLs.
func List(l *ledger.Ledger, c Cluster) (alerts []*treelinev1.Alert) {
	b := readBook(l)
	for identity, r := range b.rules {
		alerts = append(alerts, describe(r.rule, b.records[identity], c))
	}
	for name, cause := range b.unusable {
		alerts = append(alerts, &treelinev1.Alert{Rule: &treelinev1.AlertRule{Name: name}, Problem: &cause})
	}
	for identity, records := range b.records {
		if _, ruled := b.rules[identity]; !ruled {
			alerts = noteUnresolved(alerts, records)
		}
	}
	slices.SortFunc(alerts, func(a, b *treelinev1.Alert) int { return cmp.Compare(a.GetRule().GetName(), b.GetRule().GetName()) })
	return alerts
}

// noteUnresolved shows a deleted alert for as long as its receiver fails to take its resolved notices.
func noteUnresolved(alerts []*treelinev1.Alert, records []record) []*treelinev1.Alert {
	failed := slices.IndexFunc(records, func(r record) bool { return r.Failure != "" })
	if failed < 0 {
		return alerts
	}
	r := records[failed]
	name := r.rule.written.GetName()
	cause := "is tried for up to an hour, as it takes no resolved notices: " + r.Failure
	heir := slices.IndexFunc(alerts, func(a *treelinev1.Alert) bool {
		return strings.EqualFold(a.GetRule().GetName(), name)
	})
	if heir >= 0 {
		alerts[heir].Problem = cmp.Or(alerts[heir].Problem, new("the receiver of the alert that it replaced "+cause))
		return alerts
	}
	return append(alerts, &treelinev1.Alert{
		Rule: &treelinev1.AlertRule{Name: name}, Unsent: uint32(len(r.State.Incidents)),
		Problem: new("it is deleted, and its receiver " + cause),
	})
}

func describe(r *rule, records []record, c Cluster) *treelinev1.Alert {
	alert := &treelinev1.Alert{Rule: proto.CloneOf(r.written)}
	alert.Rule.Url = ""
	var state judge.State
	for _, record := range records {
		if state.Adopt(*record.State); record.Failure != "" {
			alert.Problem = new("its receiver takes no notices: " + record.Failure)
		}
	}
	if err := c.check(r); err != nil {
		alert.Problem = new("it cannot be judged: " + err.Error())
	}
	alert.Unsent = uint32(state.Unsent())
	for _, i := range state.Incidents {
		if !i.Firing() {
			continue
		}
		firing := &treelinev1.Firing{
			Id: r.identity(i.Key), Since: timestamppb.New(i.Began.Tick.Time()),
			Summary: r.summary(i),
		}
		if r.On != judge.Event {
			firing.Range = &treelinev1.Range{Lo: i.Began.Lo, Hi: i.Began.Hi}
		}
		if i.Key != "" {
			firing.Key = new(strings.ReplaceAll(i.Key, keySeparator, " "))
		}
		alert.Firing = append(alert.Firing, firing)
	}
	return alert
}
