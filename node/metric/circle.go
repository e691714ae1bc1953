package metric

import (
	"slices"

	"github.com/treeline-net/treeline/node/rules/catalog"
)

// checkCircle refuses a metric of events whose rules read, by way of other files and
// metrics, the metric itself. None of them would ever have whole input.
func (m *Metric) checkCircle(others []*Metric, rules *catalog.Set) error {
	feeder := func(m *Metric) *catalog.File {
		if m.binding == nil {
			return nil
		}
		return rules.Find(m.Written.GetRules())
	}
	own := feeder(m)
	if own == nil {
		return nil
	}
	for needed, i := []*catalog.File{own}, 0; i < len(needed); i++ {
		for _, other := range others {
			file := feeder(other)
			switch {
			case file == nil || other.Name == m.Name || slices.Contains(needed, file) || !needed[i].ReadsMetric(other.Name):
			case file.ReadsMetric(m.Name):
				return mistake("event", "the rules %s read this metric, and feed %s, on which the rules %s build, "+
					"so each would wait for the other; name the metrics that each file reads",
					file.Name, other.Name, own.Name)
			default:
				needed = append(needed, file)
			}
		}
	}
	return nil
}
