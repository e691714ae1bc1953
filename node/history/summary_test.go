package history

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/precision"
)

// A twin has every answer that was given.
type twin []*aggregate.Answer

// newTwin has peaks of one tick, dips with and without missing sites, and outages.
func newTwin(seed uint64, every, seconds int64) (given twin) {
	random := rand.New(rand.NewPCG(seed, 2))
	for tick := epoch - epoch%every; tick < epoch+seconds; tick += every {
		if random.IntN(400) == 0 {
			tick += every * random.Int64N(30)
		}
		level := 1000 + float64(random.IntN(100))
		a := &aggregate.Answer{
			Topic: topic, Spec: 1, Tick: aggregate.Tick(tick), Every: time.Duration(every) * time.Second, Window: time.Minute,
			Sites: 5, Expected: 5, Keyed: true, Floor: random.Uint64N(10),
		}
		switch random.IntN(40) {
		case 0:
			level *= 1 + 9*random.Float64()
		case 1:
			level /= 2
		case 2:
			level, a.Sites = level/10, 1+random.IntN(4)
		case 3:
			level, a.Warming = level/10, 1
		}
		a.Values = []aggregate.Value{
			{Name: "bytes", Unit: aggregate.Bytes, Total: true, Known: true, Lo: level, Hi: level + float64(random.IntN(50))},
		}
		hi := uint64(level)
		for _, key := range random.Perm(30)[:random.IntN(4)] {
			hi -= random.Uint64N(hi / 2)
			a.Top = append(a.Top, aggregate.KeyRange{Key: fmt.Sprint("192.0.2.", key), Range: precision.Range{Lo: hi - 3, Hi: hi}})
		}
		given = append(given, a)
	}
	return given
}

func (given twin) between(first, last int64) (part twin) {
	for _, a := range given {
		if first <= int64(a.Tick) && int64(a.Tick) <= last {
			part = append(part, a)
		}
	}
	return part
}

// wantSummary holds a summary to all the answers between its first and last tick.
func (given twin) wantSummary(t *testing.T, s *treelinev1.Summary) {
	t.Helper()
	all := given.between(s.GetFirst().GetSeconds(), s.GetLast().GetSeconds())
	lacks := func(a *aggregate.Answer) int { return a.Expected - a.Sites + int(a.Warming) }
	lowest, highest, least := all[0], all[0], all[0]
	peaks := map[string]uint64{}
	floor := uint64(0)
	for _, a := range all {
		v, low, high := a.Values[0], lowest.Values[0], highest.Values[0]
		if cmp.Or(cmp.Compare(lacks(a), lacks(lowest)), cmp.Compare(v.Hi, low.Hi), cmp.Compare(v.Lo, low.Lo)) < 0 {
			lowest = a
		}
		if v.Lo > high.Lo || v.Lo == high.Lo && v.Hi > high.Hi {
			highest = a
		}
		if a.Sites < least.Sites {
			least = a
		}
		for _, k := range a.Top {
			peaks[k.Key] = max(peaks[k.Key], k.Hi)
		}
		floor = max(floor, a.Floor)
	}
	is := func(e *treelinev1.Extreme, a *aggregate.Answer) bool {
		return e.GetTime().GetSeconds() == int64(a.Tick) && int(e.GetSites()) == a.Sites && uint64(e.GetWarming()) == a.Warming &&
			e.GetRange().GetLo() == a.Values[0].Lo && e.GetRange().GetHi() == a.Values[0].Hi &&
			e.GetRate().GetLo() == float64(int64(a.Values[0].Lo*8/60))
	}
	if int(s.GetTicks()) != len(all) || !is(s.GetLowest()[0], lowest) || !is(s.GetHighest()[0], highest) {
		t.Fatalf("%v; want %d ticks, the lowest at %d and the highest at %d", s, len(all), lowest.Tick, highest.Tick)
	}
	if got := s.GetLeastCovered(); (got == nil) != (least.Sites == 5) || got != nil && got.GetTime().GetSeconds() != int64(least.Tick) {
		t.Fatalf("the least covered is %v, want tick %d", got, least.Tick)
	}
	for _, e := range s.GetKeys() {
		then := all.between(e.GetTime().GetSeconds(), e.GetTime().GetSeconds())[0]
		listed := aggregate.KeyRange{Key: e.GetKey(), Range: precision.Range{Lo: uint64(e.GetRange().GetLo()), Hi: uint64(e.GetRange().GetHi())}}
		if !slices.Contains(then.Top, listed) || peaks[e.GetKey()] > max(listed.Hi, s.GetFloor()) {
			t.Fatalf("%v was not so, or is not the peak of %d", e, peaks[e.GetKey()])
		}
		if listed.Hi == peaks[e.GetKey()] {
			peaks[e.GetKey()] = 0
		}
	}
	// No key is hidden that is among the ten heaviest.
	for key, peak := range peaks {
		tenth := uint64(0)
		if len(s.GetKeys()) >= 10 {
			tenth = uint64(s.GetKeys()[9].GetRange().GetHi())
		}
		if peak > tenth || max(peak, floor) > s.GetFloor() {
			t.Fatalf("%s reached %d, and the floors %d, in %v", key, peak, floor, s)
		}
	}
}

