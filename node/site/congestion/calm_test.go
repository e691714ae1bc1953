package congestion

import (
	"flag"
	"maps"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
)

var (
	calmDays = flag.Int("calm-days", 0, "days of calm traffic in which to count false alarms; a day takes minutes")
	calmSeed = flag.Uint64("calm-seed", 1, "of that traffic")
)

// A town is generated traffic that is untidy in every way but congestion.
type town struct {
	*Detector
	rng    *rand.Rand
	second int64
	day    float64 // its length in seconds
	peak   float64 // sessions a second

	districts []district
	shares    [2][]float64 // running sums of the clients of the near districts, and of the far ones
	streams   []stream
	vanished  [finWait + 1][]netip.AddrPort
	outage    int64 // until when the whole site is in a burst
	tide      float64

	slowed func(district int) bool // tenfold, for a test of real trouble
	quota  []int                   // districts that get just 2 sessions a second
}

// A district is an area. Every fourth is far.
type district struct {
	rtt     float64
	loss    float64
	people  []person
	burstTo int64
}

type person struct{ rtt, loss float32 } // multiples of the district's

// A stream is a heavy user's long download.
type stream struct {
	district, person int
	until            int64
	queue            float64 // milliseconds, in the user's own line
}

func newTown(areas int, peak float64, day time.Duration, seed uint64) *town {
	t := &town{Detector: New(Config{}, Baselines{}), rng: rand.New(rand.NewPCG(seed, 2)), day: day.Seconds(), peak: peak}
	t.slowed = func(int) bool { return false }
	var sums [2]float64
	for i := range areas {
		d, far := district{rtt: 15 + 25*t.rng.Float64(), loss: 0.007 * t.spread(0.6)}, 0
		if i%4 == 0 {
			d.rtt, d.loss, far = 80+220*t.rng.Float64(), 2*d.loss, 1
		}
		for range int(min(max(25*t.spread(1), 2), 250)) {
			p := person{float32(t.spread(0.25)), float32(t.spread(0.5))}
			if t.chance(0.05) {
				p.rtt *= 3 + 12*t.rng.Float32() // always slow
			}
			if t.chance(0.03) {
				p.loss *= 10
			}
			d.people = append(d.people, p)
		}
		t.districts = append(t.districts, d)
		sums[far] += float64(len(d.people))
		t.shares[0], t.shares[1] = append(t.shares[0], sums[0]), append(t.shares[1], sums[1])
	}
	return t
}

func (t *town) chance(p float64) bool        { return t.rng.Float64() < p }
func (t *town) spread(sigma float64) float64 { return math.Exp(sigma * t.rng.NormFloat64()) }

// pick finds a client. The far ones go from a tenth of the traffic to seven tenths and back, twice a day.
func (t *town) pick() (district, person int) {
	shares := t.shares[0]
	if t.chance(0.4 - 0.3*math.Cos(4*math.Pi*float64(t.second)/t.day)) {
		shares = t.shares[1]
	}
	district = sort.SearchFloat64s(shares, (1-t.rng.Float64())*shares[len(shares)-1])
	return district, t.rng.IntN(len(t.districts[district].people))
}

// conditions gives a client's round trip now, in milliseconds, and its chance of losing a segment.
func (t *town) conditions(district, person int) (rtt, loss float64) {
	d := &t.districts[district]
	rtt = d.rtt * float64(d.people[person].rtt) * (1 + 0.15*t.tide) * t.spread(0.25)
	if t.slowed(district) {
		rtt *= 10
	}
	loss = d.loss * float64(d.people[person].loss) * (1 + 0.25*t.tide)
	if t.chance(0.05) {
		rtt += 50 * math.Pow(1-t.rng.Float64(), -1/1.2) // a tail with no variance
	}
	if t.second < d.burstTo || t.second < t.outage {
		rtt, loss = rtt+300, 0.3
	}
	return min(rtt, 30_000), min(loss, 0.5)
}

func (t *town) download(d *flow.Delta, segments int, loss float64) {
	d.Sent, d.Down = uint32(segments), flow.Counts{Bytes: 1400 * uint64(segments), Packets: uint64(segments)}
	d.Resent = min(2*uint32(arrivals(t.rng, float64(segments)*loss/2)), d.Sent) // in pairs
	t.Add(d)
}

func (t *town) session(district, person int) {
	rtt, loss := t.conditions(district, person)
	d := flow.Delta{Client: host(district, person)}
	if t.chance(0.3) {
		d.QUICRTT, d.HasQUICRTT, d.Down = time.Duration(rtt*1e6), true, flow.Counts{Bytes: 30_000, Packets: 25}
		t.Add(&d)
		return
	}
	d.RTT, d.HasRTT, d.Ended = time.Duration(rtt*1e6), true, 1
	if t.chance(0.03 + loss) {
		due := &t.vanished[(t.second+int64(finWait))%int64(finWait+1)]
		d.Ended, *due = 0, append(*due, d.Client)
	}
	t.download(&d, int(min(3*math.Pow(1-t.rng.Float64(), -1/1.1), 1000)), loss)
}

// browse opens two sessions, on average.
func (t *town) browse(district, person int) {
	for range 1 + t.rng.IntN(3) {
		t.session(district, person)
	}
}

