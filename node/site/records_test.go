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

// recordBytes is a Keeper that only adds up.
type recordBytes uint64

func (b *recordBytes) Record(r *flow.Record) { *b += recordBytes(r.Up.Bytes) }
func (*recordBytes) Packets(*flow.Delta)     { panic("a record's parts are kept again") }
func (*recordBytes) Close(*Second)           {}