// wantPeriods asks some stores for random periods, and holds each step to the twin.
func (given twin) wantPeriods(t *testing.T, stores ...*Store) {
	t.Helper()
	random := rand.New(rand.NewPCG(3, 3))
	first, end := int64(given[0].Tick), int64(given[len(given)-1].Tick)
	for range 12 {
		since := first + random.Int64N(end-first)
		until := min(end, since+random.Int64N(1+random.Int64N(end-first)))
		request := &treelinev1.HistoryRequest{Since: formatTick(since), Until: formatTick(until), Points: 3 + random.Uint32N(30)}
		plan, err := Plan(topic, request, time.Unix(end, 0))
		check(t, err)
		l := &lookup{now: later, plan: plan, spec: 1}
		for _, s := range stores {
			rows, err := s.Recall(plan)
			check(t, err)
			l.rows = selectRows(append(l.rows, rows...), plan)
		}
		response, err := l.response()
		check(t, err)
		wanted := given.between(since, until)
		if len(wanted) == 0 {
			continue
		}
		whole := response.GetSummary()
		given.wantSummary(t, whole)
		from, to := whole.GetFirst().GetSeconds(), whole.GetLast().GetSeconds()
		if from > int64(wanted[0].Tick) || to < int64(wanted[len(wanted)-1].Tick) || from <= since-coarsestStep || to >= until+coarsestStep {
			t.Fatalf("%v is summed up from %d to %d", plan, from, to)
		}
		shown := map[aggregate.Tick]bool{}
		for _, m := range response.GetPoints() {
			shown[aggregate.Tick(m.GetAnswer().GetTime().GetSeconds())] = true
			if s := m.GetSummary(); s != nil {
				given.wantSummary(t, s)
				for _, a := range given.between(s.GetFirst().GetSeconds(), s.GetLast().GetSeconds()) {
					shown[a.Tick] = true
				}
			}
		}
		hidden := slices.IndexFunc(wanted, func(a *aggregate.Answer) bool { return !shown[a.Tick] })
		if len(response.GetPoints()) > int(request.GetPoints()) || hidden >= 0 && len(shown) > 0 {
			t.Fatalf("%v has %d points, which hide its answer number %d", plan, len(response.GetPoints()), hidden)
		}
	}
}

// keep gives a host every answer, and its second keeper the copies.
func (given twin) keep(t *testing.T, host, second *Store) {
	var tracker Tracker
	var waiting copies
	for i, a := range given {
		row := tracker.Row(a)
		host.Add(row)
		waiting.add(row)
		if last := i == len(given)-1; i%200 == 0 || last {
			for _, d := range waiting.take(int64(a.Tick) + 100*int64(count(last))) {
				second.Add(d.row())
			}
			check(t, cmp.Or(host.flush(last), second.flush(last)))
		}
	}
}

