package overlap

import (
	"math/bits"
	"slices"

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
	rest := s.Thin(c.Level).Entries
	for _, changed := range c.Entries {
		i, found := slices.BinarySearchFunc(rest, changed, Entry.Compare)
		next.Entries = append(next.Entries, rest[:i]...)
		if found {
			i++
		}
		rest = rest[i:]
		if changed.Points > 0 {
			next.Entries = append(next.Entries, changed)
		}
	}
	next.Entries = append(next.Entries, rest...)
	return next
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
	for old, now := s.Thin(next.Level).Entries, next.Entries; len(old)+len(now) > 0; {
		switch {
		case len(old) > 0 && len(now) > 0 && old[0].Flow == now[0].Flow && old[0].Site == now[0].Site:
			if old[0].Points != now[0].Points {
				c.Entries = append(c.Entries, old[0].with(now[0].Points))
			}
			old, now = old[1:], now[1:]
		case len(now) == 0 || len(old) > 0 && old[0].Compare(now[0]) < 0:
			c.Entries = append(c.Entries, old[0].with(0))
			old = old[1:]
		default:
			c.Entries = append(c.Entries, now[0])
			now = now[1:]
			added++
		}
	}
	return c, added
}

func (e Entry) with(points uint32) Entry {
	e.Points = points
	return e
}
