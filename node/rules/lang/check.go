package lang

import (
	"slices"

	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/event"
)

// A checker turns the syntax of a file into its Program.
type checker struct {
	*report
	*Program
	file *fileSyntax

	sources map[*event.Type]*ruleSyntax // the rule that gave a derived type its fields
	// flawed has the types with a noted mistake. Rules that read them are passed over.
	flawed map[*event.Type]bool
	// partitioned is the first type read, whose kind of partition the rest must have.
	partitioned *event.Type
	terms       int // toward MaxTerms
}

func check(r *report, file *fileSyntax) *Program {
	c := &checker{
		report: r, Program: &Program{Types: event.Builtins()}, file: file,
		sources: map[*event.Type]*ruleSyntax{}, flawed: map[*event.Type]bool{},
	}
	if !c.try(c.nameTypes) {
		return nil
	}
	c.try(c.declareContexts)
	c.try(c.partition)
	for _, s := range c.order() {
		if !c.try(func() { c.Rules = append(c.Rules, c.rule(s)) }) {
			c.flaw(s)
		}
	}
	return c.Program
}

// derives is the type that a rule derives, or nil.
func (c *checker) derives(s *ruleSyntax) *event.Type {
	if t := c.Type(s.name.text); s.action == Derive && t.Origin == event.Derived {
		return t
	}
	return nil
}

// flaw marks what a rule with a mistake would have derived.
func (c *checker) flaw(s *ruleSyntax) {
	if t := c.derives(s); t != nil {
		c.flawed[t] = true
	}
}

// nameTypes makes every type of the file. The derived ones get their fields later.
func (c *checker) nameTypes() {
	for _, e := range c.file.events {
		t := c.Type(e.name.text)
		switch {
		case t == nil:
			t = c.addType(e.name, event.Declared)
			c.flawed[t] = !c.try(func() { c.declareFields(t, e) })
			continue
		case t.Origin == event.BuiltIn:
			c.note(e.name.at, "%s is built in; remove this declaration, or give the type another name", t.Name)
		default:
			c.note(e.name.at, "%s is declared twice; remove one, or give it another name", t.Name)
		}
		c.flawed[t] = true
	}
	for _, s := range c.file.rules {
		if s.action == Derive && c.Type(s.name.text) == nil {
			c.addType(s.name, event.Derived)
		}
	}
}

func (c *checker) addType(name token, origin event.Origin) *event.Type {
	if len(c.Types) == MaxTypes {
		c.fail(name.at, "the file has more than %d types, with the built-in ones; remove some", MaxTypes)
	}
	t := &event.Type{ID: len(c.Types), Name: name.text, Origin: origin, Partition: -1}
	c.Types = append(c.Types, t)
	return t
}

func (c *checker) declareFields(t *event.Type, e *eventSyntax) {
	for _, f := range e.fields {
		if f.name.lower() == "site" && f.kind != event.Text {
			c.fail(f.name.at, "site says where an event arose; declare it as text, or give this field another name")
		}
		c.addField(t, f.name, f.kind, "give it another name")
	}
	c.addPlace(t, "site", e.name.at)
}

func (c *checker) addField(t *event.Type, name token, kind event.Kind, fix string) {
	switch field := name.lower(); {
	case field == "type" || field == "time":
		c.fail(name.at, "no field can be named %q, as every event has a %[1]s of its own; %s", field, fix)
	case t.Field(field) >= 0:
		c.fail(name.at, "%s already has a field %q; %s", t.Name, field, fix)
	case len(t.Fields) == MaxFields:
		c.fail(name.at, "%s has more than %d fields, with its site or zone; remove some", t.Name, MaxFields)
	default:
		t.Fields = append(t.Fields, event.Field{Name: field, Kind: kind})
	}
}

func (c *checker) addPlace(t *event.Type, name string, at position) {
	if t.Field(name) < 0 {
		c.addField(t, token{text: name, at: at}, event.Text, "")
	}
	t.Place = t.Field(name)
}

// partition finds the field of PARTITION BY in the types that are not derived.
func (c *checker) partition() {
	field := c.file.partitions
	if field == nil {
		return
	}
	var known []string
	anyFlawed := false // then the field may be among those that could not be read
	for _, t := range c.Types {
		t.Partition = t.Field(field.lower())
		anyFlawed = anyFlawed || c.flawed[t]
		if c.isRead(t) {
			known = append(known, t.FieldNames()...)
		}
	}
	if known != nil && !anyFlawed && !slices.Contains(known, field.lower()) {
		slices.Sort(known)
		hint := spelling.SuggestAnyCase(field.text, slices.Compact(known))
		c.fail(field.at, "no event that the rules read has a field %q; %s", field.lower(), hint)
	}
	c.PartitionBy = field.lower()
}

func (c *checker) isRead(t *event.Type) bool {
	return slices.ContainsFunc(c.file.rules, func(s *ruleSyntax) bool { return s.readsType(t.Name) })
}

// read finds a type that a rule of some scope names in its pattern.
func (c *checker) read(name token, scope Scope) *event.Type {
	t := c.Type(name.text)
	switch {
	case t == nil:
		names := each(c.Types, func(t *event.Type) string { return t.Name })
		hint := spelling.SuggestAnyCase(name.text, names)
		c.fail(name.at, "unknown type %s, which no EVENT declares and no rule derives; %s", name, hint)
	case c.flawed[t]:
		c.skip()
	case t.Origin == event.Derived:
		if from := c.sources[t].scope; from.Across && from != scope {
			c.fail(name.at, "%s is derived %s, but this rule runs %s; give both the same ACROSS ZONE",
				t.Name, from.where(), scope.where())
		}
	case c.PartitionBy != "":
		c.flawed[t] = true // so that only its first reader complains
		c.checkPartition(t, name.at)
		c.flawed[t] = false
	}
	return t
}

func (c *checker) checkPartition(t *event.Type, at position) {
	if t.Partition < 0 {
		c.fail(at, "%s has no field %q to partition it by; partition by a field that every input has, such as site",
			t.Name, c.PartitionBy)
	}
	if c.partitioned == nil {
		c.partitioned = t
	}
	other := c.partitioned
	if kind, want := t.Fields[t.Partition].Kind, other.Fields[other.Partition].Kind; kind != want {
		c.fail(at, "the partition %q is %s in %s but %s in %s; declare it with one kind",
			c.PartitionBy, aOrAn(kind), t.Name, aOrAn(want), other.Name)
	}
}

// aOrAn puts the article before a kind.
func aOrAn(kind event.Kind) string {
	if kind == event.Int {
		return "an int"
	}
	return "a " + kind.String()
}
