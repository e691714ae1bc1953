package metric

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/event"
)

// eventCount is the value that counts events. All others are fields.
const eventCount = "events"

// noField is the index of eventCount, and of the key of a metric that has none.
const noField = -1

// A binding says where a metric's input lies in the events of one version of a file.
type binding struct {
	file   uint64 // its hash
	typeID int
	values []int
	key    int
}

func (m *Metric) setEvent(w *treelinev1.Spec) error {
	w.Event = strings.TrimSpace(w.Event)
	switch {
	case !m.Derived && w.Event != "":
		return mistake("input", "a metric of events has no other input; remove it, or the event")
	case !m.Derived && w.Rules != "":
		return mistake("rules", "only a metric of events has them; add a line like event: Struggling, or remove this")
	case !m.Derived:
		return nil
	case w.Event == "":
		return mistake("input", "the spec names no type of event; add a line like event: Struggling")
	case w.Rules != "" && !catalog.ValidName(w.Rules):
		return mistake("rules", "give the name of a file as \"treeline rules list\" shows it")
	case m.takesSamples() && (len(w.Values) == 0 || w.Values[0] == eventCount):
		return mistake("value", "a %s takes a field of the event; add a line like value: rtt_ms", w.Kind)
	case len(w.Values) == 0:
		w.Values = []string{eventCount}
	}
	if !validName.MatchString(spelling.Tidy(w.Event)) {
		return mistake("event", "%.40q will not do; give the name of a type that rules derive", w.Event)
	}
	return nil
}

// bind completes a metric of events, with the rules as this node has them. Their
// hash becomes part of the metric's, since any change to them starts them anew.
func (m *Metric) bind(rules *catalog.Set) error {
	w := m.Written
	t, err := rules.FindShown(w.GetRules(), w.GetEvent())
	switch {
	case err != nil:
		return blame("event", err)
	case !t.AtSites():
		return mistake("event", "%s is derived across a zone, but a metric is a sum over sites; "+
			"use a type that each site derives, or an alert", t.Name)
	case t.File.ReadsMetric(m.Name):
		return mistake("event", "the rules %s read this metric, so each would wait for the other; "+
			"read it in another file", t.File.Name)
	}
	b := &binding{file: t.File.Hash, typeID: t.ID, key: noField}
	for _, value := range w.GetValues() {
		field, err := m.findValue(t, value)
		if err != nil {
			return blame("value", err)
		}
		b.values = append(b.values, field)
	}
	if w.GetKey() != "" {
		if b.key, err = t.FindField(w.GetKey()); err != nil {
			return blame("key", err)
		}
	}
	w.Event, w.Rules = t.Name, t.File.Name
	m.Source += fmt.Sprintf(" %q %x", t.Name, t.File.Hash)
	m.binding = b
	return nil
}

// isBoundTo is false once the rules that bind found have changed.
func (m *Metric) isBoundTo(rules *catalog.Set) bool {
	file := rules.Find(m.Written.GetRules())
	return m.binding == nil || file != nil && file.Hash == m.binding.file
}

func (m *Metric) findValue(t catalog.Shown, name string) (int, error) {
	field, err := t.FindField(name, eventCount)
	switch {
	case name == eventCount && err == nil:
		return 0, fmt.Errorf("%s counts events, and is also a field of %s; give the field another name with AS", name, t.Name)
	case name == eventCount:
		return noField, nil
	case err != nil:
		return 0, err
	case t.Fields[field].Kind == event.Text:
		return 0, fmt.Errorf("%s is text; give a number, or count by it with key: %[1]s", name)
	case t.Fields[field].Kind == event.Float && !m.takesSamples():
		return 0, fmt.Errorf("a %s adds whole numbers, and %s is a float; add kind: distribution, or derive an int",
			m.Written.GetKind(), name)
	}
	return field, nil
}

// Derived is what a site's rules have for one metric in one second.
type Derived struct {
	Points []Point
	// Unknown has a bit for each value that had a number which a window cannot hold.
	Unknown uint64
	// Unsure says that points may be lacking, and Blind that the rules lacked input.
	Unsure, Blind bool
}

// Derive finds a metric's input in a second of a site's rules, which yields has by the hash
// of each file. It reports false unless the metric is of events, and its file has run.
func (m *Metric) Derive(yields map[uint64]catalog.Yield) (Derived, bool) {
	if m.binding == nil {
		return Derived{}, false
	}
	yield, ran := yields[m.binding.file]
	if !ran {
		return Derived{}, false
	}
	return m.derive(yield), true
}

func (m *Metric) derive(yield catalog.Yield) Derived {
	b := m.binding
	d, sums := Derived{Unsure: yield.Unsure(b.typeID), Blind: yield.Lacking}, make([]float64, len(b.values))
	for _, ev := range yield.Events {
		absent := func(field int) bool { return field != noField && ev.Fields[field].Kind() == event.Null }
		// Only in a plain sum does an absent number leave the others their meaning.
		if ev.Type.ID != b.typeID || m.Kind != aggregate.Sum && slices.ContainsFunc(b.values, absent) {
			continue
		}
		p := Point{Numbers: make([]uint64, len(b.values))}
		if b.key != noField {
			p.Key = catalog.Label(ev.Fields[b.key].Any(), maxLabel)
		}
		for i, field := range b.values {
			number := amountOf(ev, field)
			scaled := math.Round(number * cmp.Or(m.PerUnit, 1))
			sums[i] += scaled
			if number < 0 || scaled >= maxNumber || sums[i] > MaxSum {
				d.Unknown |= 1 << i
			} else {
				p.Numbers[i] = uint64(scaled)
			}
		}
		d.Points = append(d.Points, p)
	}
	return d
}

func amountOf(ev event.Event, field int) float64 {
	if field == noField {
		return 1
	}
	switch v := ev.Fields[field]; v.Kind() {
	case event.Int:
		return float64(v.Int())
	case event.Float:
		return v.Float()
	default:
		return either(v.True(), 1.0, 0)
	}
}
