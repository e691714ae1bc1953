// Package metric turns the specs that operators write into metrics that a site
// can feed. It owns the ledger's entries of the kind Metric, through a registry, and the
// node's key files. It may touch rules and the cluster, but knows no site and no query.
//
// Its contract: whatever decides what a site counts is in the spec's hash, and a
// node that cannot count just that stays out of the metric's coverage.
package metric

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// A Metric is a spec that has been checked and compiled. It is never changed once
// a Catalog has given it out.
type Metric struct {
	aggregate.Spec
	// Where is nil for all traffic. KeyOf is nil where the spec's kind of key says it all.
	Where *field.Predicate
	KeyOf func(buffer []byte, path *flowkey.Path) []byte
	// Band makes a keyed metric count samples. It turns a key into that of the
	// band in which the sample lies, and may use the key's memory. A ratio
	// by key has no samples, and gives it 0 for its part and 1 for its whole.
	Band func(key []byte, sample uint64) []byte
	// Recorded says that its input is points, not traffic. Applications send them,
	// unless it is Derived too: then they come from the site's rules.
	Recorded, Derived bool
	// NeedsVLAN keeps a site that flow exports feed out of its coverage.
	NeedsVLAN bool
	// Mask is the cluster's. The site hides what it hides before the metric sees a path or a label.
	Mask mask.Mask
	// Unable keeps the site out of its coverage.
	Unable bool

	// Written is the spec as people write it, with its defaults filled in.
	Written *treelinev1.Spec
	BuiltIn bool
	// Problem says why this site is Unable.
	Problem string

	masked  bool              // the cluster's mask has changed its key
	keyKind aggregate.KeyKind // of the key, before a band is added to it
	key     *field.Key        // of a metric of traffic
	lookups field.Lookups     // what it asks of key files
	files   field.Files
	binding *binding // of a metric of events, unless it is Unable
}

// mistake says what is wrong with one field of a spec, named as in a file.
func mistake(name, format string, args ...any) error {
	return blame(name, fmt.Errorf(format, args...))
}

func blame(name string, err error) error {
	if err == nil {
		return nil
	}
	return setting.Errorf(name, "%s: %w", name, err)
}

func unknown(what, typed string, choices []string) error {
	typed = fmt.Sprintf("%.40s", typed)
	return fmt.Errorf("unknown %s %q; %s", what, typed, spelling.Suggest(typed, choices))
}

var validName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)

func checkName(blamed, name string) error {
	if !validName.MatchString(name) {
		return mistake(blamed, "%.40q will not do; give up to 64 letters, digits and underscores, starting with a letter",
			name)
	}
	return nil
}

// The inputs of a metric.
const (
	fromTraffic = "traffic"
	fromRecord  = "record"
	fromEvent   = "event"
)

var kindNames = []string{
	aggregate.Sum: "sum", aggregate.Ratio: "ratio", aggregate.Min: "min", aggregate.Max: "max",
	aggregate.Distribution: "distribution",
}

// Compile checks a spec, all but its key file and its rules. Each of its errors blames a field.
func Compile(spec *treelinev1.Spec) (*Metric, error) { return compile(spec, mask.None) }

func compile(spec *treelinev1.Spec, cluster mask.Mask) (*Metric, error) {
	w := proto.CloneOf(cmp.Or(spec, &treelinev1.Spec{}))
	words := []*string{&w.Name, &w.Kind, &w.Input, &w.Key, &w.KeyDigest, &w.Predicate, &w.Class, &w.Unit, &w.Rules}
	for _, word := range words {
		*word = spelling.Tidy(*word)
	}
	for i := range w.Values {
		w.Values[i] = spelling.Tidy(w.Values[i])
	}
	m := &Metric{Written: w, Mask: cluster}
	for _, step := range []func(*treelinev1.Spec) error{
		m.setKind, m.setEvent, m.setValues, m.setSamples, m.setUnits, m.setKey, m.setFields, m.setBands,
		m.setRatio, m.checkLength, m.setTimes, m.setTolerance, m.setContexts, m.setOnlyIn,
	} {
		if err := step(w); err != nil {
			return nil, err
		}
	}
	m.Source = fmt.Sprintf("%q %q %q %t %d %d %q %q %g %q %d", w.Input, w.Values, w.Key, w.Mask != nil,
		w.Mask.GetIpv4(), w.Mask.GetIpv6(), w.KeyDigest, w.Predicate, w.Edges, w.Unit, w.GetDecimals())
	m.stampMask()
	return m, blame("name", m.Validate())
}

func (m *Metric) setKind(w *treelinev1.Spec) error {
	w.Input = cmp.Or(w.Input, either(w.Event == "", fromTraffic, fromEvent))
	m.Recorded, m.Derived = w.Input == fromRecord || w.Input == fromEvent, w.Input == fromEvent
	m.Traffic = !m.Recorded
	// Where users name the values, only a lone rtt is taken for a sample.
	samples := slices.ContainsFunc(w.Values, isSample) && (!m.Recorded || slices.Equal(w.Values, []string{"rtt"}))
	w.Kind = cmp.Or(w.Kind, either(samples, "distribution", "sum"))
	m.Name, m.Kind = w.Name, aggregate.Kind(slices.Index(kindNames, w.Kind))
	switch {
	case w.Name == "":
		return mistake("name", "the spec has none; add a line like name: dns_bytes")
	case m.Kind < 0:
		return blame("kind", unknown("kind", w.Kind, kindNames))
	case w.Input != fromTraffic && !m.Recorded:
		return blame("input", unknown("input", w.Input, []string{fromTraffic, fromRecord, fromEvent}))
	case w.Class != "":
		if _, err := priority.ParseClass(w.Class); err != nil {
			return blame("class", err)
		}
	}
	return checkName("name", w.Name)
}

