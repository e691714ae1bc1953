package playback

import (
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

const epoch = 1_800_000_000 * second

func record(port uint16, arrived int64, span time.Duration, up flow.Counts) *flow.Record {
	client := netip.AddrPortFrom(netip.MustParseAddr("192.0.2.7"), port)
	return &flow.Record{
		Delta:   flow.Delta{Client: client, Server: netip.MustParseAddrPort("198.51.100.1:443"), Up: up},
		Arrived: arrived, Duration: span,
	}
}

type sums struct {
	counts    [4]uint64
	variances float64
}

func (s *sums) add(d *flow.Delta) {
	for i, n := range [...]uint64{d.Up.Bytes, d.Up.Packets, d.Down.Bytes, d.Down.Packets} {
		s.counts[i] += n
	}
	s.variances += d.UpVariance.Bytes + d.DownVariance.Packets
}

// Whatever the records' times and stamps say, and whichever seconds are skipped.
func TestEveryPacketCountsOnce(t *testing.T) {
	for seed := range uint64(50) {
		random, p := rand.New(rand.NewPCG(seed, 0)), Player{Limit: 60, Turns: 1 + int(seed)%8}
		counts := func() flow.Counts {
			return flow.Counts{Bytes: random.Uint64N(1 << random.IntN(51)), Packets: random.Uint64N(1 << random.IntN(20))}
		}
		var told, counted sums
		for now := epoch; now < epoch+300*second; {
			for range random.IntN(5) {
				span := time.Duration(random.Int64N(1 << random.IntN(36)))
				r := record(uint16(random.IntN(6)), now+random.Int64N(2*second)-second, span, counts())
				r.Down, r.Stamp, r.Continues = counts(), random.Uint32N(1<<random.IntN(32)), random.IntN(2) == 0
				r.UpVariance.Bytes, r.DownVariance.Packets = 3*float64(r.Up.Bytes), 9*float64(r.Down.Packets)
				if now > epoch+200*second {
					break
				}
				told.add(&r.Delta)
				if p.Add(r) != Playing {
					counted.add(&r.Delta)
				}
			}
			now += second * int64(1+random.IntN(20)/18)
			p.Play(now, counted.add)
			if p.Len() > p.Limit || len(p.chains) > p.Len() {
				t.Fatalf("seed %d: %d records and %d flows", seed, p.Len(), len(p.chains))
			}
		}
		if told.counts != counted.counts || math.Abs(told.variances-counted.variances) > 1e-9*told.variances || p.Len() > 0 {
			t.Errorf("seed %d: told of %v, counted %v, with %d records left", seed, told, counted, p.Len())
		}
	}
}

// A record runs from its first packet to its last, so the time between two records is in neither.
func TestFlowsOfSinglePacketsReadSteady(t *testing.T) {
	const interval, perRecord, flows = 250 * time.Millisecond, 4, 2 // side by side, with the same ends
	var p Player
	for n := range int64(200) {
		for range flows {
			r := record(1, epoch+n*second+second/2, (perRecord-1)*interval, flow.Counts{Bytes: 100 * perRecord, Packets: perRecord})
			r.Stamp = uint32(1 + 1000*n)
			p.Add(r)
		}
		var got sums
		closed := p.Play(epoch+(n+1)*second, got.add)
		if n > 4 && (got.counts[1] != flows*perRecord || closed.Lag > 5) {
			t.Fatalf("second %d: %v packets, and %+v", n, got.counts[1], closed)
		}
	}
}

func TestLightFlowsTakeTurnsAndStaySteady(t *testing.T) {
	const flows, turns, timeout, heavy = 5 * heavyShare, 2 * heavyShare, 6, 1000
	p := Player{Turns: turns}
	for n := range int64(3 * timeout) {
		for port := 0; port < flows && n%timeout == 0; port++ { // all are cut at once
			up := flow.Counts{Bytes: timeout, Packets: timeout}
			if port == 0 {
				up.Bytes *= heavy
			}
			p.Add(record(uint16(port), epoch+n*second, timeout*time.Second, up))
		}
		var all, first sums
		parts := 0
		closed := p.Play(epoch+(n+1)*second, func(d *flow.Delta) {
			parts++
			all.add(d)
			if d.Client.Port() == 0 {
				first.add(d)
			}
		})
		if n < timeout+2 {
			continue
		}
		// A flow has two parts in the turn in which one record ends and the next begins.
		if math.Abs(float64(all.counts[1])/flows-1) > 0.05 || first.counts[0] != heavy || parts > 21*turns/10 || closed.Lag != timeout+3+2 {
			t.Errorf("second %d: %d packets in %d parts, %d bytes of the heavy flow, and %+v", n, all.counts[1], parts, first.counts[0], closed)
		}
	}
}

func TestARecordOfDaysKeepsItsPace(t *testing.T) {
	const span, rate = 72 * time.Hour, 10
	var p Player
	packets := uint64(rate * span.Seconds())
	p.Add(record(1, epoch, span, flow.Counts{Bytes: 100 * packets, Packets: packets}))
	var played, dropped uint64
	for now := epoch + 10*second; p.Len() > 0; now += 10 * second {
		var got sums
		closed := p.Play(now, got.add)
		played, dropped = played+got.counts[1], dropped+closed.Dropped
		if got.counts[1] > 10*rate || closed.Lag != uint64((flow.LongestTimeout+Margin).Seconds()) {
			t.Fatalf("%d packets in 10 s, and %+v", got.counts[1], closed)
		}
	}
	if played != uint64(rate*flow.LongestTimeout.Seconds()) || played+dropped != packets {
		t.Errorf("played %d and dropped %d of %d", played, dropped, packets)
	}
}

func TestOneLongRecordIsForgotten(t *testing.T) {
	var p Player
	p.Add(record(1, epoch, time.Hour, flow.Counts{Bytes: 1000, Packets: 10}))
	for minute := int64(1); minute <= 135; minute++ {
		now := epoch + minute*60*second
		p.Add(record(2, now-second, time.Minute, flow.Counts{Bytes: 1000, Packets: 10}))
		p.Play(now, func(*flow.Delta) {})
		if minute <= 61 && p.Held() < time.Hour {
			t.Fatalf("after %d minutes, a record is held for only %v", minute, p.Held())
		}
	}
	if p.Held() != time.Minute+2*Margin {
		t.Errorf("a lost record still spoils %v", p.Held())
	}
}

// fill sets every number in v.
func fill(v reflect.Value) {
	switch value := v.Addr().Interface().(type) {
	case *netip.AddrPort:
		*value = netip.MustParseAddrPort("[::ffff:192.0.2.1]:7")
	case *netip.Addr:
		*value = netip.MustParseAddr("192.0.2.1")
	case **flowkey.Route:
		*value = &flowkey.Route{In: 1}
	case *bool:
		*value = true
	default:
		if v.Kind() != reflect.Struct {
			v.Set(reflect.ValueOf(1).Convert(v.Type()))
			return
		}
		for _, field := range v.Fields() {
			fill(field)
		}
	}
}

// A field that is added to flow.Delta needs a place in label, unless no record can have it.
func TestPartsKeepAllThatARecordSays(t *testing.T) {
	r := record(1, epoch, time.Second, flow.Counts{})
	d := &r.Delta
	fill(reflect.ValueOf(d).Elem())
	d.Opened, d.Ended, d.Unanswered, d.Sent, d.Resent, d.RTT, d.HasRTT = 0, 0, 0, 0, 0, 0, false // of TCP
	d.Delay, d.Floor, d.HasDelay, d.QUICRTT, d.HasQUICRTT = 0, 0, false, 0, false                // round trips
	d.Direction, d.UpLeft, d.DownLeft = 0, 0, 0                                                  // the site sets these later
	d.UpBegins, d.DownBegins = false, false                                                      // of packets
	var p Player
	var got flow.Delta
	p.Add(r)
	p.Play(epoch+10*second, func(part *flow.Delta) { got = *part })
	if got != *d {
		t.Errorf("got %+v, want %+v", got, *d)
	}
}

// BenchmarkPlay plays a second of a million light flows, which take turns.
func BenchmarkPlay(b *testing.B) {
	const flows = 1 << 20
	var p Player
	r := record(1, epoch, time.Hour, flow.Counts{Bytes: 3600 * 1500, Packets: 3600})
	for i := range uint64(flows) {
		r.Origin = i
		p.Add(r)
	}
	for now := epoch + margin; b.Loop(); {
		now += second
		p.Play(now, func(*flow.Delta) {})
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/flows, "ns/flow")
	b.ReportMetric(float64(reflect.TypeFor[piece]().Size()), "B/record")
}

// Between long flows only short records come, while the exporter may be holding the next long one.
func TestTheLagOutlastsTheRecordThatShowedIt(t *testing.T) {
	var p Player
	p.Add(record(1, epoch, time.Minute, flow.Counts{Bytes: 100, Packets: 1}))
	for minute := range int64(150) {
		now := epoch + 60*minute*second
		p.Add(record(2, now, 0, flow.Counts{Bytes: 100, Packets: 1}))
		lag := p.Play(now+second, func(*flow.Delta) {}).Lag
		if minute < 60 && lag < 60 || minute >= 120 && lag != 0 {
			t.Fatalf("after %d minutes the lag is %d s", minute, lag)
		}
	}
}
