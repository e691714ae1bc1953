package alert

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/site/flood"
)

// Limits on rules.
const (
	MaxRules      = 128
	MaxLabels     = 16
	MaxLabelValue = 256
	MaxFor        = 24 * time.Hour
)

// coverageFor outlasts the moment for which a site is missing as it joins.
const coverageFor = 3

// A rule is an AlertRule that has been checked, with its defaults filled in.
type rule struct {
	written *treelinev1.AlertRule
	judge.Condition
	topic aggregate.Topic
}

// key is the rule's name in the ledger. Notices have the name as it was typed, but no
// two alerts differ only in letter case.
func (r *rule) key() string { return spelling.Tidy(r.written.GetName()) }

// wrong says what is wrong with one field of a rule.
func wrong(field, format string, args ...any) error {
	return setting.Errorf(field, "%s: %s", field, fmt.Sprintf(format, args...))
}

var word = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,63}$`)

// oneOf repeats only a plain word, since a slip can put the URL in any field.
func oneOf(field, typed string, choices ...string) error {
	switch {
	case slices.Contains(choices, typed):
		return nil
	case word.MatchString(typed):
		return wrong(field, "%q is unknown; %s", typed, spelling.Suggest(typed, choices))
	}
	return wrong(field, "give one of %s", strings.Join(choices, ", "))
}

func checkWord(field, text string) error {
	if !word.MatchString(text) {
		return wrong(field, "give a name of up to 64 letters, digits and underscores, starting with a letter")
	}
	return nil
}

// compile checks all that can be checked without a cluster.
func compile(given *treelinev1.AlertRule) (*rule, error) {
	w := proto.CloneOf(given)
	for _, text := range []*string{&w.On, &w.Metric, &w.Value, &w.When, &w.State, &w.Receiver, &w.Rules, &w.Unit} {
		*text = spelling.Tidy(*text)
	}
	w.Name = strings.TrimSpace(w.Name)
	w.On = strings.NewReplacer(" ", "_", "-", "_").Replace(w.On)
	r := &rule{written: w}
	zone, err := dht.ParseZone(w.Zone)
	if err != nil {
		err = wrong("zone", "name a zone or a site like jp/chubu, or / for all")
	}
	if err := cmp.Or(checkWord("name", w.Name), r.setCondition(), err, r.checkLabels(), checkReceivers(w)); err != nil {
		return nil, err
	}
	w.Zone, r.topic = string(zone), aggregate.Topic{Metric: w.Metric, Zone: zone}
	return r, nil
}

var subjects = []string{
	string(judge.Congestion), string(judge.HeavyHitter), string(judge.Threshold), string(judge.Coverage),
	string(judge.Event), string(judge.Flood),
}

// takes has the fields that each subject has besides those of all.
var takes = map[judge.Subject][]string{
	judge.Congestion:  {"metric", "state"},
	judge.HeavyHitter: {"metric", "over", "when"},
	judge.Threshold:   {"metric", "value", "over", "under", "when"},
	judge.Coverage:    {"metric", "over"},
	judge.Event:       {"event", "rules", "by", "resolved_by"},
}

func (r *rule) setCondition() error {
	w, on := r.written, judge.Subject(r.written.On)
	if err := oneOf("on", w.On, subjects...); err != nil {
		return err
	}
	over, under := w.Over != nil || w.OverShare != nil, w.Under != nil || w.UnderShare != nil
	filledIn := w.Metric == builtin.CongestedSites || on == judge.Flood && w.Metric == builtin.Floods
	given := map[string]bool{
		"metric": w.Metric != "" && !filledIn, "value": w.Value != "",
		"over": over, "under": under, "when": w.When != "", "state": w.State != "",
		"event": w.Event != "", "rules": w.Rules != "", "by": len(w.By) > 0, "resolved_by": w.ResolvedBy != "",
	}
	for _, field := range fieldNames {
		if given[field] && !slices.Contains(takes[on], field) {
			return wrong(field, "an alert on %s has none; remove it", on)
		}
	}
	r.Condition = judge.Condition{
		On: on, Value: w.Value, Limit: w.GetOver() + w.GetOverShare() + w.GetUnder() + w.GetUnderShare(),
		Under: under, Share: w.OverShare != nil || w.UnderShare != nil, Possibly: w.When == "possibly",
		Unit: aggregate.Unit(w.Unit),
	}
	var err error
	switch on {
	case judge.Congestion:
		w.Metric, w.State = cmp.Or(w.Metric, builtin.CongestedSites), cmp.Or(w.State, "congested")
		states := []string{"warning", "congested"} // of severity 1 and 2
		r.Limit, err = float64(slices.Index(states, w.State)), oneOf("state", w.State, states...)
		err = cmp.Or(oneOf("metric", w.Metric, builtin.CongestedSites, builtin.CongestedAreas), err)
	case judge.Coverage:
		w.Metric, w.ForS = cmp.Or(w.Metric, builtin.Traffic), cmp.Or(w.ForS, new(uint32(coverageFor)))
	case judge.Flood:
		w.Metric, w.ResolveAfterS = builtin.Floods, cmp.Or(w.ResolveAfterS, uint32(flood.DefaultHold/time.Second))
	case judge.HeavyHitter:
		w.Metric = cmp.Or(w.Metric, "top_dst")
	case judge.Threshold:
		err = checkWord("value", w.Value)
	case judge.Event:
		w.Metric, err = "", r.setEvent()
	}
	if on != judge.Event {
		err = cmp.Or(checkWord("metric", w.Metric), err)
	}
	w.ForS = cmp.Or(w.ForS, new(uint32))
	r.For, r.ResolveAfter = time.Duration(w.GetForS())*time.Second, time.Duration(w.ResolveAfterS)*time.Second
	return cmp.Or(err, r.checkLimits())
}

// side is the field that holds the limit.
func (r *rule) side() string {
	if r.Under {
		return "under"
	}
	return "over"
}

var limitUnit = regexp.MustCompile(`^(bytes|ms|\w{0,64}/s)?$`)

func (r *rule) checkLimits() error {
	w, ranged := r.written, slices.Contains(takes[r.On], "when")
	limits := []*float64{w.Over, w.OverShare, w.Under, w.UnderShare}
	limits = slices.DeleteFunc(limits, func(limit *float64) bool { return limit == nil })
	switch {
	case ranged && len(limits) == 0, len(limits) > 1:
		return wrong(r.side(), "give one limit, a number like 5e9, a rate like 800Mbit/s or a share like 20%%")
	case r.Unit != "" && (!ranged || r.Share):
		return wrong(r.side(), "give a plain number or a share, with no unit")
	case !limitUnit.MatchString(w.Unit):
		return wrong("unit", "give bytes, ms, bit/s, packets/s or /s, or none")
	case math.IsNaN(r.Limit) || math.IsInf(r.Limit, 0) || r.Limit < 0:
		return wrong(r.side(), "give a number from 0 up")
	case r.Under && r.Limit == 0:
		return wrong("under", "no value is under 0; give more, like 1")
	case r.Share && r.Limit >= 1:
		return wrong(r.side(), "no share is over 100%%; give less")
	case r.For > MaxFor:
		return wrong("for", "give at most %v", MaxFor)
	case r.ResolveAfter > MaxFor:
		return wrong("resolve_after", "give at most %v", MaxFor)
	case ranged && w.When == "":
		return wrong("when", "say certainly, to fire when all of a range is past the limit, or possibly, when any of it is")
	case ranged:
		return oneOf("when", w.When, "certainly", "possibly")
	}
	return nil
}

// ownLabels are those that a notice gets from its rule and its key.
var ownLabels = []string{"alertname", "on", "zone", "metric", "value", "key", "site"}

func (r *rule) checkLabels() error {
	labels := r.written.Labels
	if len(labels) > MaxLabels {
		return wrong("labels", "give at most %d", MaxLabels)
	}
	taken := slices.Clone(ownLabels)
	if r.On == judge.Event {
		taken = slices.Concat(eventLabels, r.written.By)
	}
	if r.On == judge.Congestion && r.written.GetMetric() == builtin.CongestedAreas {
		taken = append(taken, "area")
	}
	if r.On == judge.Flood {
		taken = append(taken, "target")
	}
	for _, l := range labels {
		l.Name = strings.TrimSpace(l.Name) // Alertmanager tells Team from team
		switch err := checkWord("labels", l.Name); {
		case err != nil:
			return err
		case slices.Contains(taken, l.Name):
			return wrong("labels", "the alert already has a label %s; choose another name", l.Name)
		case l.Value == "" || len(l.Value) > MaxLabelValue || strings.ContainsFunc(l.Value, unicode.IsControl):
			return wrong("labels", "give %s one line of up to %d bytes", l.Name, MaxLabelValue)
		}
		taken = append(taken, l.Name)
	}
	slices.SortFunc(labels, func(a, b *treelinev1.AlertLabel) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}
