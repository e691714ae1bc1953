// Package scan answers a question from pages of rows, within a cap on memory.
//
// A first pass ranks the keys, in a table that drops its smaller half whenever it is full and
// so raises the floor. A second pass tallies the chosen keys alone, with their series, samples
// and sketches. A plain sum whose keys all fit needs only the first, and given keys only the second.
//
// Predicates and keys are those of package field, which take a whole path. They are slow beside
// a loop over a column, so a memo asks them only once for each set of values that they read.
package scan

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/metric/field"
)

// Limits of a question.
const (
	MaxKeys       = 100_000 // that a result lists
	MaxSteps      = 20_000
	DefaultMemory = 192 << 20
)

// A Question asks for a value over a period, in all and by key.
type Question struct {
	Value partial.Value
	Of    *field.Key       // compiled from Value.Of, for a distinct count
	By    *field.Key       // nil for the total alone
	Where *field.Predicate // nil for all traffic

	// Mask is the one under which those were compiled, as by Key.Under. The rows are shown without what it hides.
	Mask mask.Mask

	Since, Until int64 // in Unix seconds; Until is not part of the period
	Step         int64 // in seconds, counted from Since; 0 for no series

	// The result lists the Top largest keys, those whose count may be AtLeast so much unless
	// that is 0, and the given Keys. It lists no more than MaxKeys; the floor holds for the rest.
	Top     int
	AtLeast uint64
	Keys    []string

	// Owned asks for the site's part of a zone of this Depth, where the root has 0. Otherwise
	// the question is about all that the site saw.
	Owned bool
	Depth int
	// OwnerGaps are stretches in which an owner may have counted nothing. What was left to one then is in hi.
	OwnerGaps []Stretch

	Sampling *Sampling // nil for none; it serves one scan at a time

	// DrawOver asks for rows of a sum at random, with a threshold of at least this. It is nil for none.
	DrawOver *float64
	Seed     uint64 // of the draws

	Memory int // the most bytes for its tables; 0 is DefaultMemory
}

// A Stretch is the Unix seconds from one up to another.
type Stretch struct{ From, Until int64 }

func (s Stretch) meets(from, until int64) bool { return s.From < until && from < s.Until }

// Steps is the length of the question's series. The last step may be short.
func (q *Question) Steps() int {
	if q.Step <= 0 {
		return 0
	}
	return int((q.Until-q.Since-1)/q.Step + 1)
}

// StepsOf gives the first and the last step that some seconds of the period touch.
func (q *Question) StepsOf(from, until int64) (first, last int) {
	return int((max(from, q.Since) - q.Since) / q.Step), int((min(until, q.Until) - 1 - q.Since) / q.Step)
}

// Check says what is wrong with the question, or returns nil.
func (q *Question) Check() error {
	_, err := measureOf(q.Value)
	switch {
	case q.Since < 0 || q.Since >= q.Until:
		return errors.New("the period is empty, or before 1970; give a start that comes before its end")
	case q.Step < 0 || q.Steps() > MaxSteps:
		return fmt.Errorf("a series has up to %d steps; give a longer step or a shorter period", MaxSteps)
	case q.Top < 0 || q.Top > MaxKeys || len(q.Keys) > MaxKeys:
		return fmt.Errorf("an answer lists up to %d keys; ask for fewer", MaxKeys)
	case (q.Value.Kind == partial.DistinctKeys) != (q.Of != nil):
		return errors.New("a distinct count needs a key to count, and no other value takes one")
	}
	return err
}

func (q *Question) memory() int { return cmp.Or(q.Memory, DefaultMemory) }

// A measure says in which columns a value is.
type measure struct {
	counts   []rows.Column // a row with none of these does not count
	variance rows.Column   // of the first count, if sampled
	sampled  bool
	more     rows.Set // what else a tally reads
}

func measureOf(v partial.Value) (m measure, err error) {
	switch v.Kind {
	case partial.Percentile:
		return measure{counts: []rows.Column{rows.RTTSamples}, more: rows.Of(rows.RTTMin, rows.RTTMax)}, nil
	case partial.DistinctKeys:
		return measure{counts: []rows.Column{rows.Bytes}, more: rows.Of(rows.Packets)}, nil
	}
	for _, name := range v.Counts {
		if column, ok := rows.Named(name); ok {
			m.counts = append(m.counts, column)
		}
	}
	if len(m.counts) == 0 || len(m.counts) > len(partial.Tally{}.Counts) {
		return m, fmt.Errorf("unknown value %.40q", v.Name)
	}
	m.variance, m.sampled = rows.Named(v.Counts[0] + "_variance")
	if m.sampled {
		m.more = rows.Of(m.variance)
	}
	return m, nil
}

func (m *measure) columns() rows.Set { return rows.Of(m.counts...) | m.more }

func (m *measure) hasVariance(b *rows.Batch) bool {
	return m.sampled && (b.Of[m.variance].Varies() || b.Of[m.variance].Same != 0)
}

func (m *measure) varianceAt(b *rows.Batch, row int) float64 {
	return math.Float64frombits(b.Of[m.variance].At(row))
}
