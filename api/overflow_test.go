package api_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/precision"
)

func TestATotalPast64BitsHasNoRangeAndNoFloor(t *testing.T) {
	w := aggregate.NewWindow(aggregate.Spec{
		Name: "m", Kind: aggregate.Keyed, Key: aggregate.BySite, Values: []string{"n"}, Window: time.Second, Every: time.Second,
	}, 0)
	w.AddKey([]byte("a"), 1<<63)
	w.AddKey([]byte("a"), 1<<63)
	w.Close(10)
	answer := api.EncodeAnswer(w.Answer("a"), 0)
	text, err := json.Marshal(api.JSON(answer))
	for _, want := range []string{`"n":null`, `"top":[]`, `"floor":null`, `"within_tolerance":false`} {
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %s: %v", text, want, err)
		}
	}
	if floor := api.DecodeAnswer(answer).Floor; floor != precision.Unbounded {
		t.Errorf("the floor comes back as %d", floor)
	}
}
