package event

import (
	"math"
	"strconv"
)

// A Kind is the type of a field or an expression.
type Kind uint8

// The kinds. Only an absent value has the kind Null.
const (
	Null Kind = iota
	Int
	Float
	Text
	Bool
)

func (k Kind) String() string { return [...]string{"null", "int", "float", "text", "bool"}[k] }

// MaxText is the longest text in an event, in bytes.
const MaxText = 1024

// A Value is one field of an event. The zero Value is absent. Two values of one
// kind are equal if they are ==.
type Value struct {
	text string
	bits uint64
	kind Kind
}

// IntOf returns an int.
func IntOf(n int64) Value { return Value{bits: uint64(n), kind: Int} }

// FloatOf returns a float, which is absent unless x is finite.
func FloatOf(x float64) Value {
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return Value{}
	case x == 0:
		return Value{kind: Float} // -0 has other bits
	}
	return Value{bits: math.Float64bits(x), kind: Float}
}

// TextOf returns a text.
func TextOf(s string) Value { return Value{text: s, kind: Text} }

// BoolOf returns a bool.
func BoolOf(b bool) Value {
	if b {
		return Value{bits: 1, kind: Bool}
	}
	return Value{kind: Bool}
}

// Kind is Null for an absent value.
func (v Value) Kind() Kind { return v.kind }

// Int is the value of an int.
func (v Value) Int() int64 { return int64(v.bits) }

// Float is the value of a float.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Text is the value of a text, and empty for any other kind.
func (v Value) Text() string { return v.text }

// True reports whether v is a bool that is true.
func (v Value) True() bool { return v.kind == Bool && v.bits == 1 }

// Any returns an int64, a float64, a string, a bool or nil.
func (v Value) Any() any {
	switch v.kind {
	case Int:
		return v.Int()
	case Float:
		return v.Float()
	case Text:
		return v.text
	case Bool:
		return v.True()
	}
	return nil
}

// String writes the value as a rule would.
func (v Value) String() string {
	switch v.kind {
	case Int:
		return strconv.FormatInt(v.Int(), 10)
	case Float:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case Text:
		return strconv.Quote(v.text)
	case Bool:
		return strconv.FormatBool(v.True())
	}
	return "NULL"
}
