package workload

import (
	"cmp"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
)

// Arrivals are events of one type that arise at random times.
type Arrivals struct {
	Type   *event.Type
	Where  dht.Vertex // a site, or a zone for each of its sites
	Rate   float64    // a second at each site
	Fields [][]Draw   // by field, those of which each event takes one. With none it is absent
}

// A Draw makes a value of a field.
type Draw func(*rand.Rand) event.Value

// Always draws the one value.
func Always(v event.Value) Draw { return func(*rand.Rand) event.Value { return v } }

// Chance draws true with a probability.
func Chance(p float64) Draw {
	return func(rng *rand.Rand) event.Value { return event.BoolOf(rng.Float64() < p) }
}

// Ints draws evenly from first to last, which must not be all the ints.
func Ints(first, last int64) Draw {
	return func(rng *rand.Rand) event.Value { return event.IntOf(first + int64(rng.Uint64N(uint64(last-first)+1))) }
}

// Floats draws evenly from first to last, to three decimals.
func Floats(first, last float64) Draw {
	return func(rng *rand.Rand) event.Value {
		return event.FloatOf(min(max(math.Round((first+rng.Float64()*(last-first))*1000)/1000, first), last))
	}
}

// Addresses draws evenly from a prefix.
func Addresses(prefix netip.Prefix) Draw {
	return func(rng *rand.Rand) event.Value {
		bytes := prefix.Masked().Addr().AsSlice()
		for i := prefix.Bits() / 8; i < len(bytes); i++ {
			bytes[i] |= byte(rng.Uint32()) >> max(prefix.Bits()-8*i, 0)
		}
		address, _ := netip.AddrFromSlice(bytes) // it has the length of one
		return event.TextOf(address.String())
	}
}

// Events makes the events of each site's seconds, and keeps the latest. Between
// calls of Extend, any goroutine may read it.
type Events struct {
	arrivals []Arrivals
	sites    dht.Set
	rng      *rand.Rand
	ring     [][][]event.Event
	last     int
}

// NewEvents returns a workload that remembers keep seconds.
func NewEvents(arrivals []Arrivals, sites dht.Set, seed uint64, keep int) *Events {
	rng := rand.New(rand.NewPCG(seed, 0))
	return &Events{arrivals: arrivals, sites: sites, rng: rng, ring: make([][][]event.Event, keep)}
}

// Extend makes every second up to the given one.
func (e *Events) Extend(second int) {
	for ; e.last < second; e.last++ {
		bySite := make([][]event.Event, len(e.sites))
		for i, site := range e.sites {
			bySite[i] = e.make(site, event.At(Tick(e.last).Time()))
		}
		e.ring[(e.last+1)%len(e.ring)] = bySite
	}
}

// At returns a site's events of a second that is remembered, in order of time.
func (e *Events) At(site, second int) []event.Event { return e.ring[second%len(e.ring)][site] }

func (e *Events) make(site dht.Site, after event.Time) (events []event.Event) {
	for _, a := range e.arrivals {
		if !a.Where.MayHold(site) {
			continue
		}
		for at := e.rng.ExpFloat64() / a.Rate; at < 1; at += e.rng.ExpFloat64() / a.Rate {
			fields := make([]event.Value, len(a.Fields))
			for i, draws := range a.Fields {
				if len(draws) > 0 {
					fields[i] = draws[e.rng.IntN(len(draws))](e.rng)
				}
			}
			fields[a.Type.Place] = event.TextOf(string(site))
			events = append(events, a.Type.New(after+1+event.Time(at*float64(event.Second)), fields))
		}
	}
	slices.SortStableFunc(events, func(a, b event.Event) int { return cmp.Compare(a.Time, b.Time) })
	return events
}
