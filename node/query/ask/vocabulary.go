package ask

import (
	"slices"
	"strings"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/field"
)

// Vocabulary lists the words of questions, for a client that offers them.
func Vocabulary() *treelinev1.Vocabulary {
	v := &treelinev1.Vocabulary{
		Values: slices.Concat(partial.Sums, []string{"fin_no_ack", "retransmits", "rtt", "rtt_p95", "rtt_p99"}),
	}
	for _, f := range field.Table(field.Blank) {
		v.Fields = append(v.Fields, f.Name)
		if f.Lookup != 0 {
			v.FileFields = append(v.FileFields, f.Name)
		}
	}
	return v
}

// OfMetric gives the question that counts what a metric does, or what one of its keys does.
func OfMetric(m *metric.Metric, key string) (*treelinev1.MetricQuestion, error) {
	q := &treelinev1.MetricQuestion{Values: []string{"bytes"}}
	if m.Traffic {
		w := m.Written
		q = &treelinev1.MetricQuestion{
			OfTraffic: true, Values: w.GetValues(), Where: w.GetPredicate(), KeyFile: w.GetKeyFile(),
		}
		ratio, err := partial.ParseValue(strings.Join(q.GetValues(), "/"))
		if w.GetKind() == "ratio" && err == nil { // of any other ratio, the part and the whole can be asked
			q.Values = slices.Concat([]string{ratio.Name}, q.GetValues())
		}
	}
	if key == "" {
		return q, nil
	}
	var err error
	q.Filter, err = m.Filter(key)
	return q, err
}
