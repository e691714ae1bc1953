package history

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

// withUnits returns the rows, and completes those of history's first release from their spec: one of
// those in use, or a built-in one. They lack their units and which values are totals, and so have rates.
// With no such spec they stay plain numbers. None gets a confidence, which nothing can tell now.
func withUnits(rows []*Row, inUse []aggregate.Spec) []*Row {
	described := func(v *treelinev1.Value) bool { return v.GetUnit() != "" }
	bySpec := map[uint64]func([]*treelinev1.Value){}
	rows = slices.Clone(rows)
	for i, r := range rows {
		if slices.ContainsFunc(r.GetAnswer().GetValues(), described) {
			continue
		}
		describe, known := bySpec[specOf(r)]
		if !known {
			describe = describerOf(r.GetAnswer(), inUse)
			bySpec[specOf(r)] = describe
		}
		if describe == nil {
			continue
		}
		rows[i] = proto.CloneOf(r)
		describe(rows[i].GetAnswer().GetValues())
		for _, d := range rows[i].GetAnswer().GetDistributions() {
			describe(d.GetValues())
		}
	}
	return rows
}

// describerOf returns what completes values from an answer's spec, or nil if that is not known.
func describerOf(a *treelinev1.Answer, inUse []aggregate.Spec) func([]*treelinev1.Value) {
	specs := slices.Concat(inUse, builtin.Specs(time.Duration(a.GetWindowS())*time.Second))
	found := slices.IndexFunc(specs, func(s aggregate.Spec) bool {
		return s.Name == a.GetMetric() && s.Hash() == a.GetSpecHash()
	})
	if found < 0 {
		return nil
	}
	spec := &specs[found]
	units := spec.AnswerUnits()
	return func(values []*treelinev1.Value) {
		for _, v := range values {
			v.Unit, v.Total = string(units[v.GetName()]), spec.IsTotal(v.GetName())
		}
	}
}
