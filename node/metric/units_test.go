package metric_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/metric"
)

func TestUnitsComeFromTheSpecAndNeverFromAName(t *testing.T) {
	s := newShelf(t)
	for name, want := range map[string]string{
		"traffic":         "map[bytes:bytes packets:count sessions:count]",
		"top_dst":         "map[bytes:bytes]",
		"retransmits":     "map[ratio:ratio resent:count sent:count]",
		"congested_sites": "map[severity:severity]",
		"rtt":             "map[mean_ms:ms p50_ms:ms p95_ms:ms p99_ms:ms samples:count]",
	} {
		if got := fmt.Sprint(s.Current().Find(name).AnswerUnits()); got != want {
			t.Errorf("%s has %s, want %s", name, got, want)
		}
	}
	for spec, want := range map[string]string{
		"value: [packets, bytes]":                            "map[bytes:bytes packets:count]",
		"value: rtt, key: dst":                               "map[p50_ms:ms p95_ms:ms p99_ms:ms samples:count]",
		"input: record, value: [retransmits, bytes, a_ms]":   "map[a_ms:count bytes:count retransmits:count]",
		"input: record, value: size, key: page, unit: Bytes": "map[size:bytes]",
		"input: record, value: [a, b], kind: ratio, unit: s": "map[a:s b:s ratio:ratio]",
		"input: record, value: rtt, kind: max":               "map[max: samples:count]",
		"input: record, value: wait, kind: min, unit: s":     "map[min_s:s samples:count]",
		"event: Flood, unit: bytes":                          "map[events:count]",
	} {
		outcome := s.apply("{name: own, " + spec + "}")
		if got := fmt.Sprint(s.Current().Find("own").AnswerUnits()); got != want {
			t.Errorf("%s (%s) has %s, want %s", spec, outcome, got, want)
		}
	}
	for want, spec := range map[string]*treelinev1.Spec{
		"only a metric of recorded numbers": {Name: "bad", Values: []string{"packets"}, Unit: "bytes"},
		"has a meaning of its own":          {Name: "bad", Input: "record", Values: []string{"a"}, Key: "page", Unit: "severity"},
	} {
		if _, err := metric.Compile(spec); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v gives %v, want %q", spec, err, want)
		}
	}
}
