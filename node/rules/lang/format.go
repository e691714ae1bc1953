package lang

import (
	"math"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/node/rules/event"
)

// How tightly each form binds, from the loosest.
const (
	bindsOr = iota
	bindsAnd
	bindsNot
	bindsComparison
	bindsSum
	bindsProduct
	bindsSign
	bindsOperand
)

// Format writes one of the alternative's expressions as rule text. What the
// alternative lacks is NULL.
func (alt *Alternative) Format(x *Expr) string { return alt.operand(x, bindsOr) }

// operand writes x, in parentheses if it binds less tightly than its place needs.
func (alt *Alternative) operand(x *Expr, least int) string {
	text, binds := alt.format(x)
	if binds < least {
		return "(" + text + ")"
	}
	return text
}

func (alt *Alternative) format(x *Expr) (text string, binds int) {
	switch x.Op {
	case Literal:
		return formatValue(x.Value), bindsSign
	case FieldOf:
		step := alt.Steps[x.Step]
		return step.Name + "." + step.Type.Fields[x.Index].Name, bindsOperand
	case TimeOf:
		return alt.Steps[x.Step].Name + ".time", bindsOperand
	case Aggregated:
		aggregate := alt.Aggregates[x.Index]
		if aggregate.Function == Count && aggregate.Of.Value.Kind() != event.Null {
			return "count(*)", bindsOperand
		}
		return functionNames[aggregate.Function] + "(" + alt.Format(aggregate.Of) + ")", bindsOperand
	case ToFloat:
		return alt.format(x.Args[0])
	case Negate:
		return "-" + alt.operand(x.Args[0], bindsOperand), bindsSign
	case Add, Subtract:
		return alt.binary(x, bindsSum, bindsProduct), bindsSum
	case Multiply, Divide, Remainder:
		return alt.binary(x, bindsProduct, bindsSign), bindsProduct
	case InZone:
		return alt.operand(x.Args[0], bindsSum) + " IN " + strconv.Quote(string(x.Zone)), bindsComparison
	case InPrefix:
		return alt.operand(x.Args[0], bindsSum) + " IN " + strconv.Quote(x.Prefix.String()), bindsComparison
	case IsNull:
		return alt.operand(x.Args[0], bindsSum) + " IS NULL", bindsComparison
	case Not:
		if inner := x.Args[0]; inner.Op == IsNull {
			return alt.operand(inner.Args[0], bindsSum) + " IS NOT NULL", bindsComparison
		}
		return "NOT " + alt.operand(x.Args[0], bindsSum), bindsNot
	case And:
		return alt.binary(x, bindsAnd, bindsAnd), bindsAnd
	case Or:
		if field, values := listed(x); field != nil {
			return alt.Format(field) + " IN (" + strings.Join(values, ", ") + ")", bindsComparison
		}
		return alt.binary(x, bindsOr, bindsOr), bindsOr
	}
	return alt.binary(x, bindsSum, bindsSum), bindsComparison
}

func (alt *Alternative) binary(x *Expr, left, right int) string {
	sides := [2]string{alt.operand(x.Args[0], left), alt.operand(x.Args[1], right)}
	for i, arg := range x.Args {
		// A float needs no point where the rest would make an int a float anyway.
		if other := x.Args[1-i]; arg.Op == Literal && (x.Op == Divide || other.Op != Literal && other.Op != ToFloat) {
			sides[i] = strings.TrimSuffix(sides[i], ".0")
		}
	}
	return sides[0] + " " + signs[x.Op] + " " + sides[1]
}

// listed returns the field and the values of what could be written as IN a list.
func listed(x *Expr) (field *Expr, values []string) {
	switch {
	case x.Op == Equal && x.Args[0].Op == FieldOf && x.Args[1].Op == Literal:
		return x.Args[0], []string{strings.TrimSuffix(formatValue(x.Args[1].Value), ".0")}
	case x.Op == Or:
		left, first := listed(x.Args[0])
		right, rest := listed(x.Args[1])
		if left != nil && right != nil && left.Step == right.Step && left.Index == right.Index {
			return left, append(first, rest...)
		}
	}
	return nil, nil
}

func formatValue(v event.Value) string {
	switch x := v.Float(); {
	case v.Kind() == event.Bool:
		return strings.ToUpper(v.String())
	case v.Kind() == event.Float && x == math.Trunc(x) && math.Abs(x) < 1e15:
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	return v.String()
}
