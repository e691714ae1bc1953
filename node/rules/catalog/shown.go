package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A Shown is a derived type that alerts and metrics can use, with its file.
type Shown struct {
	File *File
	*event.Type
}

// FindShown finds a type by its name in any letter case. With no file named, just
// one may derive it.
func (s *Set) FindShown(file, name string) (Shown, error) {
	var files, types, deriving []string
	var found Shown
	var cause error
	for _, f := range s.Files {
		files = append(files, f.Name)
		if file != "" && f.Name != file {
			continue
		}
		for _, t := range f.Shown() {
			types = append(types, t.Name)
		}
		switch t := f.Program.Type(name); {
		case t == nil:
		case t.Origin != event.Derived:
			cause = fmt.Errorf("%s is an input of rules, and only what they derive can be used; "+
				"add a rule with DERIVE and PATTERN %[1]s", t.Name)
		case t.Private:
			cause = fmt.Errorf("%s is private to the rules %s; take PRIVATE out of its DERIVE", t.Name, f.Name)
		default:
			found, deriving = Shown{f, t}, append(deriving, f.Name)
		}
	}
	switch {
	case len(deriving) == 1:
		return found, nil
	case len(deriving) > 1:
		cause = fmt.Errorf("the rules %s each derive %s; choose one with a line like rules: %s",
			strings.Join(deriving, " and "), found.Name, deriving[0])
	case s.Unusable[file] != "":
		cause = fmt.Errorf("this node cannot run the rules %s: %s", file, s.Unusable[file])
	case file != "" && s.Find(file) == nil:
		cause = fmt.Errorf("no rules are named %q; %s", file, spelling.Suggest(file, files))
	case cause != nil:
	case len(types) == 0:
		cause = fmt.Errorf("the rules derive no %s, nor anything else; apply a file that does first", name)
	default:
		slices.Sort(types)
		cause = fmt.Errorf("the rules derive no %s; %s", name, spelling.SuggestAnyCase(name, slices.Compact(types)))
	}
	return Shown{}, cause
}

// FindField gives the index of a field, whose name is in lower case.
func (s Shown) FindField(name string, otherChoices ...string) (int, error) {
	if i := s.Field(name); i >= 0 {
		return i, nil
	}
	choices := append(s.FieldNames(), otherChoices...)
	return 0, fmt.Errorf("%s has no field %q; %s", s.Name, name, spelling.Suggest(name, choices))
}

// AtSites reports whether each site derives the type by itself.
func (s Shown) AtSites() bool { return s.Fields[s.Place].Name == "site" }

// ArisesIn reports whether the type can be derived at or beneath a zone, or a site.
func (s Shown) ArisesIn(zone dht.Vertex, isSite bool) bool {
	return slices.ContainsFunc(s.File.Program.Rules, func(r *lang.Rule) bool {
		across := cmp.Or(r.Scope.Zone, zone)
		return r.Derives == s.Type && (!r.Scope.Across || zone == r.Scope.Zone || !isSite && zone.MayHold(dht.Site(across)))
	})
}

// ValidName reports whether a file of rules could have a name.
func ValidName(name string) bool { return validName.MatchString(name) }

// ReadsMetric reports whether a rule reads the ticks or the heavy hitters of a metric.
func (f *File) ReadsMetric(name string) bool {
	f.probing.Lock()
	defer f.probing.Unlock()
	return f.probe.Window(name)
}

// Contexts lists those of all files, in lower case, but for any that only rules across
// a zone begin. That holds in the zone and at no site, so no metric sees it.
func (s *Set) Contexts() (names []string) {
	for _, f := range s.Files {
		var atSites, inZones lang.Contexts
		for _, r := range f.Program.Rules {
			switch {
			case r.Action != lang.Initiate && r.Action != lang.Switch:
			case r.Scope.Across:
				inZones |= r.Target
			default:
				atSites |= r.Target
			}
		}
		for _, name := range f.Program.ContextNames(lang.Default | atSites | ^inZones) {
			names = append(names, strings.ToLower(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Label writes a field's value, which is nil if absent, as printable text of 1 to
// most bytes. Text that has to be changed for that gets a digest, and so stays distinct.
func Label(value any, most int) string {
	const absent, empty = "(absent)", "(empty)"
	switch value {
	case nil:
		return absent
	case "":
		return empty
	}
	text := fmt.Sprint(value)
	if len(text) <= most && aggregate.Printable(text) && text != absent && text != empty {
		return text
	}
	digest := fmt.Sprintf("~%016x", xxhash.Sum64String(text))
	text = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
	return strings.ToValidUTF8(text[:min(len(text), most-len(digest))], "") + digest
}

// A Yield is what one file's rules derived at a site in one second.
type Yield struct {
	Events []event.Event // but for the private ones
	// Lacking says that the second was without some input, or had too many events to hold.
	Lacking bool
	// Unsure reports whether events of a type may be lacking because of what was missed
	// in this second or before. It is good until the site's next tick.
	Unsure func(typeID int) bool
}
