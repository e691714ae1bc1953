package judge

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
)

// mostOverlapping is the most overlapping sites that evidence names.
const mostOverlapping = 5

// Evidence is what an answer showed at one tick. Its range is a total even if the limit is a rate.
type Evidence struct {
	Tick aggregate.Tick `json:"tick"`
	Range
	Unit     aggregate.Unit `json:"unit,omitempty"`
	Sites    int            `json:"sites"`
	Expected int            `json:"expected"`
	Dormant  int            `json:"dormant,omitempty"`
	Pace     aggregate.Pace `json:"pace,omitzero"`
	Basis    *Basis         `json:"basis,omitempty"`  // nil if not known
	Banded   bool           `json:"banded,omitempty"` // as in its Condition
}

// A Basis says how surely a range holds, and what widens it, as its answer did.
type Basis struct {
	Confidence  float64           `json:"confidence"`
	Lag         uint64            `json:"lag,omitempty"`
	Causes      []aggregate.Cause `json:"causes,omitempty"`
	Overlapping dht.Set           `json:"overlapping,omitempty"`
}

// Certain reports whether the range rests on no sample, and on no exporter that lags.
func (b *Basis) Certain() bool { return b.Confidence == 1 && b.Lag == 0 }

// evidence is all but the range.
func (c Condition) evidence(a *aggregate.Answer) Evidence {
	e := Evidence{Tick: a.Tick, Sites: a.Sites, Expected: a.Expected, Dormant: a.Dormant, Banded: c.Banded}
	if c.On == Coverage {
		e.Unit = aggregate.Count
	} else {
		v := c.value(a)
		e.Unit, e.Pace, e.Basis = v.Unit, aggregate.PaceOf(v, a.Window, a.Warming), basisOf(a)
	}
	if c.Share {
		e.Unit, e.Pace = aggregate.Fraction, aggregate.Pace{}
	}
	return e
}

func basisOf(a *aggregate.Answer) *Basis {
	if a.Confidence == 0 {
		return nil
	}
	named := slices.Clone(a.Overlapping[:min(len(a.Overlapping), mostOverlapping)])
	return &Basis{Confidence: a.Confidence, Lag: a.Lag, Causes: a.Causes, Overlapping: named}
}

// bare is the evidence without its basis.
func (e Evidence) bare() Evidence {
	e.Basis = nil
	return e
}