func (m *Metric) takesSamples() bool { return m.Written.Kind != "sum" && m.Written.Kind != "ratio" }

// Counts names the values of traffic that can be added up.
func Counts() []string {
	return []string{"bytes", "ended", "packets", "resent", "sent", "sessions", "unanswered"}
}

// Samples names the values of traffic that are times, of which there is a distribution, a least and a most.
func Samples() []string { return []string{"delay", "quic_rtt", "rtt"} }

func isSample(value string) bool { return slices.Contains(Samples(), value) }

func (m *Metric) setValues(w *treelinev1.Spec) error {
	m.Values = w.Values
	switch n := len(w.Values); {
	case n == 0:
		return mistake("value", "the spec names nothing to measure; add a line like value: bytes")
	case m.Kind == aggregate.Ratio && n != 2:
		return mistake("value", "a ratio takes a part and a whole, like [resent, sent]")
	case n > 1 && m.takesSamples():
		return mistake("value", "a %s takes one value; write a metric for each", w.Kind)
	case n > aggregate.MaxValues:
		return mistake("value", "a sum takes at most %d values; write a second metric", aggregate.MaxValues)
	}
	for i, value := range w.Values {
		switch counts := Counts(); {
		case slices.Index(w.Values, value) < i:
			return mistake("value", "%.40q is named twice; remove one", value)
		case m.Recorded && (value == "ratio" || value == "severity"):
			return mistake("value", "%q has a meaning of its own in answers; choose another name", value)
		case m.Recorded:
			if err := checkName("value", value); err != nil {
				return err
			}
		case !isSample(value) && !slices.Contains(counts, value):
			return blame("value", unknown("value", value, append(counts, Samples()...)))
		case m.takesSamples() != isSample(value):
			return mistake("value", "a %s cannot take %s; "+
				"rtt, quic_rtt and delay go with distribution, min or max, and the rest with sum or ratio", w.Kind, value)
		}
	}
	return nil
}

const defaultDecimals, mostDecimals = 3, 9

func (m *Metric) setSamples(w *treelinev1.Spec) error {
	switch own := m.Recorded && m.takesSamples(); {
	case w.Trim != 0 && (m.Kind != aggregate.Distribution || w.Key != ""):
		return mistake("trim", "only a distribution with no key has a mean to trim; remove it")
	case w.Trim < 0 || math.IsNaN(w.Trim) || math.IsInf(w.Trim, 0):
		return mistake("trim", "give a number of standard deviations, like 2.326")
	case !own && w.Decimals != nil:
		return mistake("decimals", "only a distribution, min or max of recorded numbers or of events takes it; remove it")
	case w.GetDecimals() > mostDecimals:
		return mistake("decimals", "give from 0 to %d", mostDecimals)
	case own:
		w.Decimals = cmp.Or(w.Decimals, new(uint32(defaultDecimals)))
		m.Unit, m.PerUnit = w.Unit, math.Pow10(int(w.GetDecimals()))
	case m.takesSamples():
		m.Unit, m.PerUnit, m.FirstEdge = "ms", float64(time.Millisecond), uint64(10*time.Microsecond)
	}
	m.Trim = w.Trim
	return nil
}

// setUnits gives totals their units. Those of traffic are fixed. Where users name
// the values, a name means nothing, and only the spec's unit does.
func (m *Metric) setUnits(w *treelinev1.Spec) error {
	unit := aggregate.Unit(w.Unit)
	switch {
	case unit != "" && !m.Recorded:
		return mistake("unit", "only a metric of recorded numbers or of events takes it; remove it")
	case m.takesSamples():
	case unit == aggregate.Fraction || unit == aggregate.Severity:
		return mistake("unit", "%q has a meaning of its own in answers; choose another word", unit)
	default:
		for _, value := range w.Values {
			m.Units = append(m.Units, m.unitOfTotal(value))
		}
	}
	if unit == "" {
		return nil
	}
	return checkName("unit", w.Unit)
}

func (m *Metric) unitOfTotal(value string) aggregate.Unit {
	switch {
	case !m.Recorded && value == "bytes":
		return aggregate.Bytes
	case m.Derived && value == eventCount:
		return aggregate.Count
	}
	return cmp.Or(aggregate.Unit(m.Written.Unit), aggregate.Count)
}

// Plain returns the metrics of specs that count all traffic, as the built-in ones do.
func Plain(specs []aggregate.Spec) []*Metric {
	metrics := make([]*Metric, len(specs))
	for i, spec := range specs {
		metrics[i] = builtIn(spec)
	}
	return metrics
}

// builtIn describes a built-in metric as an operator would have written it.
func builtIn(spec aggregate.Spec) *Metric {
	w := &treelinev1.Spec{
		Name: spec.Name, Kind: kindNames[either(spec.Kind == aggregate.Keyed, aggregate.Sum, spec.Kind)], Input: fromTraffic,
		Values: spec.Values, Key: spec.KeyName(), Class: builtin.Class(spec.Name), Trim: spec.Trim,
		WindowS: uint32(spec.Window / time.Second), EveryS: uint32(spec.Every / time.Second),
		Tolerance: &treelinev1.Tolerance{
			Absolute: spec.Tolerance.Absolute, Share: spec.Tolerance.Share, Relative: spec.Tolerance.Relative,
		},
	}
	if spec.Threshold > 0 {
		w.Threshold = &spec.Threshold
	}
	m := &Metric{Spec: spec, Written: w, BuiltIn: true, keyKind: spec.Key}
	if kind, ofFlows := spec.Key.(flowkey.Kind); ofFlows {
		m.KeyOf = kind.Append
		m.key, _ = field.CompileKey([]string{string(kind)}, nil, field.Files{}) // each kind is named as a field is
	}
	return m
}
