package offline

import (
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/input/netflow"
	x "github.com/treeline-net/treeline/node/input/netflow/netflowtest"
	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

func TestRecordsCountInTheMinutesThatTheySpan(t *testing.T) {
	const s = time.Second
	// A record has 1,000 bytes for each of so many seconds. The epoch begins a minute.
	record := func(sent, start, end, of time.Duration) x.Export {
		at := func(id int, d time.Duration) x.Field { return x.Long(id, uint64(x.Epoch.Add(d).UnixMilli())) }
		return x.Export{At: sent, Record: x.Flow(int(of/time.Millisecond), int(of/s), at(152, start), at(153, end))}
	}
	for name, c := range map[string]struct {
		story x.Story
		first time.Duration
		want  []uint64 // in kilobytes
	}{
		"a long record":   {x.Story{record(200*s, 30*s, 190*s, 160*s)}, 0, []uint64{30, 60, 60, 10}},
		"one that waited": {x.Story{record(70*s, 55*s, 55*s, s)}, 0, []uint64{1}},
		"no times":        {x.Story{{At: 70 * s, Record: x.Flow(1000, 1)}}, 60 * s, []uint64{1}},
		"updates of an old connection": {
			x.Story{record(30*s, -time.Hour, 30*s, 60*s), record(90*s, -time.Hour, 90*s, 60*s)},
			-60 * s, []uint64{30, 60, 30},
		},
		"a wrong clock": {x.Story{record(0, -100*24*time.Hour, 0, 1440*s)}, -24 * time.Hour, slices.Repeat([]uint64{1}, 1440)},
	} {
		var capture packettest.Capture
		for _, a := range c.story.Arrivals(10, false) {
			frame := x.Frame(a.Data)
			capture.Frames = append(capture.Frames, packet.Frame{Time: a.Time.UnixNano(), Data: frame, Length: len(frame)})
		}
		r, err := Exports(t.Context(), write(t, &capture), netflow.Rates{}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		var got []uint64
		for _, m := range r.Minutes {
			got = append(got, m.Traffic.Bytes/1000)
		}
		if !slices.Equal(got, c.want) || r.Minutes[0].Start != x.Epoch.Add(c.first).UnixNano() || r.IPBytes != r.Exports.Exported.Bytes {
			t.Errorf("%s: got %v from %v, and %d bytes in all", name, got, time.Unix(0, r.Minutes[0].Start).Sub(x.Epoch), r.IPBytes)
		}
	}
}
