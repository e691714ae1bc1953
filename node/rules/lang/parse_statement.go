package lang

import (
	"slices"

	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/event"
)

var (
	statementWords = []string{"EVENT", "CONTEXTS", "PARTITION", "DERIVE", "INITIATE", "TERMINATE", "SWITCH"}
	actionWords    = []string{Derive: "DERIVE", Initiate: "INITIATE", Terminate: "TERMINATE", Switch: "SWITCH"}
	kinds          = []event.Kind{event.Int, event.Float, event.Text, event.Bool}
)

func (p *parser) statements() {
	empty := true
	for p.peek().kind != endToken && len(p.mistakes) < MaxMistakes {
		if p.accept(";") {
			continue
		}
		empty = false
		start := p.next
		parsed := p.try(p.statement)
		if !parsed {
			p.next = max(p.next, start+1)
			p.skipStatement()
		}
	}
	if empty {
		const example = "DERIVE Slow(s.client) PATTERN Session s WHERE s.rtt_ms > 500;"
		p.note(position{1, 1}, "the file has no statements; write a rule, such as %s", example)
	}
}

// skipStatement passes the rest of one that has a mistake.
func (p *parser) skipStatement() {
	for p.peek().kind != endToken && !p.atStatement() {
		if p.take().key == ";" && !startsClause(p.peek()) {
			return
		}
	}
}

// atStatement looks ahead, as the words that start statements are not reserved.
func (p *parser) atStatement() bool {
	second, third := p.ahead(1), p.ahead(2)
	named := second.kind == wordToken && !reserved(second)
	switch p.peek().key {
	case "EVENT", "DERIVE":
		return named && (third.key == "(" || second.key == "PRIVATE")
	case "CONTEXTS":
		return named && (third.key == "," || third.key == ";" || third.key == "PARTITION")
	case "PARTITION":
		return second.key == "BY"
	case "INITIATE", "TERMINATE", "SWITCH":
		return second.key == "CONTEXT"
	}
	return false
}

func (p *parser) statement() {
	switch t := p.peek(); {
	case t.key == "EVENT":
		p.event()
	case t.key == "CONTEXTS":
		p.contexts()
	case t.key == "PARTITION":
		p.partition()
	case slices.Contains(actionWords, t.key):
		p.rule()
	case t.kind == wordToken:
		p.fail(t.at, "unknown statement %s; %s", t, spelling.SuggestAnyCase(t.text, statementWords))
	default:
		p.expected("a statement, such as EVENT or DERIVE")
	}
	switch {
	case p.atStatement():
		p.fail(p.ahead(-1).end, `the statement has no end; write ";" here`)
	case p.peek().kind != endToken:
		p.expect(";", "to end the statement")
	}
}

func (p *parser) event() {
	p.take()
	e := &eventSyntax{name: p.name("a name for the type")}
	p.list("the fields", func() {
		name := p.word("a field's name and then its kind")
		kind := p.word("the kind of " + name.text + ": int, float, text or bool")
		names := each(kinds, event.Kind.String)
		i := slices.Index(names, kind.lower())
		if i < 0 {
			p.fail(kind.at, "unknown kind %s; %s", kind, spelling.SuggestAnyCase(kind.text, names))
		}
		e.fields = append(e.fields, fieldSyntax{name, kinds[i]})
	})
	p.file.events = append(p.file.events, e)
}

func (p *parser) contexts() {
	t := p.take()
	if p.file.contexts != nil {
		p.fail(t.at, "line %d already has CONTEXTS; list them all there", p.file.contexts[0].at.line)
	}
	p.file.contexts = p.contextNames()
	if p.peek().key == "PARTITION" {
		p.partition()
	}
}

func (p *parser) contextNames() (names []token) {
	p.commas(func() { names = append(names, p.name("a context's name")) })
	return names
}

func (p *parser) partition() {
	keyword := p.take()
	if p.file.partitions != nil {
		p.fail(keyword.at, "line %d already has PARTITION BY; keep one of them", p.file.partitions.at.line)
	}
	p.expect("BY", "after PARTITION")
	field := p.word("a field's name")
	if t := p.peek(); t.key == "," || t.key == "." {
		p.fail(t.at, "PARTITION BY takes one bare field; write it like PARTITION BY client")
	}
	p.file.partitions = &field
}

func (p *parser) rule() {
	first := p.take()
	r := &ruleSyntax{at: first.at, action: Action(slices.Index(actionWords, first.key)), clauses: map[string]position{}}
	if r.action == Derive {
		r.private = p.ahead(1).kind == wordToken && p.accept("PRIVATE")
		r.name = p.name("a name for the derived type")
		p.list("the outputs", func() { r.outputs = append(r.outputs, p.output()) })
	} else {
		p.expect("CONTEXT", "after "+first.key)
		r.name = p.name("a context's name")
	}
	p.clauses(r)
	if len(p.file.rules) == MaxRules {
		p.note(r.at, "the file has more than %d rules; remove some, or join them with OR", MaxRules)
	}
	p.file.rules = append(p.file.rules, r)
}

func (p *parser) output() outputSyntax {
	o := outputSyntax{value: p.expression()}
	if p.accept("AS") {
		o.name = p.word("a name for the output")
	} else if o.value.form == fieldForm {
		o.name = o.value.field
	}
	return o
}
