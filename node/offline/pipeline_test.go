package offline

import (
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/meter"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// uneven has bursts of sessions with gaps of up to 20 minutes between them, and some frames that come seconds late.
func uneven(seed uint64) *packettest.Capture {
	var c packettest.Capture
	random := rand.New(rand.NewPCG(seed, seed))
	upTo := func(most time.Duration) time.Duration { return time.Duration(random.Int64N(int64(most))) }
	var at time.Duration
	for burst, gap := range []time.Duration{5 * time.Second, time.Minute, 3 * time.Minute, 20 * time.Minute, time.Second} {
		sessions, span := 30, 20*time.Second
		if burst == 1 { // several batches in a second
			sessions, span = 3*batchSize, time.Second
		}
		for n := range sessions {
			c.AddDownload(packettest.Download{
				Client: netip.AddrPortFrom(host(1, n, false), uint16(50000+burst)), Server: netip.AddrPortFrom(host(2, n%3, false), 443),
				At: at + upTo(span), RTT: upTo(200 * time.Millisecond), Segments: 2, Resend: n%7 == 0, Vanish: n%5 == 0,
			})
		}
		at += span + gap/2 + upTo(gap/2)
	}
	c.Sort()
	for range 50 {
		c.Frames[random.IntN(len(c.Frames))].Time -= int64(upTo(5 * time.Second))
	}
	return &c
}

// A ledger is a keeper that notes all that it is told.
type ledger []any

func (l *ledger) Packets(d *flow.Delta) { *l = append(*l, *d) }
func (l *ledger) Record(r *flow.Record) { *l = append(*l, *r) }
func (l *ledger) Close(s *site.Second)  { *l = append(*l, *s) }
func (l *ledger) keep() site.Keeper     { return l }

func TestAPipelineReportsAsAStageInStep(t *testing.T) {
	for seed, maxFlows := range []int{0, 100} {
		paths := write(t, uneven(uint64(seed)))
		var kept, wantKept ledger
		got, err := Analyze(t.Context(), paths, Options{MaxFlows: maxFlows, Keep: kept.keep})
		if err != nil {
			t.Fatal(err)
		}
		want, err := newAnalyzer(Options{MaxFlows: maxFlows, Keep: wantKept.keep})
		if err != nil {
			t.Fatal(err)
		}
		input, err := want.play(t.Context(), paths)
		if err != nil {
			t.Fatal(err)
		}
		want.finish(input)
		if got.Late == 0 || !reflect.DeepEqual(*got, want.report) {
			t.Errorf("seed %d: got %+v, want %+v", seed, *got, want.report)
		}
		if len(kept) == 0 || !reflect.DeepEqual(kept, wantKept) {
			t.Errorf("seed %d: the keeper's %d calls differ from the %d in step", seed, len(kept), len(wantKept))
		}
	}
}

func TestAPipelineListsTheSessionsOfAMeterThatSkipsNoSecond(t *testing.T) {
	for seed, maxFlows := range []int{0, 100} {
		c := uneven(uint64(seed))
		var got, want []flow.Session
		_, err := Sessions(t.Context(), write(t, c), Options{MaxFlows: maxFlows}, func(s *flow.Session) error {
			got = append(got, *s)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		m := meter.New(meter.Config{MaxFlows: maxFlows, OnSession: func(s *flow.Session) { want = append(want, *s) }})
		end := c.Frames[0].Time/second*second + second
		for i := range c.Frames {
			for ; end <= c.Frames[i].Time; end += second {
				m.Close(end)
			}
			m.Add(&c.Frames[i])
		}
		m.Stop(end)
		m.Drain()
		if len(got) < 3*batchSize || !slices.Equal(got, want) {
			t.Errorf("seed %d: the %d sessions differ from the meter's %d", seed, len(got), len(want))
		}
	}
}
