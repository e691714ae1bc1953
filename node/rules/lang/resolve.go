package lang

import (
	"slices"

	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/event"
)

var functionNames = []string{Count: "count", Sum: "sum", Mean: "mean"}

// A resolver looks up the names of expressions in one alternative. An expression
// has the same kind in all of them.
type resolver struct {
	*checker
	rule  *Rule
	alt   *Alternative
	in    string   // the clause or the function at hand
	calls []string // the text of the call behind each of alt.Aggregates
}

// clause resolves a whole expression.
func (r *resolver) clause(name string, s *exprSyntax) *Expr {
	r.in = name
	x := r.resolve(s)
	if x.depth() > MaxNesting {
		r.fail(s.start(), tooDeep, MaxNesting)
	}
	return x
}

func (x *Expr) depth() (depth int) {
	for _, arg := range x.Args {
		depth = max(depth, arg.depth())
	}
	return depth + 1
}

func (r *resolver) condition(clause string, s *exprSyntax) *Expr {
	x := r.clause(clause, s)
	r.checkCondition(clause, s, x)
	return x
}

func (r *resolver) checkCondition(taker string, s *exprSyntax, x *Expr) {
	if x.Kind != event.Bool {
		r.fail(s.start(), "%s needs a condition, and this is %s; compare it with something", taker, aOrAn(x.Kind))
	}
}

func (r *resolver) resolve(s *exprSyntax) *Expr {
	r.terms++
	if r.terms > MaxTerms {
		if r.terms == MaxTerms+1 {
			r.note(s.token.at, "the file has more than %d terms once its ORs of events and its lists are multiplied out; "+
				"shorten the lists", MaxTerms)
		}
		r.skip()
	}
	switch s.form {
	case literalForm:
		return literal(s.value)
	case nameForm:
		r.bareName(s.token)
	case fieldForm:
		return r.field(s)
	case callForm:
		return r.aggregate(s)
	case inTextForm:
		return r.inText(s)
	case inListForm:
		member, list := s.args[0], s.args[1:]
		equalsMember := func(item *exprSyntax) *Expr { return r.compare(Equal, item.start(), member, item) }
		return balanced(Or, each(list, equalsMember))
	}
	return r.operator(s)
}

func literal(v event.Value) *Expr { return &Expr{Op: Literal, Kind: v.Kind(), Value: v} }

func absent(kind event.Kind) *Expr { return &Expr{Op: Literal, Kind: kind} }

// named returns the types of the events that have a name, in all the alternatives.
func (c *checker) named(r *Rule, name token) (types []*event.Type) {
	lower := name.lower()
	for _, alt := range r.Alternatives {
		if i := stepNamed(alt.Steps, lower); i >= 0 {
			types = append(types, alt.Steps[i].Type)
		}
	}
	if types == nil {
		c.fail(name.at, "the pattern names no event %s; %s", name, suggestEvent(r, lower))
	}
	return types
}

func suggestEvent(r *Rule, typed string) string {
	var names []string
	for _, alt := range r.Alternatives {
		for _, step := range alt.Steps {
			if step.Name != "" && !slices.Contains(names, step.Name) {
				names = append(names, step.Name)
			}
		}
	}
	if names == nil {
		return "write the name after its type, as in " + r.Alternatives[0].Steps[0].Type.Name + " " + typed
	}
	return spelling.SuggestAnyCase(typed, names)
}

// bareName fails, with a guess at what a word by itself was meant to be.
func (r *resolver) bareName(word token) {
	name := word.lower()
	for _, alt := range r.rule.Alternatives {
		for _, step := range alt.Steps {
			switch {
			case step.Name == name:
				r.fail(word.at, "%s is a whole event; name one of its fields, as in %s.%s", word, name, step.Type.Fields[0].Name)
			case step.Type.Field(name) < 0 && name != "time":
			case step.Name == "":
				r.fail(word.at, "a field needs its event; write %s e in the pattern, and e.%s here", step.Type.Name, name)
			default:
				r.fail(word.at, "a field needs its event; write %s.%s", step.Name, name)
			}
		}
	}
	if r.in == "HAVING" {
		r.fail(word.at, "unknown name %s; write an aggregate out, as in count(*), and put a text in quotes", word)
	}
	r.fail(word.at, "unknown name %s; write a field as event.field, and put a text in quotes", word)
}

