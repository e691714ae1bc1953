package rules

import (
	"math"
	"net/netip"
	"strings"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A binding is what an expression is evaluated on.
type binding struct {
	events     [lang.MaxSteps]*held
	aggregates []event.Value
}

// A value is a compiled expression.
type value func(*binding) event.Value

var absent event.Value

func compileEach(xs []*lang.Expr) (values []value) {
	for _, x := range xs {
		values = append(values, compile(x))
	}
	return values
}

func compile(x *lang.Expr) value {
	step, index, literal := x.Step, x.Index, x.Value
	switch x.Op {
	case lang.Literal:
		return func(*binding) event.Value { return literal }
	case lang.FieldOf:
		return func(b *binding) event.Value { return b.events[step].Fields[index] }
	case lang.TimeOf:
		return func(b *binding) event.Value { return event.FloatOf(b.events[step].Time.Seconds()) }
	case lang.Aggregated:
		return func(b *binding) event.Value { return b.aggregates[index] }
	}
	left := compile(x.Args[0])
	if x.Op == lang.IsNull {
		return func(b *binding) event.Value { return event.BoolOf(left(b).Kind() == event.Null) }
	}
	if len(x.Args) == 1 {
		apply := unary(x)
		return func(b *binding) event.Value {
			if v := left(b); v.Kind() != event.Null {
				return apply(v)
			}
			return absent
		}
	}
	right := compile(x.Args[1])
	if x.Op == lang.And || x.Op == lang.Or {
		return logical(event.BoolOf(x.Op == lang.Or), left, right)
	}
	apply := binary(x.Op, x.Args[0].Kind)
	return func(b *binding) event.Value {
		if l, r := left(b), right(b); l.Kind() != event.Null && r.Kind() != event.Null {
			return apply(l, r)
		}
		return absent
	}
}

// logical is decisive if either side is, even where the other is absent.
func logical(decisive event.Value, left, right value) value {
	return func(b *binding) event.Value {
		l := left(b)
		if l == decisive {
			return l
		}
		if r := right(b); r == decisive || r == absent {
			return r
		}
		return l
	}
}

func unary(x *lang.Expr) func(event.Value) event.Value {
	switch {
	case x.Op == lang.ToFloat:
		return func(v event.Value) event.Value { return event.FloatOf(float64(v.Int())) }
	case x.Op == lang.Not:
		return func(v event.Value) event.Value { return event.BoolOf(!v.True()) }
	case x.Op == lang.InZone:
		return func(v event.Value) event.Value { return event.BoolOf(x.Zone.MayHold(dht.Site(v.Text()))) }
	case x.Op == lang.InPrefix:
		return func(v event.Value) event.Value {
			return event.BoolOf(isWithin(v.Text(), x.Prefix))
		}
	case x.Kind == event.Float:
		return func(v event.Value) event.Value { return event.FloatOf(-v.Float()) }
	}
	return func(v event.Value) event.Value { return intArithmetic[lang.Subtract](event.IntOf(0), v) }
}

func binary(op lang.Op, kind event.Kind) func(l, r event.Value) event.Value {
	switch {
	case op >= lang.Equal:
		return func(l, r event.Value) event.Value { return event.BoolOf(accepted[op][1+order(l, r)]) }
	case kind == event.Float:
		return floatArithmetic[op]
	}
	return intArithmetic[op]
}

var floatArithmetic = [...]func(l, r event.Value) event.Value{
	lang.Add:      func(l, r event.Value) event.Value { return event.FloatOf(l.Float() + r.Float()) },
	lang.Subtract: func(l, r event.Value) event.Value { return event.FloatOf(l.Float() - r.Float()) },
	lang.Multiply: func(l, r event.Value) event.Value { return event.FloatOf(l.Float() * r.Float()) },
	lang.Divide:   func(l, r event.Value) event.Value { return event.FloatOf(l.Float() / r.Float()) },
}

var intArithmetic = [...]func(l, r event.Value) event.Value{
	lang.Add: func(l, r event.Value) event.Value {
		sum := l.Int() + r.Int()
		return intIf(sum > l.Int() == (r.Int() > 0), sum)
	},
	lang.Subtract: func(l, r event.Value) event.Value {
		difference := l.Int() - r.Int()
		return intIf(difference < l.Int() == (r.Int() > 0), difference)
	},
	lang.Multiply: func(l, r event.Value) event.Value {
		a, b := l.Int(), r.Int()
		return intIf(a == 0 || a*b/a == b && (a != -1 || b != math.MinInt64), a*b)
	},
	lang.Remainder: func(l, r event.Value) event.Value {
		if r.Int() == 0 {
			return absent
		}
		return event.IntOf(l.Int() % r.Int())
	},
}

func intIf(fits bool, n int64) event.Value {
	if !fits {
		return absent
	}
	return event.IntOf(n)
}

// isWithin reports whether a text is an address in a prefix or, as under a mask, a prefix that lies all in it.
func isWithin(text string, prefix netip.Prefix) bool {
	if strings.Contains(text, "/") {
		inner, err := netip.ParsePrefix(text)
		return err == nil && inner.Bits() >= prefix.Bits() && prefix.Contains(inner.Addr())
	}
	address, err := netip.ParseAddr(text)
	return err == nil && prefix.Contains(address.Unmap())
}
