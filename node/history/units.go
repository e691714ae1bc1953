package history

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// WithUnits returns the records, and gives those that were stored without units
// the units of their spec. Where that is gone they stay plain numbers.
func WithUnits(records []*Record, unitsOf func(spec uint64) map[string]aggregate.Unit) []*Record {
	hasUnit := func(v *treelinev1.Value) bool { return v.GetUnit() != "" }
	records = slices.Clone(records)
	for i, r := range records {
		if slices.ContainsFunc(r.GetAnswer().GetValues(), hasUnit) {
			continue
		}
		records[i] = proto.CloneOf(r)
		answer, units := records[i].GetAnswer(), unitsOf(specOf(r))
		values := slices.Clone(answer.GetValues())
		for _, d := range answer.GetDistributions() {
			values = append(values, d.GetValues()...)
		}
		for _, v := range values {
			v.Unit = string(units[v.GetName()])
		}
	}
	return records
}
