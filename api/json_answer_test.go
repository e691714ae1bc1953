package api_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

func TestRatesAndConfidenceInJSON(t *testing.T) {
	for want, change := range map[string]func(*aggregate.Answer){
		`"lag_s":0},"certain":true,"confidence":1,"wide_by":[],"overlapping":[]`: func(*aggregate.Answer) {},
		`"rates":{"bytes":{"lo":800,"hi":814,"unit":"bit/s"}}`:                   func(*aggregate.Answer) {},
		`"hi":601,"rate":{"lo":80,"hi":81}}],"floor":300,"floor_rate":40}`:       func(*aggregate.Answer) {},
		`"rate":{"lo":80,"hi":null}}],"floor":300,"floor_rate":null}`:            func(a *aggregate.Answer) { a.Warming = 1 },
		`"rates":{"bytes":null}`: func(a *aggregate.Answer) { a.Values[0].Known = false },
		`"rates":{},`:            func(a *aggregate.Answer) { a.Values[0].Total = false },
		`"lag_s":30},"certain":false,"confidence":1,`:                                      func(a *aggregate.Answer) { a.Lag = 30 },
		`"lag_s":null},"certain":null,"confidence":null,"wide_by":null,"overlapping":null`: func(a *aggregate.Answer) { a.Confidence = 0 },
		`"certain":false,"confidence":0.999,"wide_by":["overlap"],"overlapping":["a","b"]`: func(a *aggregate.Answer) {
			a.Confidence, a.Causes, a.Overlapping = 0.999, []aggregate.Cause{aggregate.ByOverlap}, dht.Set{"a", "b"}
		},
	} {
		a := &aggregate.Answer{
			Window: time.Minute, Sites: 2, Expected: 2, Confidence: 1, Keyed: true, Floor: 5,
			Values: []aggregate.Value{{Name: "bytes", Unit: aggregate.Bytes, Total: true, Known: true, Lo: 6000, Hi: 6100}},
			Top:    []aggregate.KeyRange{{Key: "a", Range: precision.Range{Lo: 601, Hi: 601}}, {Key: "b", Range: precision.Range{Hi: 300}}},
		}
		change(a)
		if got, err := json.Marshal(api.JSON(api.EncodeAnswer(a, 1))); !strings.Contains(string(got), want) {
			t.Errorf("got %s, %v; want it to hold %s", got, err, want)
		}
	}
}
