package sim

import (
	"encoding/json"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet/sim/oracle"
)

// Claims sorts the ranges by what their answers say of them.
type Claims struct {
	Certain Ranges `json:"certain"`
	// Lagging ones are sure, but of packets that count some seconds late.
	Lagging Ranges `json:"lagging"`
	// Estimated ones hold with precision.Confidence, with or without a lag.
	Estimated Ranges `json:"estimated"`
}

// A Claim is one kind of range, with its name in the JSON.
type Claim struct {
	Name string
	*Ranges
}

// All lists the kinds, the surest first.
func (c *Claims) All() []Claim {
	return []Claim{{"certain", &c.Certain}, {"lagging", &c.Lagging}, {"estimated", &c.Estimated}}
}

// Ranges rates some answers' values, listed keys and floors.
type Ranges struct {
	Count     int    `json:"count"`
	Misses    int    `json:"misses"`
	FirstMiss string `json:"first_miss,omitempty"`
	// Unnoticed counts further misses, by the stated limit of the promise that explains them.
	Unnoticed map[oracle.Limit]int `json:"unnoticed,omitempty"`
	Width     Widths               `json:"width"`
}

// AllUnnoticed adds up Unnoticed.
func (r *Ranges) AllUnnoticed() (misses int) {
	for _, n := range r.Unnoticed {
		misses += n
	}
	return misses
}

// Widths are (hi - lo) / hi, in answers whose sites have full windows.
type Widths struct {
	Site Mean `json:"site"` // of a metric's first value, at single sites
	Root Mean `json:"root"` // of the same, at the root
	Key  Mean `json:"key"`  // of the root's heaviest key
}

// A Mean is that of the figures which were added to it.
type Mean struct {
	sum   float64
	count int
}

// Value is nil if there were none.
func (m Mean) Value() *float64 { return ratio(m.sum, m.count) }

// MarshalJSON writes the Value.
func (m Mean) MarshalJSON() ([]byte, error) { return json.Marshal(m.Value()) }

func (m *Mean) addWidth(lo, hi float64) {
	if hi > 0 {
		m.sum += (hi - lo) / hi
		m.count++
	}
}

func estimated(a *aggregate.Answer) bool { return 0 < a.Confidence && a.Confidence < 1 }

func (c *Claims) of(a *aggregate.Answer) *Ranges {
	switch {
	case estimated(a):
		return &c.Estimated
	case a.Lag > 0:
		return &c.Lagging
	}
	return &c.Certain
}

func (r *Ranges) take(a *aggregate.Answer, verdict oracle.Verdict) {
	r.Count += verdict.Ranges
	for _, miss := range verdict.Misses {
		if miss.Limit != "" {
			if r.Unnoticed == nil {
				r.Unnoticed = map[oracle.Limit]int{}
			}
			r.Unnoticed[miss.Limit]++
			continue
		}
		r.Misses++
		if r.Misses == 1 {
			r.FirstMiss = describe(a) + ": " + miss.What
		}
	}
	if a.Warming == 0 && len(a.Values) > 0 && a.Values[0].Known {
		r.Width.take(a)
	}
}

func (w *Widths) take(a *aggregate.Answer) {
	total := a.Values[0]
	if a.Zone == a.Host.Vertex() {
		w.Site.addWidth(total.Lo, total.Hi)
	}
	if a.Zone != dht.Root {
		return
	}
	w.Root.addWidth(total.Lo, total.Hi)
	if len(a.Top) > 0 {
		w.Key.addWidth(float64(a.Top[0].Lo), float64(a.Top[0].Hi))
	}
}
