package event_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules/event"
)

var (
	sample = &event.Type{Name: "Sample", Origin: event.Declared, Place: 4, Partition: 0, Fields: []event.Field{
		{Name: "n", Kind: event.Int}, {Name: "x", Kind: event.Float}, {Name: "s", Kind: event.Text},
		{Name: "b", Kind: event.Bool}, {Name: "site", Kind: event.Text},
	}}
	types = []*event.Type{sample, {Name: "Alarm", Origin: event.Derived}}
)

func withFields(fields string) string { return `{"type": "Sample", "time": 1, ` + fields + "}" }

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		`{"TYPE": "sAMPLE", "Time": 1, "N": 2, "site": "/JP/a/"}`:   `"time":1,"n":2,"x":null,"s":null,"b":null,"site":"jp/a"}`,
		withFields(`"x": 2, "s": "", "b": false, "site": null`):     `"n":null,"x":2,"s":"","b":false}`,
		withFields(`"n": 9007199254740993`):                         `"n":9007199254740993,`,
		withFields(`"n": 9007199254740993.0`):                       `"n":9007199254740993,`,
		withFields(`"n": -9223372036854775808`):                     `"n":-9223372036854775808,`,
		withFields(`"n": 3e2`):                                      `"n":300,`,
		withFields(`"s": "` + strings.Repeat("é", 512) + `"`):       `éé"`,
		`{"type": "Sample", "time": 253402300798.999999}`:           `"time":253402300798.999999,`,
		`{"type": "Sample", "time": 0.7999999999999999}`:            `"time":0.8,`,
		`{"type": "Sample", "time": 12.000340}`:                     `"time":12.00034,`,
		`{"type": "Sample", "time": 0}`:                             `"time":0,`,
		`{"type": "Sample", "time": 1e2}`:                           `"time":100,`,
		`{"type": "Sample", "time": "1970-01-01T09:01:00.5+09:00"}`: `"time":60.5,`,
		`{"type": "Sample", "time": "1970-01-01 00:01:00+00:00"}`:   `"time":60,`,
	} {
		ev, err := event.Parse(types, []byte(line))
		if err != nil {
			t.Errorf("%s: %v", line, err)
		} else if got, _ := json.Marshal(&ev); !strings.Contains(string(got), want) || ev.Partition != ev.Fields[0] {
			t.Errorf("%s gives %s in partition %v, want %s", line, got, ev.Partition, want)
		}
	}
	if ev, err := event.Parse(types, []byte(`{"time": 2}`)); err != nil || ev.Type != nil || ev.Time != 2*event.Second {
		t.Errorf("a time alone gives %v at %d, and %v", ev.Type, ev.Time, err)
	}
}

func TestParseRefuses(t *testing.T) {
	for line, want := range map[string]string{
		`[{"time": 1}]`:                        "not a JSON object",
		`{`:                                    "does not end",
		`{"time": 1},`:                         "something follows",
		`{'time': 1}`:                          "not valid JSON",
		`{"time": 1,}`:                         "not valid JSON: invalid character",
		`{"type": "Sample"}`:                   `"time" is missing`,
		`{"time": 1, "n": 1}`:                  `"type" must name`,
		`{"time": -1}`:                         "outside the years",
		`{"time": 253402300799.000001}`:        "outside the years",
		`{"time": 1e999999999}`:                "outside the years",
		`{"time": 9223372036854.775807}`:       "outside the years",
		`{"time": "1.-5"}`:                     "is not a time",
		`{"time": "NaN"}`:                      "is not a time",
		`{"time": "2026-05-01T09:00:00"}`:      "is not a time",
		`{"type": "sampel", "time": 1}`:        `did you mean "Sample"?`,
		`{"type": "Alarm", "time": 1}`:         "Alarm is derived",
		withFields(`"sites": "a"`):             `no field "sites"; did you mean "site"?`,
		withFields(`"n": 1, "N": 2`):           `"n" is given twice`,
		withFields(`"n": 1, "n": 2`):           `"n" is given twice`,
		withFields(`"n": [1]`):                 `"n" is a list`,
		withFields(`"n": 1.5`):                 `field "n" of Sample: 1.5 is not a whole number`,
		withFields(`"n": 9223372036854775808`): "does not fit an int",
		withFields(`"n": "1"`):                 `cannot be "1"; give a whole number`,
		withFields(`"x": 1e999`):               "does not fit a float",
		withFields(`"s": 1`):                   "give a text",
		withFields(`"b": 1`):                   "give true or false",
		withFields(`"site": "a b"`):            "bad site name",
		withFields("\"s\": \"\xe9\""):          "not UTF-8",
		withFields(`"s": "` + strings.Repeat("a", 1025) + `"`): "1025 bytes",
	} {
		if _, err := event.Parse(types, []byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %s", line, err, want)
		}
	}
}

func TestFromMapTakesGoValues(t *testing.T) {
	ev, err := sample.FromMap(0, map[string]any{"n": float64(1 << 62), "X": int64(2), "s": nil})
	if want := []event.Value{event.IntOf(1 << 62), event.FloatOf(2), {}, {}, {}}; err != nil || !slices.Equal(ev.Fields, want) {
		t.Errorf("got %v and %v, want %v", ev.Fields, err, want)
	}
	for _, fields := range []map[string]any{
		{"n": 0.5}, {"n": math.NaN()}, {"n": float64(1 << 63)}, {"x": math.Inf(1)}, {"s": "\xff"}, {"s": []any{}}, {"b": true, "B": true},
	} {
		if _, err := sample.FromMap(0, fields); err == nil {
			t.Errorf("took %v", fields)
		}
	}
	if _, err := sample.FromMap(event.MaxTime+1, nil); err == nil {
		t.Error("took a time past the last")
	}
}

// FuzzBothFormsReadBack also shows that no line makes Parse panic.
func FuzzBothFormsReadBack(f *testing.F) {
	f.Add(withFields(`"n": -5, "x": 0.1, "s": "a \"b\" -- c=\\\n\u001b", "b": true, "site": "jp/a"`))
	f.Add(`{"type": "Sample", "time": 1798711200.000001, "x": 1e300, "s": "null"}`)
	f.Fuzz(func(t *testing.T, line string) {
		ev, err := event.Parse(types, []byte(line))
		if err != nil || ev.Type == nil {
			return
		}
		text, _ := json.Marshal(&ev)
		if again, err := event.Parse(types, text); err != nil || again.Time != ev.Time || !slices.Equal(again.Fields, ev.Fields) {
			t.Errorf("%s reads back as %v: %v", text, again.Fields, err)
		}
		_, at, fields, err := event.ParseText(types, ev.String())
		if values, _ := sample.Values(fields); err != nil || at != ev.Time || !slices.Equal(values, ev.Fields) {
			t.Errorf("%s reads back as %v: %v", &ev, values, err)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	line := []byte(`{"type": "Sample", "time": 1234.56, "site": "jp/a", "s": "10.0.0.7", "x": 250}`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := event.Parse(types, line); err != nil {
			b.Fatal(err)
		}
	}
}
