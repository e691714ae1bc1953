package alert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

// MaxBy is the most fields by which an alert on events is keyed.
const MaxBy = 4

// defaultQuiet resolves an alert on events that has no resolved_by. One that has waits
// for MaxFor, in case that event is never derived.
const defaultQuiet = 5 * time.Minute

// eventLabels are those that a notice of an event gets, besides one for each of its by.
var eventLabels = []string{"alertname", "on", "zone", "site", "event", "rules"}

// setEvent checks all of a rule on events that can be checked without the files of rules.
func (r *rule) setEvent() error {
	w := r.written
	w.Event, w.ResolvedBy = strings.TrimSpace(w.Event), strings.TrimSpace(w.ResolvedBy)
	quiet := defaultQuiet
	if w.ResolvedBy != "" {
		quiet = MaxFor
	}
	w.ResolveAfterS = cmp.Or(w.ResolveAfterS, uint32(quiet/time.Second))
	switch {
	case !word.MatchString(spelling.Tidy(w.Event)):
		return wrong("event", "name a type that rules derive, like SiteCongested")
	case w.ResolvedBy != "" && !word.MatchString(spelling.Tidy(w.ResolvedBy)) || strings.EqualFold(w.ResolvedBy, w.Event):
		return wrong("resolved_by", "name another type that the same rules derive, like SiteRecovered")
	case w.Rules != "" && !catalog.ValidName(w.Rules):
		return wrong("rules", "give the name of a file as \"treeline rules list\" shows it")
	case w.GetForS() > 0:
		return wrong("for", "an event fires at once; remove it, and have a rule count events WITHIN a time")
	case len(w.By) > MaxBy:
		return wrong("by", "give at most %d fields", MaxBy)
	}
	for i, field := range w.By {
		w.By[i] = spelling.Tidy(field)
		switch {
		case !word.MatchString(w.By[i]):
			return wrong("by", "name fields of the event, like [client]")
		case w.By[i] == "site" || w.By[i] == "zone":
			return wrong("by", "the alert is always keyed by where the event arose; remove %s", w.By[i])
		case slices.Contains(eventLabels, w.By[i]):
			return wrong("by", "the alert already has a label %s; give the field another name with AS", w.By[i])
		}
	}
	slices.Sort(w.By)
	w.By = slices.Compact(w.By)
	return nil
}

// findTypes gives the type that fires the alert, and then any that resolves it.
func (r *rule) findTypes(set *catalog.Set) (types []catalog.Shown, err error) {
	w := r.written
	fires, err := set.FindShown(w.GetRules(), w.GetEvent())
	if err != nil {
		return nil, wrong("event", "%v", err)
	}
	types = append(types, fires)
	if w.GetResolvedBy() != "" {
		ends, err := set.FindShown(fires.File.Name, w.GetResolvedBy())
		if err != nil {
			return nil, wrong("resolved_by", "%v", err)
		}
		if ends.AtSites() != fires.AtSites() {
			return nil, wrong("resolved_by", "of %s and %s, one arises at sites and the other in zones; "+
				"choose a type that arises where the first does", fires.Name, ends.Name)
		}
		types = append(types, ends)
	}
	for _, t := range types {
		for _, field := range w.GetBy() {
			if _, err := t.FindField(field); err != nil {
				return nil, wrong("by", "%v", err)
			}
		}
	}
	return types, nil
}

// pinTypes spells a rule's types as their file does, and names that file, so that
// one applied later with the same types changes nothing.
func (r *rule) pinTypes(set *catalog.Set) error {
	types, err := r.findTypes(set)
	if err != nil {
		return err
	}
	r.written.Rules, r.written.Event = types[0].File.Name, types[0].Name
	if len(types) > 1 {
		r.written.ResolvedBy = types[1].Name
	}
	return nil
}

// A key of an alert on events is its labels, as name=value, with keySeparator between.
const keySeparator = "\t"

func printedKey(key string) string { return strings.ReplaceAll(key, keySeparator, " ") }

func (r *rule) addEventLabels(labels map[string]string, key string) {
	labels["event"], labels["rules"] = r.written.GetEvent(), r.written.GetRules()
	switch key {
	case "": // the rule's own identity
		for _, field := range r.written.GetBy() {
			labels[field] = ""
		}
	case judge.Others:
		labels["site"] = key
	default:
		for label := range strings.SplitSeq(key, keySeparator) {
			name, value, _ := strings.Cut(label, "=")
			labels[name] = value
		}
	}
}

func (r *rule) eventSummary(i judge.Incident) string {
	name, where := r.written.GetEvent(), strings.Split(i.Key, keySeparator)
	where[0] = "at " + string(i.Place)
	if i.Key == judge.Others {
		where[0] = "for other keys in " + string(i.Place)
	}
	switch {
	case i.Answered:
		return cmp.Or(r.written.GetResolvedBy(), "resolved") + " " + strings.Join(where, " ")
	case !i.Firing():
		return fmt.Sprintf("no %s %s for %v", name, strings.Join(where, " "), r.ResolveAfter)
	case len(i.Fields) > 0:
		where = where[:1]
	}
	for _, field := range slices.Sorted(maps.Keys(i.Fields)) {
		where = append(where, field+"="+i.Fields[field])
	}
	return name + " " + strings.Join(where, " ")
}
