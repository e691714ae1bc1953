package rules_test

import (
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

var absent event.Value

func (m match) values(exprs []*lang.Expr) (values []event.Value) {
	for _, x := range exprs {
		values = append(values, m.value(x))
	}
	return values
}

// value works in exact fractions, and rounds once for each operation.
func (m match) value(x *lang.Expr) event.Value {
	args := m.values(x.Args)
	switch {
	case x.Op == lang.IsNull:
		return event.BoolOf(args[0] == absent)
	case x.Op == lang.And && slices.Contains(args, event.BoolOf(false)):
		return event.BoolOf(false)
	case x.Op == lang.Or && slices.Contains(args, event.BoolOf(true)):
		return event.BoolOf(true)
	case slices.Contains(args, absent):
		return absent
	}
	switch x.Op {
	case lang.Literal:
		return x.Value
	case lang.FieldOf:
		return m.bound[x.Step].Fields[x.Index]
	case lang.TimeOf:
		return rounded(big.NewRat(int64(m.bound[x.Step].Time), 1e6), event.Float)
	case lang.Aggregated:
		return m.aggregates[x.Index]
	case lang.Equal, lang.NotEqual:
		return event.BoolOf((args[0] == args[1]) == (x.Op == lang.Equal))
	case lang.Less, lang.GreaterOrEqual:
		return event.BoolOf(less(args[0], args[1]) == (x.Op == lang.Less))
	case lang.Greater, lang.LessOrEqual:
		return event.BoolOf(less(args[1], args[0]) == (x.Op == lang.Greater))
	case lang.InZone:
		return event.BoolOf(inZone(args[0].Text(), string(x.Zone)))
	case lang.InPrefix:
		address, err := netip.ParseAddr(args[0].Text())
		return event.BoolOf(err == nil && x.Prefix.Contains(address.Unmap()))
	case lang.Not:
		return event.BoolOf(!args[0].True())
	case lang.And, lang.Or:
		return args[0]
	}
	return arithmetic(x, exact(args[0]), exact(args[len(args)-1]))
}

func arithmetic(x *lang.Expr, a, b *big.Rat) event.Value {
	if (x.Op == lang.Divide || x.Op == lang.Remainder) && b.Sign() == 0 {
		return absent
	}
	switch x.Op {
	case lang.Negate:
		a.Neg(a)
	case lang.Add:
		a.Add(a, b)
	case lang.Subtract:
		a.Sub(a, b)
	case lang.Multiply:
		a.Mul(a, b)
	case lang.Divide:
		a.Quo(a, b)
	case lang.Remainder:
		a.SetInt(new(big.Int).Rem(a.Num(), b.Num()))
	}
	return rounded(a, x.Kind)
}

func fold(function lang.Function, values []event.Value) event.Value {
	switch {
	case function == lang.Count:
		return event.IntOf(int64(len(values)))
	case values == nil:
		return absent
	}
	sum := new(big.Rat)
	for _, v := range values {
		sum.Add(sum, exact(v))
	}
	if function == lang.Sum {
		return rounded(sum, values[0].Kind())
	}
	nearest, _ := sum.Float64()
	return event.FloatOf(nearest / float64(len(values)))
}

func exact(v event.Value) *big.Rat {
	if v.Kind() == event.Int {
		return big.NewRat(v.Int(), 1)
	}
	return new(big.Rat).SetFloat64(v.Float())
}

func rounded(n *big.Rat, kind event.Kind) event.Value {
	switch {
	case kind == event.Float:
		x, _ := n.Float64()
		return event.FloatOf(x)
	case n.Num().IsInt64():
		return event.IntOf(n.Num().Int64())
	}
	return absent
}

func less(a, b event.Value) bool {
	if a.Kind() == event.Text {
		return a.Text() < b.Text()
	}
	return exact(a).Cmp(exact(b)) < 0
}

func inZone(place, zone string) bool { return zone == "/" || strings.HasPrefix(place+"/", zone+"/") }
