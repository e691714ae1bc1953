package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// Limits on the events of a scenario.
const (
	MaxEvents    = 100_000 // a second, at all sites together
	MaxEventList = 1000
)

// Events is workload.Arrivals as a file gives it.
type Events struct {
	Type   string
	Sites  string // a site or a zone; all if empty
	Rate   float64
	Fields map[string]Choices
}

// Choices say how a field's values are made. Each event takes one of them at random.
// A file may give a single one with no brackets.
type Choices []asTyped

// Arrivals is the scenario's events, with the types of its Program.
func (s *Scenario) Arrivals() []workload.Arrivals { return s.arrivals }

// SetChance replaces every percentage among the events' fields, and reports whether there is any.
func (s *Scenario) SetChance(percent float64) (found bool) {
	for i, e := range s.Events {
		s.Events[i].Fields = maps.Clone(e.Fields)
		for name, choices := range e.Fields {
			t := s.arrivals[i].Type
			if t.Fields[t.Field(name)].Kind == event.Bool && len(choices) == 1 && units.IsPercent(string(choices[0])) {
				s.Events[i].Fields[name], found = Choices{asTyped(fmt.Sprint(percent, "%"))}, true
			}
		}
	}
	return found
}

func (c *checker) events() {
	var inputs []string
	for _, t := range c.program.Types {
		if t.Origin != event.Derived {
			inputs = append(inputs, strings.ToLower(t.Name))
		}
	}
	const tooMany = "it lists over %d kinds of event; give one a zone of sites"
	if !c.require(len(c.Events) <= MaxEventList, "events", tooMany, MaxEventList) {
		return
	}
	shape, total := dht.NewShape(c.roster), 0.0
	c.arrivals = nil
	for i, e := range c.Events {
		field := fmt.Sprintf("events.%d.", i)
		zone, err := dht.ParseZone(e.Sites)
		c.require(err == nil && shape.Has(zone), field+"sites",
			"%q names no sites; give a site like %s, a zone, or / for all", e.Sites, c.roster.Sites()[0])
		within(c, field+"rate", e.Rate, 1e-6, MaxEvents)
		if !c.oneOf(field+"type", "type of input event", e.Type, inputs) {
			return
		}
		total += e.Rate * float64(len(shape.Sites(zone)))
		c.require(total <= MaxEvents, field+"rate",
			"all sites together have over %d events a second; lower the rates", MaxEvents)
		t := c.program.Type(e.Type)
		fields := c.fields(field+"fields.", t, e.Fields)
		c.arrivals = append(c.arrivals, workload.Arrivals{Type: t, Where: zone, Rate: e.Rate, Fields: fields})
	}
}

func (c *checker) fields(path string, t *event.Type, given map[string]Choices) [][]workload.Draw {
	var names []string
	for i, f := range t.Fields {
		if i != t.Place {
			names = append(names, f.Name)
		}
	}
	draws := make([][]workload.Draw, len(t.Fields))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !c.oneOf(path+name, "field of "+t.Name, name, names) {
			break
		}
		i := t.Field(name)
		for _, text := range given[name] {
			draw, like := parseDraw(t.Fields[i].Kind, string(text))
			c.require(draw != nil, path+name,
				"%q is no way to make %s, which is of the kind %s; write it like %s", text, name, t.Fields[i].Kind, like)
			draws[i] = append(draws[i], draw)
		}
	}
	return draws
}

// parseDraw returns nil if the text is not like the examples that it gives.
func parseDraw(kind event.Kind, text string) (draw workload.Draw, like string) {
	from, to, isRange := strings.Cut(strings.ReplaceAll(text, " ", ""), "..")
	if !isRange {
		to = from
	}
	switch kind {
	case event.Int:
		first, err := strconv.ParseInt(from, 10, 64)
		last, lastErr := strconv.ParseInt(to, 10, 64)
		if cmp.Or(err, lastErr) == nil && first <= last && last-first != -1 {
			draw = workload.Ints(first, last)
		}
		return draw, "443, 1..100 or [80, 443]"
	case event.Float:
		first, err := strconv.ParseFloat(from, 64)
		last, lastErr := strconv.ParseFloat(to, 64)
		if cmp.Or(err, lastErr) == nil && first <= last && last-first <= math.MaxFloat64 {
			draw = workload.Floats(first, last)
		}
		return draw, "2.5 or 0.1..30"
	case event.Bool:
		if share, err := shareOfAll(text); err == nil {
			draw = workload.Chance(share)
		} else if truth, err := strconv.ParseBool(strings.ToLower(text)); err == nil {
			draw = workload.Always(event.BoolOf(truth))
		}
		return draw, "true, false or 1%"
	}
	if prefix, err := spelling.Prefix(text); err == nil && strings.Contains(text, "/") {
		draw = workload.Addresses(prefix)
	} else if len(text) <= event.MaxText {
		draw = workload.Always(event.TextOf(text))
	}
	return draw, fmt.Sprintf("[red, green] or 10.0.0.0/16, in up to %d bytes", event.MaxText)
}
