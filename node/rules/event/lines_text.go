package event

import (
	"strings"
	"time"
)

// firstDated, in 2001, is the first time that is shown as a date. Earlier ones
// are taken to count from the start of an example.
const firstDated = 1e9 * Second

// Text writes a moment for people, in a form that ParseTime reads.
func (t Time) Text() string {
	if t < firstDated {
		return t.Decimal()
	}
	return t.Moment().Format(time.RFC3339Nano)
}

// String writes the event for people, as a file of cases has it:
//
//	60 Slow client="10.0.0.7" rtt_ms=250 site="jp/tokyo"
func (e *Event) String() string {
	words := []string{e.Time.Text(), e.Type.Name}
	for i, v := range e.Fields {
		if i != e.Type.Place || v.kind != Null {
			words = append(words, e.Type.Fields[i].Name+"="+v.String())
		}
	}
	return strings.Join(words, " ")
}
