package overlap

import (
	"math/bits"

	"github.com/treeline-net/treeline/precision"
)

// Changes lead from one sample to the next. Their Entries are those whose points differ, once
// the first is thinned to their Level, and have none if they are gone. An entry keeps its first Mark.
type Changes Sample

// Valid reports whether some sample can have such changes.
func (c *Changes) Valid() bool {
	for i := 1; i < len(c.Entries); i++ {
		if c.Entries[i-1].Compare(c.Entries[i]) >= 0 {
			return false
		}
	}
	return c.Level <= MaxLevel && c.Seconds >= 0 && len(c.Entries) <= 2*MaxEntries
}

// Whole returns the changes that lead to s from the zero Sample, or nil if there are none.
func (s Sample) Whole() *Changes {
	if s.Level == 0 && s.Bytes == 0 && s.Seconds == 0 && len(s.Entries) == 0 {
		return nil
	}
	return (*Changes)(&s)
}

// Apply returns the next sample. No changes leave it as it is.
func (s Sample) Apply(c *Changes) Sample {
	if c == nil {
		return s
	}
	next := Sample(*c)
	next.Entries = make([]Entry, 0, len(s.Entries)+len(c.Entries))
	zip(s.Thin(c.Level).Entries, c.Entries, func(old, changed *Entry) {
		switch {
		case changed == nil:
			next.Entries = append(next.Entries, *old)
		case changed.Points > 0:
			next.Entries = append(next.Entries, *changed)
		}
	})
	return next
}

// zip visits the entries of two lists in order, with nil for one that a list lacks.
func zip(a, b []Entry, visit func(a, b *Entry)) {
	for len(a)+len(b) > 0 {
		switch {
		case len(a) > 0 && len(b) > 0 && a[0].Flow == b[0].Flow && a[0].Site == b[0].Site:
			visit(&a[0], &b[0])
			a, b = a[1:], b[1:]
		case len(b) == 0 || len(a) > 0 && a[0].Compare(b[0]) < 0:
			visit(&a[0], nil)
			a = a[1:]
		default:
			visit(nil, &b[0])
			b = b[1:]
		}
	}
}

// What changes cost between nodes, in bytes.
const (
	newCost, changeCost = 10, 1.5
	// income is what the entries may cost in a second. With the rest that is under 1 kbit/s.
	income = 108
	// mostDebt pays for traffic that starts from nothing, whose sample is replaced five times in its first span.
	mostDebt = 40_000
)

// A Pacer holds the changes of a sample, once a second, to an income. Steady traffic of any shape
// stays within it, since each stride of bytes moves one point as it comes and one as it goes. Traffic that
// surges again and again gets a coarser sample. The zero value is ready.
type Pacer struct{ debt float64 }

// Next returns the changes to send after the sample that was last sent, or nil if there are none.
func (p *Pacer) Next(sent, actual Sample) *Changes {
	p.debt = max(p.debt-income, 0)
	credit := max(mostDebt-p.debt, income)
	actual.Bytes = roundUp(actual.Bytes)
	for actual = actual.Thin(sent.Level.fit(actual.Bytes)).Fit(); ; actual = actual.Thin(actual.Level + 1) {
		changes, added := sent.changesTo(actual)
		price := newCost * float64(added)
		if actual.Level < sent.Level {
			price *= 2 // a finer sample is of no use with nothing left to keep it up
		}
		if price > credit && actual.Level < MaxLevel {
			continue
		}
		p.debt += newCost*float64(added) + changeCost*float64(len(changes.Entries)-added)
		same := actual.Level == sent.Level && actual.Bytes == sent.Bytes && actual.Seconds == sent.Seconds
		if same && len(changes.Entries) == 0 {
			return nil
		}
		return changes
	}
}

// roundUp keeps eight bits, so that a total changes seldom.
func roundUp(bytes uint64) uint64 {
	rest := uint64(1)<<max(bits.Len64(bytes)-8, 0) - 1
	return max(precision.Sum(bytes, rest)&^rest, bytes)
}

func (s Sample) changesTo(next Sample) (c *Changes, added int) {
	c = &Changes{Level: next.Level, Bytes: next.Bytes, Seconds: next.Seconds}
	zip(s.Thin(next.Level).Entries, next.Entries, func(old, now *Entry) {
		switch {
		case old == nil:
			c.Entries = append(c.Entries, *now)
			added++
		case now == nil:
			c.Entries = append(c.Entries, Entry{old.Flow, old.Site, 0, old.Mark})
		case old.Points != now.Points:
			c.Entries = append(c.Entries, Entry{old.Flow, old.Site, now.Points, old.Mark})
		}
	})
	return c, added
}
