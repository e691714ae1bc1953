package lang

import (
	"errors"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/rules/event"
)

func apply(op Op, kind event.Kind, args ...*Expr) *Expr { return &Expr{Op: op, Kind: kind, Args: args} }

func (r *resolver) operator(s *exprSyntax) *Expr {
	if slices.Contains(comparisons, s.op) {
		return r.compare(s.op, s.token.at, s.args[0], s.args[1])
	}
	args := each(s.args, r.resolve)
	switch s.op {
	case IsNull:
		return apply(IsNull, event.Bool, args...)
	case Not, And, Or:
		for i, arg := range args {
			r.checkCondition(signs[s.op], s.args[i], arg)
		}
		if s.op == Not {
			return apply(Not, event.Bool, args...)
		}
		return balanced(s.op, args)
	}
	for i, arg := range args {
		switch {
		case !isNumber(arg):
			r.fail(s.args[i].start(), "%s needs a number, and this is %s; use an int or a float", s.token, aOrAn(arg.Kind))
		case s.op == Remainder && arg.Kind != event.Int:
			r.fail(s.args[i].start(), "%s needs an int, and this is a float; use an int", s.token)
		}
	}
	if s.op == Divide || args[0].Kind != args[len(args)-1].Kind {
		args = each(args, toFloat)
	}
	return apply(s.op, args[0].Kind, args...)
}

// balanced joins conditions in a tree that is as shallow as can be.
func balanced(op Op, parts []*Expr) *Expr {
	if len(parts) == 1 {
		return parts[0]
	}
	half := (len(parts) + 1) / 2
	return apply(op, event.Bool, balanced(op, parts[:half]), balanced(op, parts[half:]))
}

func isNumber(x *Expr) bool { return x.Kind == event.Int || x.Kind == event.Float }

func toFloat(x *Expr) *Expr {
	switch {
	case x.Kind == event.Float:
		return x
	case x.Op != Literal:
		return apply(ToFloat, event.Float, x)
	case x.Value.Kind() == event.Null:
		return absent(event.Float)
	}
	return literal(event.FloatOf(float64(x.Value.Int())))
}

func (r *resolver) compare(op Op, at position, left, right *exprSyntax) *Expr {
	x, y := r.resolve(left), r.resolve(right)
	switch {
	case x.Kind != y.Kind && isNumber(x) && isNumber(y):
		x, y = toFloat(x), toFloat(y)
	case x.Kind != y.Kind:
		r.fail(at, "cannot compare %s with %s; %s", aOrAn(x.Kind), aOrAn(y.Kind), howToWrite[x.Kind])
	case x.Kind == event.Bool && op != Equal && op != NotEqual:
		r.fail(at, "bools have no order; compare them with = or !=")
	}
	r.fitText(op, x, y, right.token.at)
	r.fitText(op, y, x, left.token.at)
	return apply(op, event.Bool, x, y)
}

var howToWrite = map[event.Kind]string{
	event.Int:   "write a number, with no quotes",
	event.Float: "write a number, with no quotes",
	event.Text:  "write a text in quotes",
	event.Bool:  "write TRUE or FALSE, with no quotes",
}

var congestionStates = []string{"no_data", "learning", "unjudged", "normal", "warning", "congested"}

// fitText holds a literal text to the values that a field can have, where those are known.
func (r *resolver) fitText(op Op, field, text *Expr, at position) {
	if field.Op != FieldOf || text.Value.Kind() != event.Text {
		return
	}
	t, typed := r.alt.Steps[field.Step].Type, text.Value.Text()
	name, equality := t.Fields[field.Index].Name, op == Equal || op == NotEqual
	switch {
	case field.Index == t.Place && equality:
		text.Value = event.TextOf(string(r.zone(typed, at)))
	case (t.ID == event.Congestion || t.ID == event.AreaCongestion) && (name == "state" || name == "was"):
		if !slices.Contains(congestionStates, typed) {
			r.fail(at, "unknown state %q; %s", typed, spelling.SuggestAnyCase(typed, congestionStates))
		}
	case t.ID == event.Session && (name == "client" || name == "server") && equality:
		if _, err := netip.ParsePrefix(typed); err == nil {
			r.fail(at, "an address never equals a prefix; write IN %q with no parentheses, and join several with OR", typed)
		}
		if address, err := netip.ParseAddr(typed); err == nil {
			text.Value = event.TextOf(address.String())
		}
	}
}

func (r *resolver) zone(text string, at position) dht.Vertex {
	zone, err := dht.ParseZone(text)
	if err != nil {
		r.fail(at, "%v", err)
	}
	return zone
}

var likePrefix = regexp.MustCompile(`:|^\d+\.[\d.*x]*(/.*)?$`)

func (r *resolver) inText(s *exprSyntax) *Expr {
	member := r.resolve(s.args[0])
	at := s.args[1].token.at
	text := strings.TrimSpace(s.args[1].value.Text())
	if member.Kind != event.Text {
		r.fail(s.token.at, "only a text can be in a zone or a prefix, and this is %s; write a list, as in IN (80, 443)",
			aOrAn(member.Kind))
	}
	x := apply(InPrefix, event.Bool, member)
	switch prefix, err := spelling.Prefix(text); {
	case err == nil:
		x.Prefix = prefix
	case errors.Is(err, spelling.ErrAllMapped):
		r.fail(at, "%v", err)
	case likePrefix.MatchString(text):
		r.fail(at, `%q is not a prefix; write one like "10.0.0.0/8" or "2001:db8::/32"`, text)
	default:
		x.Op, x.Zone = InZone, r.zone(text, at)
	}
	return x
}
