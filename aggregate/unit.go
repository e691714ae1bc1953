package aggregate

import "github.com/treeline-net/treeline/precision"

// A Unit says what a value's numbers are. A spec decides it and each answer
// carries it, so nothing that shows a value needs to read meaning into its name.
// Beside those below it may be an operator's own word, or empty if none was given.
type Unit string

// The units that Treeline itself measures in.
const (
	Count        Unit = "count"
	Bytes        Unit = "bytes"
	Milliseconds Unit = "ms"
	Fraction     Unit = "ratio"    // 1 is the whole
	Severity     Unit = "severity" // a state: 1 is warning, and 2 congested
)

// unitOf gives the unit of the total of one of the spec's Values.
func (s *Spec) unitOf(value int) Unit {
	if value < len(s.Units) {
		return s.Units[value]
	}
	return Count
}

// AnswerUnits gives the unit of each value of the spec's answers and their distributions, by name.
func (s *Spec) AnswerUnits() map[string]Unit {
	l := newLayout(*s)
	values := l.values(make([]precision.Range, l.cells))
	if l.Bands != nil {
		values = append(values, l.bandValues(make([]precision.Range, len(l.Bands)))...)
	}
	units := map[string]Unit{}
	for _, v := range values {
		units[v.Name] = v.Unit
	}
	return units
}
