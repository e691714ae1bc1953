package api

import (
	"math"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// An answer's JSON is made of structs, because encoding/json scans again all that
// a MarshalJSON gives it, and the top keys are most of what a replay prints.
type (
	plainAnswer struct {
		Metric      string   `json:"metric"`
		Zone        string   `json:"zone"`
		Time        any      `json:"time"`
		Window      any      `json:"window_s"`
		Host        *string  `json:"host"`
		Coverage    any      `json:"coverage"`
		Certain     *bool    `json:"certain"`
		Confidence  *float64 `json:"confidence"`
		WideBy      []string `json:"wide_by"`
		Overlapping []string `json:"overlapping"`
		Within      bool     `json:"within_tolerance"`
		Spec        any      `json:"spec_hash"`
		Units       units    `json:"units"`
		Rates       object   `json:"rates"`
		Values      object   `json:"values"`
		Parts       []any    `json:"parts,omitempty"`
		ByKey       []object `json:"distributions,omitempty"`
	}
	keyedAnswer struct {
		plainAnswer
		Top       []topKey `json:"top"`
		Floor     *uint64  `json:"floor"`
		FloorRate *float64 `json:"floor_rate"`
	}
	topKey struct {
		Key  string `json:"key"`
		Lo   uint64 `json:"lo"`
		Hi   uint64 `json:"hi"`
		Rate *rate  `json:"rate,omitempty"`
	}
	rate struct {
		Lo   float64        `json:"lo"`
		Hi   *float64       `json:"hi"`
		Unit aggregate.Unit `json:"unit,omitempty"`
	}
)

// answerJSON puts the values under their names, and gives only keyed metrics a top and a floor.
func answerJSON(a *treelinev1.Answer) any {
	fields := plainAnswer{
		Metric: a.GetMetric(), Zone: a.GetZone(), Time: JSON(a.GetTime()), Window: a.GetWindowS(), Host: a.Host,
		Coverage: coverageJSON(a), Within: a.GetWithinTolerance(), Spec: hashJSON(a.GetSpecHash()),
		Units: unitsJSON(a), Rates: ratesJSON(a), Values: valuesJSON(a.GetValues()),
	}
	if a.Confidence != nil {
		fields.Certain, fields.Confidence = new(Certain(a)), a.Confidence
		fields.WideBy = append([]string{}, a.GetWideBy()...)
		fields.Overlapping = append([]string{}, a.GetOverlapping()...)
	}
	for _, d := range a.GetDistributions() {
		fields.ByKey = append(fields.ByKey, object{{"key", d.GetKey()}, {"values", valuesJSON(d.GetValues())}})
	}
	for _, part := range a.GetParts() {
		fields.Parts = append(fields.Parts, answerJSON(part))
	}
	if !a.GetKeyed() {
		return fields
	}

	keyed, pace := keyedAnswer{plainAnswer: fields, Top: make([]topKey, len(a.GetTop())), Floor: a.Floor}, KeyPace(a)
	for i, k := range a.GetTop() {
		keyed.Top[i] = topKey{k.GetKey(), k.GetLo(), k.GetHi(), rateOf(pace, float64(k.GetLo()), float64(k.GetHi()))}
	}
	if a.Floor != nil && pace.HasRate() {
		keyed.FloorRate = rateOf(pace, 0, float64(a.GetFloor())).Hi
	}
	return keyed
}

// coverageJSON has no lag where the answer has no confidence, since nothing then vouches for its 0.
// Only an answer that lists states has unjudged sites.
func coverageJSON(a *treelinev1.Answer) object {
	coverage := messageJSON(a.GetCoverage())
	for i, m := range coverage {
		if m.name == "lag_s" && a.Confidence == nil {
			coverage[i].value = nil
		}
	}
	if Unit(a, "severity") == aggregate.Severity {
		return coverage
	}
	return slices.DeleteFunc(coverage, func(m member) bool { return m.name == "unjudged" || m.name == "unjudged_sites" })
}

// rateOf gives nil for a value that has no rate.
func rateOf(pace aggregate.Pace, totalLo, totalHi float64) *rate {
	if !pace.HasRate() {
		return nil
	}
	lo, hi := pace.Rate(totalLo, totalHi)
	if math.IsInf(hi, 1) {
		return &rate{Lo: lo}
	}
	return &rate{Lo: lo, Hi: new(hi)}
}

// ratesJSON names only the values that can have a rate.
func ratesJSON(a *treelinev1.Answer) (named object) {
	for _, v := range a.GetValues() {
		pace, total := Pace(a, v), v.GetRange()
		switch {
		case !pace.HasRate():
		case total == nil:
			named = append(named, member{v.GetName(), nil})
		default:
			r := rateOf(pace, total.GetLo(), total.GetHi())
			r.Unit = pace.Unit
			named = append(named, member{v.GetName(), r})
		}
	}
	return named
}

func valuesJSON(values []*treelinev1.Value) (named object) {
	for _, v := range values {
		var bounds any
		if v.GetRange() != nil {
			bounds = JSON(v.GetRange())
		}
		named = append(named, member{v.GetName(), bounds})
	}
	return named
}

// units has the unit of each value, by its name.
type units map[string]*string

func unitsJSON(a *treelinev1.Answer) units {
	named := units{}
	for _, v := range Columns(a) {
		named[v.GetName()] = nil
		if v.GetUnit() != "" {
			named[v.GetName()] = &v.Unit
		}
	}
	return named
}
