package history

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

// WithUnits returns the rows, and gives those that were stored without units the
// units of their spec: one of those in use, or a built-in one. Any other stays plain numbers.
func WithUnits(rows []*Row, inUse []aggregate.Spec) []*Row {
	hasUnit := func(v *treelinev1.Value) bool { return v.GetUnit() != "" }
	bySpec := map[uint64]map[string]aggregate.Unit{}
	rows = slices.Clone(rows)
	for i, r := range rows {
		if slices.ContainsFunc(r.GetAnswer().GetValues(), hasUnit) {
			continue
		}
		units, known := bySpec[specOf(r)]
		if !known {
			units = unitsOf(r.GetAnswer(), inUse)
			bySpec[specOf(r)] = units
		}
		rows[i] = proto.CloneOf(r)
		setUnits(rows[i].GetAnswer().GetValues(), units)
		for _, d := range rows[i].GetAnswer().GetDistributions() {
			setUnits(d.GetValues(), units)
		}
	}
	return rows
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
