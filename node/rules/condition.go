package rules

import (
	"cmp"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A condition is a compiled expression of which it only matters whether it is true.
// As it need not tell false from absent, it can stop sooner than a value.
type condition func(*binding) bool

// compileAll is met where all the expressions are true.
func compileAll(xs []*lang.Expr) condition {
	var parts []condition
	for _, x := range xs {
		parts = append(parts, compileCondition(x))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return func(b *binding) bool {
		for _, part := range parts {
			if !part(b) {
				return false
			}
		}
		return true
	}
}

func compileCondition(x *lang.Expr) condition {
	switch {
	case x.Op == lang.And:
		return compileAll(x.Args)
	case x.Op >= lang.Equal && x.Op <= lang.GreaterOrEqual:
		return compileComparison(x.Op, x.Args[0], x.Args[1])
	}
	v := compile(x)
	return func(b *binding) bool { return v(b).True() }
}

func compileComparison(op lang.Op, x, y *lang.Expr) condition {
	accepts, left, right := accepted[op], compile(x), compile(y)
	if literal := y.Value; y.Op == lang.Literal && literal != absent {
		return func(b *binding) bool {
			l := left(b)
			return l.Kind() != event.Null && accepts[1+order(l, literal)]
		}
	}
	return func(b *binding) bool {
		l, r := left(b), right(b)
		return l.Kind() != event.Null && r.Kind() != event.Null && accepts[1+order(l, r)]
	}
}

// accepted is what a comparison gives when its left is less than, equal to and greater than its right.
var accepted = [...][3]bool{
	lang.Equal:          {false, true, false},
	lang.NotEqual:       {true, false, true},
	lang.Less:           {true, false, false},
	lang.LessOrEqual:    {true, true, false},
	lang.Greater:        {false, false, true},
	lang.GreaterOrEqual: {false, true, true},
}

// order compares two values of one kind.
func order(l, r event.Value) int {
	switch l.Kind() {
	case event.Float:
		return cmp.Compare(l.Float(), r.Float())
	case event.Text:
		return cmp.Compare(l.Text(), r.Text())
	}
	return cmp.Compare(l.Int(), r.Int())
}
