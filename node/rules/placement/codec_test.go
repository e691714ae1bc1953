package placement

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/rulestest"
)

const someTick aggregate.Tick = 1_000_000_000

func everyKind(t testing.TB) *Deployment {
	d, err := Deploy("test", `EVENT A(n int, x float, s text, b bool); PARTITION BY s;
		DERIVE Own(a.n, a.x, a.b) PATTERN A a;
		DERIVE Low(a.n, a.x, a.b) PATTERN A a WHERE a.site IN "jp" ACROSS ZONE "/";
		DERIVE Top(l.n) PATTERN SEQ(Low l, NOT Own o) WITHIN 1ms ACROSS ZONE "/";
		DERIVE Every(count(o) AS n) PATTERN Own o WITHIN 1s ACROSS ZONE;`, Distributed{}, rules.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func eventsOf(b batch) (events []event.Event) {
	for _, it := range b.events {
		events = append(events, it.Event)
	}
	return events
}

// roundTrip returns the bytes of a batch, having checked that they read as it.
func roundTrip(t testing.TB, c *codec, sent batch) []byte {
	t.Helper()
	w := c.writer(someTick)
	for _, it := range sent.events {
		if !w.write(&it.Event, it.shown) {
			t.Skip("it is too long to send on")
		}
	}
	var got batch
	bytes := w.finish(sent.missed, sent.leftOut)
	err := c.read(&got, someTick, bytes)
	have, want := rulestest.Lines(eventsOf(got)), rulestest.Lines(eventsOf(sent))
	if err != nil || !slices.Equal(have, want) || got.missed != sent.missed || got.leftOut != sent.leftOut || Count(bytes) != len(want) {
		t.Fatalf("%v: %q, missed %d and %d left out read as %q, %d and %d", err, want, sent.missed, sent.leftOut, have, got.missed, got.leftOut)
	}
	return bytes
}

func sample(d *Deployment, n int64, x float64, s string, before uint32) batch {
	t, at := d.Program.Type("A"), end(someTick)-event.Time(before)%event.Second
	fields := []event.Value{event.IntOf(n), event.FloatOf(x), event.TextOf(s), event.BoolOf(n > 0), event.TextOf("jp/a")}
	own := event.Event{Type: d.Program.Type("Own"), Time: at, Partition: fields[2], Fields: slices.Delete(slices.Clone(fields), 2, 3)}
	return batch{missed: someTick - aggregate.Tick(before%100), leftOut: uint64(before), events: []item{
		{Event: t.New(at, fields)}, {Event: t.New(end(someTick), []event.Value{4: event.TextOf("us/b")})}, {own, true},
	}}
}

func FuzzValuesSurvive(f *testing.F) {
	texts := []string{"", "jp/a", "10.0.0.1", "010.0.0.1", "::1", "0::1", "2001:DB8::", "::ffff:1.2.3.4", "fe80::1%eth0", "日本", strings.Repeat("x", event.MaxText)}
	floats := []float64{0, -1, 0.1, 12.345, 1e-6, 1e-7, math.Pi, 1<<52 - 1, -(1 << 52), math.MaxFloat64, math.SmallestNonzeroFloat64}
	ints := []int64{0, -1, math.MaxInt64, math.MinInt64}
	for i, s := range texts {
		f.Add(ints[i%len(ints)], floats[i], s, []uint32{0, 1, 999_999}[i%3])
	}
	d := everyKind(f)
	f.Fuzz(func(t *testing.T, n int64, x float64, s string, before uint32) {
		roundTrip(t, &d.codec, sample(d, n, x, strings.ToValidUTF8(s[:min(len(s), event.MaxText)], ""), before))
	})
}

// Whatever a peer sends, what is read of it can be sent on, and what a processor makes of it can be read.
func FuzzRead(f *testing.F) {
	d := everyKind(f)
	for _, s := range []string{"red", "10.0.0.1", "::1"} {
		f.Add(roundTrip(f, &d.codec, sample(d, 7, 1.0/float64(len(s)), s, 5000)))
	}
	f.Fuzz(func(t *testing.T, bytes []byte) {
		var b batch
		malformed := d.codec.read(&b, someTick, bytes) != nil
		if slices.ContainsFunc(b.events, func(it item) bool { return it.Time > end(someTick) || it.Time <= end(someTick-1) }) {
			t.Fatalf("an event lies outside its tick: %v", b.events)
		}
		roundTrip(t, &d.codec, b)
		for _, v := range []dht.Vertex{"jp", dht.Root} {
			processor := d.newProcessor(v, true)
			processor.tick = someTick - 1
			out := processor.Settle(someTick, nil, [][]byte{bytes, bytes})
			if malformed && !out.Unsure {
				t.Errorf("%s is sure of a malformed batch", v)
			}
			for _, made := range [][]byte{out.Up, out.Shown} {
				if err := d.codec.read(&batch{}, someTick, made); err != nil {
					t.Errorf("%s makes %q: %v", v, made, err)
				}
			}
		}
	})
}

func TestARefusedEventLeavesNoTextBehind(t *testing.T) {
	d := everyKind(t)
	ev := sample(d, 1, 1, strings.Repeat("x", 100), 0).events[0].Event
	w := d.codec.writer(someTick)
	if w.bytes = make([]byte, room-50); w.write(&ev, false) {
		t.Fatal("it fits")
	}
	w.bytes = nil
	w.write(&ev, false)
	if err := d.codec.read(&batch{}, someTick, w.finish(0, 0)); err != nil {
		t.Error(err)
	}
}

func TestSizesOfValues(t *testing.T) {
	w := everyKind(t).codec.writer(someTick)
	for _, test := range []struct {
		value event.Value
		size  int
	}{
		{event.TextOf("198.51.100.200"), 5}, {event.TextOf("198.51.100.200"), 1}, {event.TextOf("2001:db8:1:2:3:4:5:6"), 17},
		{event.TextOf("reset"), 6}, {event.TextOf("reset"), 1},
		{event.FloatOf(3), 1}, {event.FloatOf(23.456), 3}, {event.FloatOf(math.Pi), 9}, {event.Value{}, 1},
	} {
		if got := w.appendValue(nil, test.value); len(got) != test.size {
			t.Errorf("%v takes %d bytes, want %d", test.value, len(got), test.size)
		}
	}
}
