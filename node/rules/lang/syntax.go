package lang

import "github.com/treeline-net/treeline/node/rules/event"

// A fileSyntax is a file as it was written, before any name is looked up.
type fileSyntax struct {
	events     []*eventSyntax
	contexts   []token
	partitions *token // the field of PARTITION BY
	rules      []*ruleSyntax
}

type eventSyntax struct {
	name   token
	fields []fieldSyntax
}

type fieldSyntax struct {
	name token
	kind event.Kind
}

type ruleSyntax struct {
	at      position
	action  Action
	name    token // of the derived type, or of the context that it changes
	private bool
	outputs []outputSyntax

	clauses   map[string]position // those that it has, by their first word
	pattern   *patternSyntax
	reads     []token // the types that the pattern names
	where     *exprSyntax
	within    event.Time
	groupBy   []*exprSyntax
	having    *exprSyntax
	selection Selection
	contexts  []token
	scope     Scope
}

func (r *ruleSyntax) has(clause string) bool {
	_, ok := r.clauses[clause]
	return ok
}

type outputSyntax struct {
	value *exprSyntax
	name  token // that after AS, or else that of a plain field
}

// A patternSyntax is an event, or an operator with its parts.
type patternSyntax struct {
	at       position
	operator string // SEQ, AND, OR or NOT; empty for an event
	parts    []*patternSyntax

	typeName, name token
}

type exprForm uint8

const (
	literalForm  exprForm = iota // value
	nameForm                     // token alone, which only count can take; it may be *
	fieldForm                    // token.field
	callForm                     // token(args[0])
	operatorForm                 // op, with any number of args for And and Or
	inTextForm                   // args[0] IN args[1]
	inListForm                   // args[0] IN (args[1:])
)

type exprSyntax struct {
	form  exprForm
	token token // the operator, or else the first
	op    Op
	args  []*exprSyntax

	value event.Value
	field token
	call  string // the same for two calls that differ only in spaces and letter case
}

// start is where the expression begins, leaving aside parentheses.
func (x *exprSyntax) start() position {
	if len(x.args) > 1 || x.op == IsNull || x.op == Not && x.token.key != "NOT" {
		return x.args[0].start()
	}
	return x.token.at
}

// find returns the parts that have a form, from left to right. x may be nil.
func (x *exprSyntax) find(form exprForm, found []*exprSyntax) []*exprSyntax {
	if x == nil {
		return found
	}
	if x.form == form {
		found = append(found, x)
	}
	for _, arg := range x.args {
		found = arg.find(form, found)
	}
	return found
}

// conjuncts returns the parts that AND joins. x may be nil.
func (x *exprSyntax) conjuncts() (parts []*exprSyntax) {
	if x == nil {
		return nil
	}
	if x.op != And {
		return []*exprSyntax{x}
	}
	for _, arg := range x.args {
		parts = append(parts, arg.conjuncts()...)
	}
	return parts
}