func (t *town) step() {
	t.tide = 0.5 - 0.5*math.Cos(2*math.Pi*float64(t.second)/t.day)
	rate := t.peak * (0.15 + 0.85*t.tide)
	for range arrivals(t.rng, rate/2) {
		district, person := t.pick()
		if !slices.Contains(t.quota, district) {
			t.browse(district, person)
		}
	}
	for _, district := range t.quota {
		for range arrivals(t.rng, 1) {
			t.browse(district, t.rng.IntN(len(t.districts[district].people)))
		}
	}
	// A stream lasts two minutes. One in five fills its user's own line.
	for range arrivals(t.rng, rate/400) {
		s := stream{until: t.second + int64(120*t.rng.ExpFloat64())}
		s.district, s.person = t.pick()
		if t.chance(0.2) {
			s.queue = 150 * t.spread(0.7)
		}
		t.streams = append(t.streams, s)
	}
	t.streams = slices.DeleteFunc(t.streams, func(s stream) bool { return s.until < t.second })
	for _, s := range t.streams {
		rtt, loss := t.conditions(s.district, s.person)
		floor := 0.7 * t.districts[s.district].rtt * float64(t.districts[s.district].people[s.person].rtt)
		d := flow.Delta{Client: host(s.district, s.person), HasDelay: true, Delay: time.Duration((max(rtt-floor, 0) + s.queue) * 1e6)}
		t.download(&d, 300, loss+s.queue/1e4)
	}
	// Bursts of loss and delay last up to 4 s. Each area has one an hour, and so has the whole site.
	for range arrivals(t.rng, float64(len(t.districts))/3600) {
		t.districts[t.rng.IntN(len(t.districts))].burstTo = t.second + 2 + t.rng.Int64N(4)
	}
	if t.chance(1.0 / 3600) {
		t.outage = t.second + 2 + t.rng.Int64N(4)
	}
	due := &t.vanished[t.second%int64(finWait+1)]
	for _, client := range *due {
		t.Add(&flow.Delta{Client: client, Ended: 1, Unanswered: 1})
	}
	*due = (*due)[:0]
	t.second++
	t.Close((1.7e9 + t.second) * 1e9)
}

// falseAlarms counts each time that the site or an area becomes raised, to a warning or more.
func (t *town) falseAlarms(tb testing.TB, seconds int) (alarms int) {
	was := map[Area]bool{}
	for range seconds {
		t.step()
		status, now := t.Status(), map[Area]bool{}
		for _, a := range append(slices.Clip(status.Areas), AreaVerdict{Verdict: status.Verdict}) {
			now[a.Area] = a.State >= Warning
			if now[a.Area] && !was[a.Area] {
				alarms++
				tb.Logf("at %v, %q is %v by %v: %d of %d clients", time.Duration(t.second)*time.Second, a.Area, a.State, a.Raised(), a.Suffering, a.Clients)
			}
		}
		if was = now; t.second > 60 && status.State < Normal {
			tb.Fatalf("at %d s: %+v", t.second, status)
		}
	}
	return alarms
}

func TestAShortUntidyDayRaisesNothing(t *testing.T) {
	town := newTown(100, 100, 40*time.Minute, 1)
	if alarms := town.falseAlarms(t, 1200); alarms > 0 {
		t.Errorf("%d false alarms", alarms)
	}
	town.timeTrouble(t)
}

func TestFalseAlarmsOfWholeDays(t *testing.T) {
	if *calmDays == 0 {
		t.Skip("it runs only with -calm-days")
	}
	town := newTown(2000, 1000, 24*time.Hour, *calmSeed)
	alarms := town.falseAlarms(t, *calmDays*86400)
	t.Logf("%d false alarms in %d days, among %d areas", alarms, *calmDays, town.Status().AreaCount)
	if alarms >= *calmDays {
		t.Error("want under one a day")
	}
	town.timeTrouble(t)
}

// BenchmarkTimeToCongested logs seconds of the traffic's own time, which no machine changes.
func BenchmarkTimeToCongested(b *testing.B) {
	for b.Loop() {
		town := newTown(2000, 300, 24*time.Hour, 1)
		town.falseAlarms(b, 900)
		town.timeTrouble(b)
	}
}

// timeTrouble shows that the detector which kept silent still finds trouble. It gives a tenfold
// RTT to areas with 2 sessions a second, and then to the whole site.
func (t *town) timeTrouble(tb testing.TB) {
	var struck []int
	for i := range t.districts {
		if len(struck) < max(len(t.districts)/20, 1) && len(t.districts[i].people) >= 40 {
			struck = append(struck, i)
		}
	}
	t.quota = struck
	if alarms := t.falseAlarms(tb, 180); alarms > 0 {
		tb.Errorf("%d false alarms when some areas grew busier", alarms)
	}
	t.slowed = func(district int) bool { return slices.Contains(struck, district) }
	took := map[Area]int{}
	for second := 1; second <= 60; second++ {
		t.step()
		for _, a := range t.Status().Areas {
			if a.State == Congested && took[a.Area] == 0 {
				took[a.Area] = second
			}
		}
	}
	times := slices.Sorted(maps.Values(took))
	tb.Logf("of %d areas, seconds to congested: %v", len(struck), times)
	if len(times) != len(struck) || times[len(times)-1] > 30 {
		tb.Error("want each within 30 s")
	}

	t.slowed, t.quota = func(int) bool { return false }, nil
	for range 125 {
		t.step()
	}
	t.slowed = func(int) bool { return true }
	seconds := 0
	for ; t.Status().State != Congested && seconds < 60; seconds++ {
		t.step()
	}
	tb.Logf("the site, seconds to congested: %d", seconds)
	if seconds == 0 || seconds > 10 {
		tb.Error("want the site within 10 s")
	}
}