// thin drops from a tier all that is before a time, as a full file would.
func thin(t *testing.T, s *Store, tier tier, before int64) {
	check(t, s.db.Update(func(tx *bbolt.Tx) error {
		bucket := tier.bucket(tx)
		for key, _ := bucket.Cursor().First(); key != nil && tickOfKey(key) < before; key, _ = bucket.Cursor().First() {
			check(t, remove(bucket, key))
		}
		return nil
	}))
}

func TestEveryStepHasTheExtremesOfAllItsTicks(t *testing.T) {
	for seed, every := range []int64{1, 7} {
		given := newTwin(uint64(seed), every, 1900)
		host, second := openStore(t, t.TempDir(), 10*MinLimit), openStore(t, t.TempDir(), 10*MinLimit)
		second.Site = "jp/b"
		given.keep(t, host, second)
		given.wantPeriods(t, second, host)
		for i, tier := range tiers[:3] {
			thin(t, host, tier, epoch+1700-int64(i)*450)
		}
		given.wantPeriods(t, host)
		given.wantPeriods(t, second)

		// A new keeper is sent what the thinned host has.
		heir := openStore(t, t.TempDir(), 10*MinLimit)
		heir.Site = "jp/c"
		if sent := mendAll(t, host, heir); sent == 0 || mendAll(t, host, heir) > 0 {
			t.Errorf("it was sent %d rows, and must then lack none", sent)
		}
		given.wantPeriods(t, heir)
	}
}

// mendAll counts the rows that a keeper is sent for an offer of everything.
func mendAll(t *testing.T, holder, keeper *Store) (sent int) {
	held, err := holder.runs(topic, holder.oldest(), later)
	check(t, err)
	wanted, err := keeper.lacks(topic, held)
	check(t, err)
	check(t, holder.supply(topic, wanted, func(step int64, rows []*Row) error {
		sent += len(rows)
		return keeper.Mend(step, rows)
	}))
	return sent
}

func TestMendingClosesAGap(t *testing.T) {
	holder, keeper := openStore(t, t.TempDir(), MinLimit), openStore(t, t.TempDir(), MinLimit)
	var tracker Tracker
	for tick := aggregate.Tick(epoch); tick < epoch+300; tick++ {
		row := tracker.Row(&aggregate.Answer{Topic: topic, Tick: tick, Every: time.Second, Sites: 2, Expected: 2})
		holder.Add(row)
		if tick < epoch+70 || tick >= epoch+200 {
			keeper.Add(row)
		}
	}
	check(t, cmp.Or(holder.Flush(), keeper.Flush()))
	whole := func(step int64) bool {
		return gapless(recall(t, keeper, epoch, epoch+299, step), &peerv1.RecallRequest{Since: epoch, Until: epoch + 299}, later)
	}
	if whole(1) || whole(60) {
		t.Error("the keeper has no gap")
	}
	if sent := mendAll(t, holder, keeper); sent != 13 || !whole(1) || !whole(60) {
		t.Errorf("%d rows were sent, and leave a gap: %v, %v", sent, !whole(1), !whole(60))
	}
}

func states(tick int64, spec uint64, raised ...string) *aggregate.Answer {
	a := &aggregate.Answer{
		Topic: topic, Spec: spec, Tick: aggregate.Tick(tick), Every: time.Second, Sites: 50, Expected: 50, Keyed: true,
		Values: []aggregate.Value{{Name: "severity", Unit: aggregate.Severity, Known: true}},
	}
	for _, site := range raised {
		a.Top = append(a.Top, aggregate.KeyRange{Key: site, Range: precision.Range{Lo: 2, Hi: 2}})
	}
	return a
}

