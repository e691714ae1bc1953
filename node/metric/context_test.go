package metric_test

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/node/metric"
)

func TestContextsInFiles(t *testing.T) {
	const start = "name: a\nvalue: bytes\nkey: dst\n"
	const contexts = start + "only_in: [flooded, congested]\nin_context:\n  congested: {tolerance: {relative: 1%}}\n  flooded: {threshold: 0.05%}\n"
	want := read(t, contexts)[0]
	for _, text := range []string{metric.Text(want), strings.ToUpper(contexts), strings.Replace(contexts, "[flooded, congested]", "congested, flooded", 1)} {
		if got := read(t, text)[0]; !proto.Equal(got, want) {
			t.Errorf("%q gave %v", text, got)
		}
	}
	if got := fmt.Sprint(compile(t, contexts).Contexts); got != "[{congested {0 0 0.01} 0.001} {flooded {0 0.0001 0.02} 0.0005}]" {
		t.Errorf("got %s", got)
	}
	for rest, want := range map[string]string{
		"in_context: congested":                              "m.yaml:4: in_context: write it like",
		"in_context: [{congested: {tolerance: 1%}}]":         "m.yaml:4: in_context: write it like",
		"in_context:\n  congested: 1%":                       "m.yaml:5: in_context: write it like",
		"in_context:\n  congested: {}":                       "m.yaml:5: in_context.congested: it asks for nothing",
		"in_context:\n  congested:\n    every: 1s":           `m.yaml:6: unknown field of a context "every"`,
		"in_context:\n  congested:\n    tolerance: 1":        "m.yaml:6: tolerance: give a percentage",
		"in_context:\n  calm: {tolerance: 5%}":               "m.yaml:5: in_context.calm: a part of its tolerance is wider",
		"in_context:\n  calm: {threshold: 5%}":               "m.yaml:5: in_context.calm: its threshold is over",
		"in_context:\n  a: {threshold: 0%}":                  "m.yaml:5: in_context.a: threshold: give from 0.05%",
		"in_context: {a: {tolerance: 0}, A: {tolerance: 0}}": "m.yaml:4: in_context.a: it is named twice",
		"only_in: not calm":                                  `m.yaml:4: only_in: "not calm" will not do`,
		"only_in: [a, b, c, d, e, f, g, h, i]":               "m.yaml:4: only_in: name at most 8",
	} {
		if _, err := metric.Read("m.yaml", strings.NewReader(start+rest)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", rest, err, want)
		}
	}
}

func TestAContextsToleranceTunesAndOnlyInChanges(t *testing.T) {
	s := newShelf(t)
	s.want("{name: a, value: bytes}", "created")
	s.want("{name: a, value: bytes, in_context: {congested: {tolerance: 1%}}}", "tuned")
	s.want("{name: a, value: bytes, only_in: congested}", "changed")
}