func (r *resolver) field(s *exprSyntax) *Expr {
	kind := r.fieldKind(s)
	i := stepNamed(r.alt.Steps, s.token.lower())
	switch {
	case i < 0:
		return absent(kind)
	case r.alt.Steps[i].Not && r.in != "WHERE":
		r.fail(s.token.at, "%s is under NOT, so a match has no such event; take the field from another", s.token)
	case s.field.key == "TIME":
		return &Expr{Op: TimeOf, Kind: kind, Step: i}
	}
	return &Expr{Op: FieldOf, Kind: kind, Step: i, Index: r.alt.Steps[i].Type.Field(s.field.lower())}
}

// fieldKind is the one that a field has in every event of its name.
func (r *resolver) fieldKind(s *exprSyntax) (kind event.Kind) {
	types, name := r.named(r.rule, s.token), s.field.lower()
	if name == "time" {
		return event.Float
	}
	owner := slices.IndexFunc(types, func(t *event.Type) bool { return t.Field(name) >= 0 })
	if owner < 0 {
		hint := spelling.SuggestAnyCase(name, append(types[0].FieldNames(), "time"))
		r.fail(s.field.at, "unknown field %s; %s", s.field, hint)
	}
	kind = types[owner].Fields[types[owner].Field(name)].Kind
	for _, t := range types {
		switch i := t.Field(name); {
		case i < 0:
			r.fail(s.field.at, "%s also names %s, which has no field %q; give the events different names", s.token, t.Name, name)
		case t.Fields[i].Kind != kind:
			r.fail(s.field.at, "%q is %s in %s but %s in %s; give the events different names",
				name, aOrAn(kind), types[owner].Name, aOrAn(t.Fields[i].Kind), t.Name)
		}
	}
	return kind
}

// aggregate resolves a call. Calls that are written alike share an Aggregate.
func (r *resolver) aggregate(s *exprSyntax) *Expr {
	name, outer := s.token.lower(), r.in
	switch outer {
	case "DERIVE", "HAVING":
	case "WHERE":
		r.fail(s.token.at, "%s cannot stand in WHERE, which picks the events for it; put this condition in HAVING", name)
	default:
		r.fail(s.token.at, "%s cannot stand in %s; derive it in one rule, and use it in a second", name, outer)
	}
	i := slices.Index(r.calls, s.call)
	if i < 0 {
		if len(r.calls) == MaxAggregates {
			r.fail(s.token.at, "the rule has more than %d different counts, sums and means; split it in two", MaxAggregates)
		}
		function := Function(slices.Index(functionNames, name))
		of := r.argument(function, s.args[0])
		r.in = outer
		i = len(r.calls)
		r.calls = append(r.calls, s.call)
		r.alt.Aggregates = append(r.alt.Aggregates, Aggregate{function, of})
	}
	aggregate := r.alt.Aggregates[i]
	kind := [...]event.Kind{Count: event.Int, Sum: aggregate.Of.Kind, Mean: event.Float}[aggregate.Function]
	return &Expr{Op: Aggregated, Kind: kind, Index: i}
}

func (r *resolver) argument(function Function, s *exprSyntax) *Expr {
	if function == Count && s.form == nameForm {
		has := func(alt Alternative) bool { return stepNamed(alt.Steps, s.token.lower()) >= 0 }
		switch {
		case s.token.key == "*" || has(*r.alt):
			return literal(event.IntOf(1))
		case slices.ContainsFunc(r.rule.Alternatives, has):
			return absent(event.Int)
		case r.alt.Steps[0].Type.Field(s.token.lower()) < 0:
			r.named(r.rule, s.token)
		}
	}
	x := r.clause(functionNames[function], s)
	if function != Count && !isNumber(x) {
		r.fail(s.start(), "%s needs a number, and this is %s; to count events, pick them in WHERE and write count(*)",
			functionNames[function], aOrAn(x.Kind))
	}
	return x
}
