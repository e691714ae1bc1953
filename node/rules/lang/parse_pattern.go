package lang

// pattern reads a pattern, in which AND binds tighter than OR.
func (p *parser) pattern() *patternSyntax {
	return p.joinedPatterns("OR", func() *patternSyntax { return p.joinedPatterns("AND", p.patternPart) })
}

func (p *parser) joinedPatterns(operator string, part func() *patternSyntax) *patternSyntax {
	first := part()
	if p.peek().key != operator {
		return first
	}
	joined := &patternSyntax{at: first.at, operator: operator, parts: []*patternSyntax{first}}
	for p.accept(operator) {
		joined.parts = append(joined.parts, part())
	}
	return joined
}

func (p *parser) patternPart() *patternSyntax {
	defer p.nest()()
	t := p.peek()
	switch {
	case p.accept("("):
		inner := p.pattern()
		p.expect(")", "to close the pattern")
		return inner
	case p.accept("NOT"):
		return &patternSyntax{at: t.at, operator: "NOT", parts: []*patternSyntax{p.patternPart()}}
	case t.key == "AND" || t.key == "OR" || t.key == "SEQ" && p.ahead(1).key == "(":
		group := &patternSyntax{at: t.at, operator: p.take().key}
		p.list("the parts of "+t.key, func() { group.parts = append(group.parts, p.pattern()) })
		if group.parts == nil {
			p.fail(t.at, "%s has no parts; write them like %[1]s(Session a, Session b)", t.key)
		}
		return group
	}
	e := &patternSyntax{at: t.at, typeName: p.name("a type of event, such as Session")}
	if p.peek().key == "(" {
		p.fail(t.at, "unknown pattern %s; join events with SEQ, AND or OR, and put conditions in WHERE", t)
	}
	if as := p.peek(); as.key == "AS" {
		p.fail(as.at, "an event's name follows its type directly; remove AS")
	}
	if p.atName() {
		e.name = p.take()
	}
	return e
}

func (s *patternSyntax) typeNames(names []token) []token {
	if s.operator == "" {
		return append(names, s.typeName)
	}
	for _, part := range s.parts {
		names = part.typeNames(names)
	}
	return names
}
