package lang

import (
	"net/netip"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
)

// An Op is what an expression does. One with an absent argument is absent, unless
// it says otherwise.
type Op uint8

// The ops. The two arguments of an arithmetic op or a comparison are of one kind.
const (
	Literal    Op = iota // Value, which may be absent
	FieldOf              // the field Index of the event at Step
	TimeOf               // the time of the event at Step, as a float of seconds
	Aggregated           // the aggregate Index; only in Having and Outputs

	ToFloat // of an int
	Negate
	Add // this and the rest of arithmetic are absent where they overflow or divide by 0
	Subtract
	Multiply
	Divide    // floats only
	Remainder // ints only, with the sign of the first

	Equal
	NotEqual
	Less // this and the next three take ints, floats or texts
	LessOrEqual
	Greater
	GreaterOrEqual

	InZone   // whether a text names a site or zone within Zone
	InPrefix // whether a text is an address within Prefix
	IsNull   // never absent

	Not
	And // false if either is false
	Or  // true if either is true
)

// An Expr is a typed expression over the steps of one alternative.
type Expr struct {
	Op   Op
	Kind event.Kind // of its value, when that is not absent
	Args []*Expr

	Step, Index int
	Value       event.Value
	Zone        dht.Vertex
	Prefix      netip.Prefix
}

// Steps is the set of those that the expression names.
func (x *Expr) Steps() (steps Steps) {
	if x.Op == FieldOf || x.Op == TimeOf {
		return 1 << x.Step
	}
	for _, arg := range x.Args {
		steps |= arg.Steps()
	}
	return steps
}
