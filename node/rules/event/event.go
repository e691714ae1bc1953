// Package event holds what rules read and derive: typed events, and the types
// that every node supplies. It owns their three encodings: JSON, text for people,
// and bytes between nodes. It keeps no state, and reads only what a caller hands it.
package event

import (
	"slices"
	"time"
)

// A Time is a moment, in microseconds since the Unix epoch, or a span of them.
type Time int64

// Second is one tick of a tree of rules.
const Second Time = 1e6

// MaxTime is the last time of an event, in the year 9999. The first is 0.
const MaxTime = 253_402_300_799 * Second

// At converts a moment.
func At(t time.Time) Time { return Time(t.UnixMicro()) }

// Moment undoes At.
func (t Time) Moment() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Span is t as a duration.
func (t Time) Span() time.Duration { return time.Duration(t) * time.Microsecond }

// Seconds is t as rules and JSON show it.
func (t Time) Seconds() float64 { return float64(t) / float64(Second) }

// A Field is a name and a kind.
type Field struct {
	Name string
	Kind Kind
}

// An Origin says where the events of a type come from.
type Origin uint8

// The origins.
const (
	BuiltIn  Origin = iota // a node measures them
	Declared               // an application sends them
	Derived                // rules derive them
)

// A Type belongs to one file of rules.
type Type struct {
	ID     int // its place among the file's types
	Name   string
	Origin Origin
	Fields []Field
	// Place is the index of the text field that says where an event arose: "zone"
	// if rules derive it across a zone, and "site" otherwise.
	Place int
	// Partition is the index of the field that the file is partitioned by. It is
	// -1 if there is none, and for a derived type, whose events inherit theirs.
	Partition int
	// Private keeps a derived type from watchers, alerts and metrics.
	Private bool
}

// Field finds a field by its name in lower case, or returns -1.
func (t *Type) Field(name string) int {
	return slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == name })
}

// FieldNames lists those of its fields, in order.
func (t *Type) FieldNames() (names []string) {
	for _, f := range t.Fields {
		names = append(names, f.Name)
	}
	return names
}

// New returns an input event. It keeps fields, which must fit the type.
func (t *Type) New(at Time, fields []Value) Event {
	e := Event{Type: t, Time: at, Fields: fields}
	if t.Partition >= 0 {
		e.Partition = fields[t.Partition]
	}
	return e
}

// An Event is never changed, so its fields may be shared.
type Event struct {
	Type      *Type
	Time      Time
	Partition Value
	Fields    []Value // each of its field's kind, or absent
	Rule      int     // of a derived event, the index of the rule that derived it
}

// Place is the site or zone at which the event arose, or empty if that is not known.
func (e *Event) Place() string { return e.Fields[e.Type.Place].Text() }
