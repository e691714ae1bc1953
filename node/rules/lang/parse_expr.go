package lang

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/event"
)

// signs has each operator as it is written.
var signs = map[Op]string{
	Or: "OR", And: "AND", Not: "NOT",
	Equal: "=", NotEqual: "!=", Less: "<", LessOrEqual: "<=", Greater: ">", GreaterOrEqual: ">=",
	Add: "+", Subtract: "-", Multiply: "*", Divide: "/", Remainder: "%", Negate: "-",
}

var comparisons = []Op{Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual}

func operator(t token, op Op, args ...*exprSyntax) *exprSyntax {
	return &exprSyntax{form: operatorForm, token: t, op: op, args: args}
}

// atOperator finds which of some operators comes next.
func (p *parser) atOperator(ops ...Op) (Op, bool) {
	i := slices.IndexFunc(ops, func(op Op) bool { return signs[op] == p.peek().key })
	return ops[max(i, 0)], i >= 0
}

// expression and the methods below it go from the loosest operator to the tightest.
func (p *parser) expression() *exprSyntax {
	defer p.nest()()
	return p.joined(Or, func() *exprSyntax { return p.joined(And, p.negation) })
}

func (p *parser) joined(op Op, operand func() *exprSyntax) *exprSyntax {
	first := operand()
	if p.peek().key != signs[op] {
		return first
	}
	x := operator(p.peek(), op, first)
	for p.accept(signs[op]) {
		x.args = append(x.args, operand())
	}
	return x
}

func (p *parser) negation() *exprSyntax {
	if p.peek().key != "NOT" {
		return p.comparison()
	}
	defer p.nest()()
	not := p.take()
	return operator(not, Not, p.negation())
}

func (p *parser) comparison() *exprSyntax {
	x := p.sum()
	if op, ok := p.atOperator(comparisons...); ok {
		sign := p.take()
		x = operator(sign, op, x, p.sum())
		if _, again := p.atOperator(comparisons...); again {
			p.fail(p.peek().at, "comparisons do not chain; write a < b AND b < c")
		}
		return x
	}
	t, negated := p.peek(), false
	switch {
	case p.accept("IS"):
		negated = p.accept("NOT")
		p.expect("NULL", `after IS, or compare with "="`)
		x = operator(t, IsNull, x)
	case t.key == "IN" || t.key == "NOT" && p.ahead(1).key == "IN":
		negated = p.accept("NOT")
		t = p.take()
		x = p.membership(t, x)
	case t.key == "BETWEEN":
		p.fail(t.at, "there is no BETWEEN; write a <= b AND b <= c")
	}
	if negated {
		return operator(t, Not, x)
	}
	return x
}

func (p *parser) membership(in token, member *exprSyntax) *exprSyntax {
	if p.peek().kind == textToken {
		return &exprSyntax{form: inTextForm, token: in, args: []*exprSyntax{member, p.operand()}}
	}
	if p.peek().key != "(" || p.ahead(1).key == ")" {
		p.expected(`a zone or a prefix in quotes after IN, or a list such as (80, 443)`)
	}
	x := &exprSyntax{form: inListForm, token: in, args: []*exprSyntax{member}}
	p.list("the values", func() { x.args = append(x.args, p.expression()) })
	return x
}

func (p *parser) sum() *exprSyntax { return p.leftToRight(p.product, Add, Subtract) }

func (p *parser) product() *exprSyntax {
	return p.leftToRight(p.signed, Multiply, Divide, Remainder)
}

func (p *parser) leftToRight(operand func() *exprSyntax, ops ...Op) *exprSyntax {
	x := operand()
	for {
		op, ok := p.atOperator(ops...)
		if !ok {
			return x
		}
		sign := p.take()
		x = operator(sign, op, x, operand())
	}
}

func (p *parser) signed() *exprSyntax {
	minus := p.peek()
	if !p.accept("-") {
		return p.operand()
	}
	if p.peek().kind == numberToken { // as one literal, since the least int has no opposite
		return &exprSyntax{token: minus, value: p.number(minus.at, "-"+p.take().text)}
	}
	defer p.nest()()
	return operator(minus, Negate, p.signed())
}

func (p *parser) operand() *exprSyntax {
	t := p.peek()
	switch {
	case t.kind == numberToken:
		return &exprSyntax{token: t, value: p.number(t.at, p.take().text)}
	case t.kind == textToken:
		return &exprSyntax{token: p.take(), value: event.TextOf(t.text)}
	case p.accept("("):
		x := p.expression()
		p.expect(")", "to close the expression")
		return x
	case !p.atName():
		p.expected(`a value, such as s.field, 5 or "text"`)
	}
	p.take()
	switch {
	case p.accept("."):
		return &exprSyntax{form: fieldForm, token: t, field: p.word("a field's name")}
	case p.accept("("):
		return p.call(t)
	case t.key == "TRUE" || t.key == "FALSE":
		return &exprSyntax{token: t, value: event.BoolOf(t.key == "TRUE")}
	case t.key == "NULL":
		p.fail(t.at, "NULL is not a value; test for it with IS NULL or IS NOT NULL")
	}
	return &exprSyntax{form: nameForm, token: t}
}

func (p *parser) call(function token) *exprSyntax {
	if !slices.Contains(functionNames, function.lower()) {
		p.fail(function.at, "unknown function %s; %s", function, spelling.SuggestAnyCase(function.text, functionNames))
	}
	start := p.next
	arg := &exprSyntax{form: nameForm, token: p.peek()}
	if function.key != "COUNT" || !p.accept("*") {
		arg = p.expression()
	}
	p.expect(")", "after the one argument of "+function.lower())
	spelled := each(p.tokens[start:p.next], func(t token) string {
		if t.key == "" {
			return t.String()
		}
		return t.key
	})
	call := function.key + strings.Join(spelled, " ")
	return &exprSyntax{form: callForm, token: function, args: []*exprSyntax{arg}, call: call}
}

func (p *parser) number(at position, text string) event.Value {
	n, err := strconv.ParseInt(text, 10, 64)
	value := event.IntOf(n)
	if strings.ContainsAny(text, ".eE") {
		var x float64
		x, err = strconv.ParseFloat(text, 64)
		value = event.FloatOf(x)
	}
	switch {
	case errors.Is(err, strconv.ErrRange):
		p.fail(at, "%s is too large; an int reaches 9.2e18, and a float 1.7e308", text)
	case err != nil && strings.Count(text, ".") > 1:
		p.fail(at, "%s is not a number; put an address in quotes", text)
	case err != nil:
		p.fail(at, "%s is not a number; write plain digits with no unit, and times in seconds", text)
	}
	return value
}
