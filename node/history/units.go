package history

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

// WithUnits returns the records, and gives those that were stored without units the
// units of their spec: one of those in use, or a built-in one. Any other stays plain numbers.
func WithUnits(records []*Record, inUse []aggregate.Spec) []*Record {
	hasUnit := func(v *treelinev1.Value) bool { return v.GetUnit() != "" }
	bySpec := map[uint64]map[string]aggregate.Unit{}
	records = slices.Clone(records)
	for i, r := range records {
		if slices.ContainsFunc(r.GetAnswer().GetValues(), hasUnit) {
			continue
		}
		units, known := bySpec[specOf(r)]
		if !known {
			units = unitsOf(r.GetAnswer(), inUse)
			bySpec[specOf(r)] = units
		}
		records[i] = proto.CloneOf(r)
		setUnits(records[i].GetAnswer().GetValues(), units)
		for _, d := range records[i].GetAnswer().GetDistributions() {
			setUnits(d.GetValues(), units)
		}
	}
	return records
}

func unitsOf(a *treelinev1.Answer, inUse []aggregate.Spec) map[string]aggregate.Unit {
	window := time.Duration(a.GetWindowS()) * time.Second
	for _, spec := range slices.Concat(inUse, builtin.Specs(window)) {
		if spec.Name == a.GetMetric() && spec.Hash() == a.GetSpecHash() {
			return spec.AnswerUnits()
		}
	}
	return nil
}

func setUnits(values []*treelinev1.Value, units map[string]aggregate.Unit) {
	for _, v := range values {
		v.Unit = string(units[v.GetName()])
	}
}
