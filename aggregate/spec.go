package aggregate

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/precision"
)

// Limits on a spec.
const (
	MaxEvery       = time.Minute
	MaxWindowTicks = 600
	MaxValues      = 16
)

// A Kind says what a metric's cells are, and what an answer derives from them.
type Kind int

// The kinds of metric.
const (
	Sum          Kind = iota // a total of each value
	Ratio                    // the totals of two values, and the first over the second
	Min                      // the least sample
	Max                      // the greatest sample
	Distribution             // the mean and percentiles of the samples
	Keyed                    // a total, and the keys that weigh most in it
)

// A Spec defines a metric.
type Spec struct {
	Name   string
	Kind   Kind
	Window time.Duration // a whole number of ticks
	Every  time.Duration // the time between ticks, in whole seconds
	// Values names what a site measures. Sum takes several, Ratio a part and a
	// whole, and the other kinds one.
	Values []string
	// Units are those of the totals of Values, in their order. The rest are counts.
	Units []Unit
	// Source is whatever else decides what a site counts, such as a predicate, masks
	// and the digests of key files. The engine only hashes it.
	Source string
	// Gauge makes each tick's input stand alone, instead of adding to the window.
	Gauge bool
	// Traffic says that it counts what passes the sites, so that two may count the same.
	Traffic bool
	// CarriesFlows makes its tree carry the samples of flows, and the verdicts on them for all metrics
	// of Traffic. It suits one such metric with a tick each second. With none, no overlap is noticed.
	CarriesFlows bool
	// HostedWith names a metric whose hosts this one shares. Its reports then ride in frames
	// that travel anyway, so a metric that is mostly silent costs next to nothing.
	HostedWith string

	// Unit names the unit in which samples are answered, and PerUnit is how many
	// measured units make one. Zero means 1.
	Unit    string
	PerUnit float64
	// FirstEdge is the least sample that a Distribution tells from 0.
	FirstEdge uint64
	// Trim leaves a site's samples out of the mean if they lie more than this
	// many standard deviations above that site's own mean. Zero keeps them all.
	Trim float64

	Key KeyKind // nil unless the metric is Keyed
	// Bands make a Keyed metric a distribution by key. Source must stand for them.
	Bands []Band
	// KeyRatio makes it a ratio by key instead. Its two Bands are the part and the whole,
	// whose Units follow that of their total.
	KeyRatio bool
	// Estimates makes its answers say what each key most likely is, for readers that must decide on few samples.
	Estimates bool
	// Threshold is the share of a zone's total from which a key is a heavy hitter.
	Threshold float64
	Tolerance precision.Tolerance
	// Depth limits the tolerance to the zones down to that depth, the root's being
	// 0. Deeper zones are still answered, as narrowly as happens. Nil means all.
	Depth *int
	// Contexts ask more of the sites at which they hold.
	Contexts []Context
	// OnlyIn, if not empty, has the contexts outside all of which a site is dormant:
	// it measures nothing, and is neither covered nor missing.
	OnlyIn []string
}

// Tree names the metric's tree.
func (s *Spec) Tree() Tree { return Tree{Metric: s.Name} }

// Validate says what is wrong with the spec, or returns nil.
func (s *Spec) Validate() error {
	if err := s.fault(); err != nil {
		return fmt.Errorf("metric %q: %w", s.Name, err)
	}
	return nil
}

func (s *Spec) fault() error {
	least, most := 1, 1
	switch s.Kind {
	case Sum:
		most = MaxValues
	case Ratio:
		least, most = 2, 2
	case Min, Max, Distribution, Keyed:
	default:
		return errors.New("unknown kind")
	}
	switch {
	case s.Name == "":
		return errors.New("it needs a name")
	case strings.Contains(s.Name, ":"):
		return errors.New("its name has a colon")
	case s.Every < time.Second || s.Every > MaxEvery || s.Every%time.Second != 0:
		return fmt.Errorf("a tick every %v is not a whole number of seconds from 1s to %v", s.Every, MaxEvery)
	case s.Window < s.Every || s.Window%s.Every != 0 || s.Window/s.Every > MaxWindowTicks:
		longest := MaxWindowTicks * s.Every
		return fmt.Errorf("a window of %v is not a multiple of %v from %[2]v to %v", s.Window, s.Every, longest)
	case len(s.Values) < least || len(s.Values) > most:
		return fmt.Errorf("it has %d values, and its kind takes %d to %d", len(s.Values), least, most)
	case (s.Kind == Keyed) != (s.Key != nil):
		return errors.New("keyed metrics, and only those, need a key")
	case s.KeyRatio && len(s.Bands) != 2:
		return errors.New("a ratio by key needs two bands")
	case s.Depth != nil && *s.Depth < 0:
		return errors.New("the depth of its tolerance is negative")
	case !validAllowance(s.allowance()) || s.Threshold >= 1:
		return errors.New("its tolerance or threshold is negative, or a share of 100% or more")
	}
	return s.contextFault()
}

func validAllowance(a precision.Allowance) bool {
	isShare := func(x float64) bool { return 0 <= x && x < 1 }
	return 0 <= a.Absolute && a.Absolute < math.MaxInt64 && isShare(a.Share) && isShare(a.Relative) && isShare(a.Coarse)
}

// Hash identifies what the cells mean. Tolerances and thresholds stay out of
// it: they change how wide ranges are, and such ranges still add up.
func (s *Spec) Hash() uint64 {
	meaning := fmt.Sprintf("%q %d %d %d %q %t %d %g %q %q %q",
		s.Name, s.Kind, s.Window, s.Every, s.Values, s.Gauge, s.FirstEdge, s.Trim, s.KeyName(), s.Source, s.OnlyIn)
	return xxhash.Sum64String(meaning)
}

// KeyName is that of the spec's kind of key, or empty if it has none.
func (s *Spec) KeyName() string {
	if s.Key == nil {
		return ""
	}
	return s.Key.String()
}

// Digest identifies what the cells of all the specs mean.
func Digest(specs []Spec) (digest uint64) {
	for i := range specs {
		digest ^= specs[i].Hash()
	}
	return digest
}

// coarseness is the width of floors and unfocused keys, as a part of the
// threshold. Wider ones change less often, but put more keys in focus.
const coarseness = 0.9

// allowance is what a zone may hand to its children and still meet the spec.
func (s *Spec) allowance() precision.Allowance {
	return Context{Tolerance: s.Tolerance, Threshold: s.Threshold}.allowance()
}

// A Tick is a moment at which metrics are read, in seconds since the Unix
// epoch. Tick T covers [T - window, T).
type Tick int64

// lastTick, in the year 9999, keeps every tick a valid time.
const lastTick Tick = 253_402_300_799

// Time is the tick as a moment in UTC.
func (t Tick) Time() time.Time { return time.Unix(int64(t), 0).UTC() }

func ticks(d time.Duration) Tick { return Tick(d / time.Second) }

// span is how many seconds of input a tick covers.
func (s *Spec) span() Tick {
	if s.Gauge {
		return ticks(s.Every)
	}
	return ticks(s.Window)
}

// Due reports whether the metric is read at tick.
func (s *Spec) Due(tick Tick) bool { return tick%ticks(s.Every) == 0 }

// latest is the metric's last tick at or before now.
func (s *Spec) latest(now time.Time) Tick {
	second := Tick(now.Unix())
	return second - second%ticks(s.Every)
}