// Twenty other sites are congested in the same ten minutes, and the spec changes in them.
func TestABriefStateOutlivesAKillAndAllThinning(t *testing.T) {
	folder, killed := t.TempDir(), t.TempDir()
	s := openStore(t, folder, MinLimit)
	var tracker Tracker
	for second := range int64(300) {
		raised := []string{fmt.Sprint("jp/", second%20)}
		if 130 <= second && second < 250 {
			raised = append(raised, "jp/z")
		}
		s.Add(tracker.Row(states(epoch+second, uint64(1+count(second >= 100)), raised...)))
	}
	check(t, s.flush(false))
	check(t, os.CopyFS(killed, os.DirFS(folder)))
	s = openStore(t, killed, MinLimit)
	for _, tier := range tiers[:3] {
		thin(t, s, tier, later)
	}
	const month = 30 * 24 * 3600
	moments := momentsOf(recall(t, s, epoch, epoch+month, 7*3600), epoch, epoch+month, 2)
	if len(moments) != 2 || !moments[0].GetOtherSpec() || moments[0].GetSummary().GetTicks() != 100 {
		t.Fatalf("got %v", moments)
	}
	keys := moments[1].GetSummary().GetKeys()
	if last := keys[len(keys)-1]; len(keys) != 21 || last.GetKey() != "jp/z" || last.GetTime().GetSeconds() != epoch+130 {
		t.Errorf("the worst states are %v", keys)
	}
}

func TestAKeysPercentileKeepsItsPeak(t *testing.T) {
	var rows []*Row
	for second, p95 := range []float64{10, 900.5, 20} {
		a := states(epoch+int64(second), 1)
		a.Values[0] = aggregate.Value{Name: "samples", Known: true}
		a.Top = []aggregate.KeyRange{{Key: "a band"}}
		a.Distributions = []aggregate.KeyDistribution{{Key: "a", Values: []aggregate.Value{{Name: "p95_ms", Unit: "ms", Known: true, Lo: p95, Hi: p95}}}}
		rows = append(rows, new(Tracker).Row(a))
	}
	s := momentsOf(merge(rows, 10), epoch, later, 1)[0].GetSummary()
	if peak := s.GetKeys()[0]; len(s.GetKeys()) != 1 || s.Floor != nil || peak.GetRange().GetLo() != 900.5 || peak.GetUnit() != "ms" {
		t.Errorf("got %v", s)
	}
}

// The twin has the sites that were heard at each second, and -1 for none.
func TestRunsAgreeWithSeconds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	const seconds = 40
	spell := func(rs runs) []int {
		heard := slices.Repeat([]int{-1}, seconds)
		for i, r := range rs {
			if r.isEmpty() || i > 0 && r.from < rs[i-1].to {
				t.Fatalf("%v is out of order", rs)
			}
			for second := r.from; second < r.to; second++ {
				heard[second] = int(r.heard)
			}
		}
		return heard
	}
	draw := func() (rs runs) {
		want := spell(nil)
		for range random.IntN(6) {
			from := random.Int64N(seconds)
			r := run{from, from + 1 + random.Int64N(seconds-from), random.Uint32N(3), 0}
			rs.add(r)
			for second, heard := range spell(runs{r}) {
				want[second] = max(want[second], heard)
			}
		}
		if !slices.Equal(spell(rs), want) {
			t.Fatalf("%v, want %v", rs, want)
		}
		return rs
	}
	for range 300 {
		a, b := draw(), draw()
		inA, inB, beyond, sum := spell(a), spell(b), spell(a.beyond(b)), spell(a.plus(b))
		for i := range seconds {
			if (beyond[i] >= 0) != (inA[i] > inB[i]) || max(sum[i], 0) != max(inA[i], 0)+max(inB[i], 0) {
				t.Fatalf("%v and %v give %d and %d at %d", a, b, beyond[i], sum[i], i)
			}
		}
	}
}
