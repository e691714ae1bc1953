package lang

import (
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/rules/event"
)

// derive gives the derived type the fields of a rule's outputs, or holds the rule
// to those that another gave it.
func (c *checker) derive(r *Rule, s *ruleSyntax) {
	t, shape := r.Derives, c.shape(r, s)
	for i := range r.Alternatives {
		alt := &r.Alternatives[i]
		if shape.Place == len(alt.Outputs) {
			alt.Outputs = append(alt.Outputs, nil)
		}
		alt.Outputs[shape.Place] = absent(event.Text)
	}
	first := c.sources[t]
	switch {
	case first == nil:
		c.sources[t] = s
		t.Fields, t.Place, t.Private = shape.Fields, shape.Place, s.private
	case first.scope != s.scope:
		c.fail(s.name.at, "line %d derives %s %s, and this rule %s; make them agree, or derive a type of another name",
			first.at.line, t.Name, first.scope.where(), s.scope.where())
	case first.private != s.private:
		c.fail(s.name.at, "line %d also derives %s, and only one of the two says PRIVATE; write it in both or in neither",
			first.at.line, t.Name)
	case !slices.Equal(t.Fields, shape.Fields):
		c.fail(s.name.at, "line %d derives %s, and this rule %s; make them agree, or derive a type of another name",
			first.at.line, signature(t), signature(shape))
	}
}

// shape is the type that a rule's outputs make.
func (c *checker) shape(r *Rule, s *ruleSyntax) *event.Type {
	place := "site"
	if s.scope.Across {
		place = "zone"
	}
	t := &event.Type{Name: r.Derives.Name}
	for i, o := range s.outputs {
		if o.name.text == "" {
			c.fail(o.value.start(), "this output has no name; write AS and a name after it")
		}
		if o.name.lower() == place && !c.isPlace(r, o.value, place) {
			c.fail(o.name.at, "%q is the field that says where each %s arose; give this output another name with AS",
				place, t.Name)
		}
		c.addField(t, o.name, r.Alternatives[0].Outputs[i].Kind, "give this output another name with AS")
	}
	c.addPlace(t, place, s.name.at)
	return t
}

// isPlace reports whether an output is just what the engine would fill in.
func (c *checker) isPlace(r *Rule, x *exprSyntax, place string) bool {
	return x.form == fieldForm && x.field.lower() == place &&
		!slices.ContainsFunc(c.named(r, x.token), func(t *event.Type) bool { return t.Field(place) != t.Place })
}

func signature(t *event.Type) string {
	fields := each(t.Fields, func(f event.Field) string { return f.Name + " " + f.Kind.String() })
	return t.Name + "(" + strings.Join(fields, ", ") + ")"
}
