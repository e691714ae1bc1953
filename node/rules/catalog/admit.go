package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/event"
)

var errTimed = errors.New("it has a time, but the node gives an event the time at which it arrives; leave it out")

// Admit checks an application's event, and calls take for each file that declares its type.
func (s *Set) Admit(site dht.Site, m *treelinev1.Event, take func(*File, event.Event)) error {
	if m.GetTime() != nil {
		return errTimed
	}
	fields, taken := map[string]any{}, false
	for _, f := range m.GetFields() {
		if _, twice := fields[f.GetName()]; twice {
			return fmt.Errorf("it has the field %.64q twice; keep one", f.GetName())
		}
		fields[f.GetName()] = api.FieldValue(f)
		if text, ok := fields[f.GetName()].(string); ok && !strings.EqualFold(f.GetName(), "site") {
			fields[f.GetName()] = s.Mask.Text(text)
		}
	}
	for _, f := range s.Files {
		t := f.Program.Type(m.GetType())
		if t == nil || t.Origin != event.Declared {
			continue
		}
		ev, err := t.FromMap(0, fields)
		if err != nil {
			return fmt.Errorf("for the rules %s: %w", f.Name, err)
		}
		if place := ev.Place(); place != "" && place != string(site) {
			return fmt.Errorf("it names the site %q, but this node is %s; leave the site out, or ask that site's node",
				place, site)
		}
		ev.Fields[t.Place] = event.TextOf(string(site))
		take(f, t.New(0, ev.Fields))
		taken = true
	}
	if !taken {
		return s.undeclared(m.GetType())
	}
	return nil
}

func (s *Set) undeclared(name string) error {
	var declared []string
	for _, f := range s.Files {
		for _, t := range f.Program.Types {
			if t.Origin == event.Declared && !slices.Contains(declared, t.Name) {
				declared = append(declared, t.Name)
			}
		}
	}
	advice := "apply a file with an EVENT statement for it"
	name = fmt.Sprintf("%.64s", name)
	if len(declared) > 0 {
		advice = spelling.SuggestAnyCase(name, declared)
	}
	return fmt.Errorf("no rules declare the type %q; %s", name, advice)
}
