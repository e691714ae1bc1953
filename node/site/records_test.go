package site

import (
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site/flow"
)

func TestARecordThatFindsNoRoomLeavesTheSiteOut(t *testing.T) {
	const first, span, window, margin = 1000, 10, 2, 3
	var counted uint64
	var whole recordBytes
	spec := aggregate.Spec{Name: "m", Values: []string{"bytes"}, Window: window * time.Second, Every: time.Second}
	s, err := New(Config{
		Name: "a", Metrics: metric.Plain([]aggregate.Spec{spec}),
		Keeper:  &whole,
		OnDelta: func(d *flow.Delta) { counted += d.Up.Bytes },
	})
	if err != nil {
		t.Fatal(err)
	}
	s.records.Limit = 1
	for origin := range uint64(2) {
		traffic := flow.Delta{Up: flow.Counts{Bytes: 1000, Packets: 10}}
		s.AddRecord(&flow.Record{Delta: traffic, Origin: origin, Arrived: first * int64(time.Second), Duration: span * time.Second})
	}
	for tick := aggregate.Tick(first + 1); tick < first+2*span; tick++ {
		covered := s.Tick(tick).Windows[0].Answer("a").Sites == 1
		if covered != (tick >= first+margin+span+window) {
			t.Errorf("at tick %d, covered is %v", tick, covered)
		}
	}
	if whole != 2000 || counted != 2000 {
		t.Errorf("records had %d bytes, and deltas %d", whole, counted)
	}
}

// Its span may be true, or its exporter's clock may have jumped.
func TestARecordOfDaysRunsFromItsPaceToAllOfItWithinTheLag(t *testing.T) {
	const first, days, window = 1_000_000, 3 * 86400, 10
	spec := aggregate.Spec{Name: "m", Values: []string{"bytes", "packets"}, Window: window * time.Second, Every: time.Second}
	s, err := New(Config{Name: "a", Metrics: metric.Plain([]aggregate.Spec{spec})})
	if err != nil {
		t.Fatal(err)
	}
	traffic := flow.Delta{Up: flow.Counts{Bytes: 13_000 * days, Packets: 13 * days}}
	s.AddRecord(&flow.Record{Delta: traffic, Arrived: first * int64(time.Second), Duration: days * time.Second})
	var a *aggregate.Answer
	for tick := aggregate.Tick(first + 1); tick < first+2*window; tick++ {
		a = s.Tick(tick).Windows[0].Answer("a")
	}
	for i, pace := range []float64{13_000, 13} {
		v, most := a.Values[i], window*pace*days/flow.LongestTimeout.Seconds()
		if v.Lo != window*pace || v.Hi < most || v.Hi > 1.001*most || a.Causes[0] != aggregate.ByLoss {
			t.Errorf("got %+v by %v, want %v to %v", v, a.Causes, window*pace, most)
		}
	}
}

// recordBytes is a Keeper that only adds up.
type recordBytes uint64

func (b *recordBytes) Record(r *flow.Record) { *b += recordBytes(r.Up.Bytes) }
func (*recordBytes) Packets(*flow.Delta)     { panic("a record's parts are kept again") }
func (*recordBytes) Close(*Second)           {}
