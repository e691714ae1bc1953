package lang

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/rules/event"
)

var (
	clauseWords = []string{
		"PATTERN", "WHERE", "WITHIN", "GROUP", "HAVING", "SELECT", "CONSUME", "REUSE", "CONTEXT", "ACROSS",
	}
	selectionWords = []string{Each: "EACH", First: "FIRST", Last: "LAST"}
)

func startsClause(t token) bool { return slices.Contains(clauseWords, t.key) }

func (p *parser) clauses(r *ruleSyntax) {
	for startsClause(p.peek()) {
		t := p.take()
		if r.has(t.key) {
			p.fail(t.at, "the rule already has %s, on line %d; make them one clause", t.key, r.clauses[t.key].line)
		}
		r.clauses[t.key] = t.at
		p.clause(r, t)
	}
	switch t := p.peek(); {
	case t.key == ";" && startsClause(p.ahead(1)):
		p.fail(t.at, `this ";" ends the rule before its %s; remove it`, p.ahead(1).key)
	case t.key == ";" || t.kind == endToken || p.atStatement():
	case t.kind == wordToken:
		p.fail(t.at, "unknown clause %s; %s", t, spelling.SuggestAnyCase(t.text, clauseWords))
	default:
		p.expected(`a clause, or ";" to end the rule`)
	}
	if r.pattern == nil {
		p.fail(r.at, "the rule has no PATTERN; say what it matches, as in PATTERN Session s")
	}
}

func (p *parser) clause(r *ruleSyntax, first token) {
	switch first.key {
	case "PATTERN":
		r.pattern = p.pattern()
		if t := p.peek(); t.key == "," {
			p.fail(t.at, "a comma does not say how events relate; write SEQ(p, q), AND(p, q) or OR(p, q)")
		}
		r.reads = r.pattern.typeNames(nil)
	case "WHERE":
		r.where = p.expression()
	case "WITHIN":
		r.within = p.duration()
	case "GROUP":
		p.expect("BY", "after GROUP")
		p.commas(func() { r.groupBy = append(r.groupBy, p.expression()) })
	case "HAVING":
		r.having = p.expression()
	case "SELECT":
		i := slices.Index(selectionWords, p.peek().key)
		if i < 0 {
			p.expected("EACH, FIRST or LAST after SELECT")
		}
		p.take()
		r.selection = Selection(i)
	case "CONSUME", "REUSE":
		if r.has("CONSUME") && r.has("REUSE") {
			p.fail(first.at, "the rule has both CONSUME and REUSE; keep one of them")
		}
	case "CONTEXT":
		r.contexts = p.contextNames()
	case "ACROSS":
		r.scope = p.scope()
	}
}

// duration reads numbers with units, which spaces may part.
func (p *parser) duration() event.Time {
	at, text := p.peek().at, ""
	if p.peek().kind != numberToken {
		p.expected("a length of time, such as 30s")
	}
	for p.peek().kind == numberToken {
		part := p.take().lower()
		if !strings.ContainsFunc(part, unicode.IsLetter) {
			if !p.atName() {
				p.fail(at, "%s has no unit; write ms, s, m or h after it", part)
			}
			part += p.take().lower()
		}
		text += part
	}
	span, err := units.Duration(text)
	switch {
	case err != nil:
		p.fail(at, "%q is not a length of time; write it with ms, s, m or h, as in 1m30s", text)
	case span == 0:
		p.fail(at, "WITHIN cannot be zero; write 1ms or more")
	case span%time.Microsecond != 0:
		p.fail(at, "%s is finer than time is kept; round it to a microsecond", text)
	case span > MaxWithin.Span():
		p.fail(at, "WITHIN is at most %.0fh; shorten it", MaxWithin.Span().Hours())
	}
	return event.Time(span.Microseconds())
}

// atName reports whether the next word belongs to the clause at hand.
func (p *parser) atName() bool {
	return p.peek().kind == wordToken && !reserved(p.peek()) && !p.atStatement()
}

func (p *parser) scope() Scope {
	p.expect("ZONE", "after ACROSS")
	if p.atName() || p.peek().key == "/" {
		p.expected(`the zone in quotes, as in ACROSS ZONE "jp"`)
	}
	if p.peek().kind != textToken {
		return Scope{Across: true}
	}
	t := p.take()
	zone, err := dht.ParseZone(t.text)
	if err != nil {
		p.fail(t.at, "%v", err)
	}
	return Scope{Across: true, Zone: zone}
}
