package lang

import (
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/rules/event"
)

func (c *checker) rule(s *ruleSyntax) *Rule {
	r := &Rule{
		Index: len(c.Rules), Line: s.at.line, Action: s.action, Derives: c.derives(s),
		Scope: s.scope, Within: s.within, Select: s.selection, Consume: s.has("CONSUME"),
	}
	if s.action == Derive && r.Derives == nil {
		c.fail(s.name.at, "%s is an input, which no rule can derive; derive a type of another name", c.Type(s.name.text).Name)
	}
	r.Alternatives = c.alternatives(s)
	r.Target, r.In = c.contexts(s)
	if r.Target != 0 {
		r.target = s.name.lower()
	}

	calls := s.having.find(callForm, nil)
	for _, o := range s.outputs {
		calls = o.value.find(callForm, calls)
	}
	r.Aggregated = len(calls) > 0

	for _, part := range s.where.conjuncts() {
		c.where(r, part)
	}
	if r.Aggregated {
		c.checkAggregated(r, s, calls[0].token)
	} else {
		c.checkUnaggregated(r, s)
	}
	for i := range r.Alternatives {
		alt := &r.Alternatives[i]
		in := &resolver{checker: c, rule: r, alt: alt}
		for _, x := range s.groupBy {
			alt.GroupBy = append(alt.GroupBy, in.clause("GROUP BY", x))
		}
		for _, o := range s.outputs {
			alt.Outputs = append(alt.Outputs, in.clause("DERIVE", o.value))
		}
		if s.having != nil {
			alt.Having = in.condition("HAVING", s.having)
		}
	}
	if s.action == Derive {
		c.derive(r, s)
	}
	return r
}

// where gives a part of WHERE to the alternatives that have all the events it names.
func (c *checker) where(r *Rule, part *exprSyntax) {
	var names []string
	for _, field := range part.find(fieldForm, nil) {
		if name := field.token.lower(); !slices.Contains(names, name) {
			c.named(r, field.token)
			names = append(names, name)
		}
	}
	applies := false
	for i := range r.Alternatives {
		alt := &r.Alternatives[i]
		if slices.ContainsFunc(names, func(name string) bool { return stepNamed(alt.Steps, name) < 0 }) {
			continue
		}
		happens := func(name string) bool { return !alt.Steps[stepNamed(alt.Steps, name)].Not }
		nots := slices.DeleteFunc(slices.Clone(names), happens)
		if len(nots) > 1 {
			c.fail(part.start(), "this condition names %s and %s, which are both under NOT; "+
				"write one condition for each, joined by AND", nots[0], nots[1])
		}
		in := &resolver{checker: c, rule: r, alt: alt}
		alt.Where = append(alt.Where, in.condition("WHERE", part))
		applies = true
	}
	if !applies {
		c.fail(part.start(), "this condition names %s, which never match together; "+
			"write one condition for each, joined by AND", strings.Join(names, " and "))
	}
}

func (c *checker) checkAggregated(r *Rule, s *ruleSyntax, function token) {
	var types []*event.Type
	for _, alt := range r.Alternatives {
		t := alt.Steps[0].Type
		switch {
		case len(alt.Steps) > 1:
			c.fail(function.at, "%s needs a pattern of one event, or an OR of them; "+
				"derive a type from this pattern, and aggregate that in a second rule", function.lower())
		case slices.Contains(types, t):
			c.fail(s.pattern.at, "the OR has %s twice, so an event could be counted twice; "+
				"name it once, and put the OR in WHERE", t.Name)
		}
		types = append(types, t)
	}
	switch {
	case !s.has("WITHIN"):
		c.fail(function.at, "%s needs a window; add a clause such as WITHIN 1m", function.lower())
	case s.selection != Each:
		c.fail(s.clauses["SELECT"], "SELECT does nothing beside an aggregate; "+
			"remove it, or write CONSUME to empty the window when the rule fires")
	}
}

func (c *checker) checkUnaggregated(r *Rule, s *ruleSyntax) {
	several := slices.ContainsFunc(r.Alternatives, func(alt Alternative) bool { return len(alt.Steps) > 1 })
	switch {
	case s.has("HAVING"):
		c.fail(s.clauses["HAVING"], "HAVING needs a count, a sum or a mean; put this condition in WHERE")
	case s.has("GROUP"):
		c.fail(s.clauses["GROUP"], "GROUP BY needs a count, a sum or a mean; "+
			"remove it, or pair events in WHERE, as in a.client = b.client")
	case several && !s.has("WITHIN"):
		c.fail(s.clauses["PATTERN"], "a pattern of several events needs a bound in time; add a clause such as WITHIN 30s")
	case several || len(r.Alternatives) > 1:
		return
	}
	for _, clause := range []string{"WITHIN", "SELECT", "CONSUME"} {
		if s.has(clause) {
			c.fail(s.clauses[clause], "%s does nothing for a lone event with no count, sum or mean; remove it", clause)
		}
	}
}
