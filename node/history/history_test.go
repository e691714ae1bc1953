package history

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/precision"
)

const epoch, later = 1_800_000_000, 1_900_000_000

var topic = aggregate.Topic{Metric: "top", Zone: "jp"}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T, folder string, limit int64) *Store {
	s, err := Open(folder, limit, slog.New(slog.DiscardHandler))
	check(t, err)
	s.db.NoSync = true
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func randomAnswer(random *rand.Rand, tick, every int64) *aggregate.Answer {
	a := &aggregate.Answer{
		Topic: topic, Spec: 1, Tick: aggregate.Tick(tick), Every: time.Duration(every) * time.Second, Sites: 1 + random.IntN(5), Expected: 5,
		Values: []aggregate.Value{{Name: "bytes", Known: true, Lo: random.Float64(), Hi: 1 + random.Float64()}}, Keyed: true, Floor: random.Uint64N(100),
	}
	hi := uint64(10_000)
	for key := range random.IntN(40) {
		hi -= random.Uint64N(200)
		a.Top = append(a.Top, aggregate.KeyRange{Key: fmt.Sprint("192.0.2.", key), Range: precision.Range{Lo: hi - 9, Hi: hi}})
	}
	return a
}

// wantTrue holds a kept answer to the one that was given at its tick.
func wantTrue(t *testing.T, kept *treelinev1.Answer, given *aggregate.Answer) {
	t.Helper()
	if given == nil {
		t.Fatalf("no answer was given at %v", kept)
	}
	r := kept.GetValues()[0].GetRange()
	holds := r.GetLo() == given.Values[0].Lo && r.GetHi() == given.Values[0].Hi &&
		int(kept.GetCoverage().GetSites()) == given.Sites && kept.GetFloor() >= given.Floor
	for i, key := range given.Top {
		if top := kept.GetTop(); i < len(top) {
			holds = holds && top[i].GetKey() == key.Key && top[i].GetLo() == key.Lo && top[i].GetHi() == key.Hi
		} else {
			holds = holds && key.Hi <= kept.GetFloor()
		}
	}
	if !holds {
		t.Fatalf("kept %v of %+v", kept, given)
	}
}

// The twin is every answer that was given. Two keepers take turns to host, with outages.
func TestThinningKeepsRangesCoverageAndGaps(t *testing.T) {
	for seed, every := range []int64{1, 5, 7, 60} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		stores := []*Store{openStore(t, t.TempDir(), MinLimit), openStore(t, t.TempDir(), MinLimit)}
		given, trackers, host := map[int64]*aggregate.Answer{}, [2]Tracker{}, 0
		first := epoch - epoch%every
		end := first + 4000*every
		for tick := first; tick < end; tick += every {
			if random.IntN(300) == 0 {
				tick, host = tick+every*(1+random.Int64N(1+random.Int64N(60))), random.IntN(2)
			}
			given[tick] = randomAnswer(random, tick, every)
			stores[host].Add(trackers[host].Row(given[tick]))
		}
		now := time.Unix(end, 0)
		read := func(request *treelinev1.HistoryRequest) (*peerv1.RecallRequest, []*Row) {
			plan, err := Plan(topic, request, now)
			check(t, err)
			var rows []*Row
			for _, s := range stores {
				check(t, s.Flush())
				found, err := s.Recall(plan)
				check(t, err)
				rows = append(rows, found...)
			}
			return plan, selectRows(rows, plan)
		}
		lacks := func(after, before int64) bool {
			for tick := after - after%every + every; tick < before; tick += every {
				if given[tick] == nil {
					return true
				}
			}
			return false
		}
		var gaps, joins, found int
		for range 40 {
			since, points := first+random.Int64N(end-first), 3+random.Uint32N(200)
			until := min(end, since+random.Int64N(end-first))
			plan, rows := read(&treelinev1.HistoryRequest{Since: formatTick(since), Until: formatTick(until), Points: points, Limit: random.Uint32N(30)})
			moments := momentsOf(rows, since, until, 1)
			if len(moments) > int(points) {
				t.Fatalf("seed %d: %d points for %v", seed, len(rows), plan)
			}
			known := since - 1
			for _, m := range moments {
				tick := m.GetAnswer().GetTime().GetSeconds()
				wantTrue(t, m.GetAnswer(), given[tick])
				if m.GetAfterGap() != lacks(known, tick) {
					t.Fatalf("seed %d: from %d to %d, a gap is %v", seed, known, tick, m.GetAfterGap())
				}
				if known = tick; m.GetAfterGap() {
					gaps++
				} else {
					joins++
				}
			}
			// A gap just past the period's end cannot be told from one within it.
			gap := endsInGap(rows, since, until, later)
			if !gap && lacks(known, until+1) || gap && !lacks(known, until+reach) {
				t.Fatalf("seed %d: from %d to the end at %d, a gap is %v", seed, known, until, gap)
			}
			if _, rows = read(&treelinev1.HistoryRequest{At: formatTick(since)}); rowAt(rows, since, later) != nil {
				r := rowAt(rows, since, later)
				wantTrue(t, r.GetAnswer(), given[tickOf(r)])
				if found++; tickOf(r) > since || lacks(tickOf(r), since+1) {
					t.Fatalf("seed %d: %d stands for %d, across a gap", seed, tickOf(r), since)
				}
			}
		}
		if gaps == 0 || joins < gaps || found < 10 {
			t.Errorf("seed %d: %d gaps, %d joins and %d times found", seed, gaps, joins, found)
		}
	}
}

func TestOldAnswersAreCoarserWithinTheLimit(t *testing.T) {
	const seconds = 7200
	folder, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	wantWithin := func(limit int64) {
		t.Helper()
		info, err := os.Stat(filepath.Join(folder, FileName))
		if check(t, err); info.Size() > limit {
			t.Fatalf("the file has %d bytes, over %d", info.Size(), limit)
		}
	}
	s := openStore(t, folder, 3*MinLimit)
	var tracker Tracker
	for tick := int64(epoch); tick < epoch+seconds; tick++ {
		if s.Add(tracker.Row(randomAnswer(random, tick, 1))); random.IntN(100) == 0 {
			check(t, s.Flush())
			wantWithin(3 * MinLimit)
		}
	}
	check(t, s.Close())

	s = openStore(t, folder, MinLimit)
	wantWithin(MinLimit)
	var counts []int
	for _, since := range []int64{epoch, epoch + seconds - 1200, epoch + seconds - 120} {
		rows, err := s.Recall(&peerv1.RecallRequest{Metric: topic.Metric, Zone: "jp", Since: since, Until: since + 119, Step: 1})
		check(t, err)
		if endsInGap(rows, since, since+119, epoch+seconds) {
			t.Errorf("coarsening made a gap at the end of the two minutes from %d", since)
		}
		counts = append(counts, len(momentsOf(rows, since, since+119, 1)))
	}
	if !slices.Equal(counts, []int{2, 12, 120}) {
		t.Errorf("two minutes have %v answers, from the oldest to the newest", counts)
	}
}

func TestTheLatestAnswerStandsForThePresent(t *testing.T) {
	rows := []*Row{new(Tracker).Row(randomAnswer(rand.New(rand.NewPCG(1, 1)), epoch, 1))}
	if rowAt(rows, epoch+1, epoch+1) == nil || rowAt(rows, epoch+1, epoch+10) != nil || rowAt(rows, epoch+10, epoch+10) != nil {
		t.Error("a tick is lacking only once it has had time to settle")
	}
	rows = append(rows, new(Tracker).Row(randomAnswer(rand.New(rand.NewPCG(1, 1)), epoch+2, 1)))
	if rowAt(rows, epoch+1, epoch+2) != nil {
		t.Error("or once a later one has settled")
	}
}

func TestTheLimitHoldsForRowsOfAnySize(t *testing.T) {
	folder, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	s := openStore(t, folder, MinLimit)
	var tracker Tracker
	for n := range int64(2000) {
		a := randomAnswer(random, epoch+n/10, 1)
		a.Metric = fmt.Sprint("m", n%10)
		for i := range a.Top {
			a.Top[i].Key = strings.Repeat("k", int(n%10*n%7)*aggregate.MaxKeyLength/6)
		}
		if s.Add(tracker.Row(a)); n%20 == 0 {
			check(t, s.Flush())
		}
	}
	if info, err := os.Stat(filepath.Join(folder, FileName)); err != nil || info.Size() > MinLimit {
		t.Errorf("the file has %d bytes, %v", info.Size(), err)
	}
}

// A copy of the open file is what a kill would leave.
func TestFlushedRowsOutliveAKill(t *testing.T) {
	folder, after := t.TempDir(), t.TempDir()
	s := openStore(t, folder, MinLimit)
	s.Add(new(Tracker).Row(randomAnswer(rand.New(rand.NewPCG(1, 1)), epoch, 1)))
	check(t, s.Flush())
	check(t, os.CopyFS(after, os.DirFS(folder)))
	rows, err := openStore(t, after, MinLimit).Recall(&peerv1.RecallRequest{Metric: topic.Metric, Zone: "jp", Since: epoch, Until: epoch, Step: 1})
	if err != nil || len(rows) != 1 {
		t.Errorf("%v, %v", rows, err)
	}
}

func TestAnotherFormatIsRefused(t *testing.T) {
	folder := t.TempDir()
	s := openStore(t, folder, MinLimit)
	check(t, s.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(stampBucket).SetSequence(4) }))
	check(t, s.Close())
	if _, err := Open(folder, MinLimit, nil); !strings.Contains(fmt.Sprint(err), "has format 4, and this release reads up to format 2") {
		t.Errorf("got %v", err)
	}
}

func TestTimesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2012, 8, 2, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"90m": "2012-08-02T10:30:00Z", " 1D12H ": "2012-08-01T00:00:00Z", "-1d": "2012-08-01T12:00:00Z", "2h ago": "2012-08-02T10:00:00Z",
		"2012-08-02 19:30+09:00": "2012-08-02T10:30:00Z", "2012-08-02t10:30:05z": "2012-08-02T10:30:05Z",
		"2012-08-02T19:30 09:00":   "2012-08-02T10:30:00Z",
		"2012-08-02T19:30:05+0900": "2012-08-02T10:30:05Z", "2012-08-02 05:30:05 -0500": "2012-08-02T10:30:05Z",
		"2012-08-02 19:30 +09:00": "2012-08-02T10:30:00Z", "2012-08-02 19:30:05.25+09": "2012-08-02T10:30:05Z",
		"2012-08-02 10:30:05 UTC": "2012-08-02T10:30:05Z", "2012-08-02 19:30:05 JST": "with its offset",
		"2012-08-02 10:30 UTC+9": "with its offset", "2012-08-02 10 30": "with its offset", "2012-08-02 10:30 05": "with its offset",
		"2012-08-02T10:30:00": "with its offset", "5": "how long ago", "2013-01-01T00:00:00Z": "in the future",
	} {
		plan, err := Plan(topic, &treelinev1.HistoryRequest{At: text}, now)
		got := formatTick(plan.GetAround())
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestDormantSitesMakeAnAnswerFuller(t *testing.T) {
	cutOff := new(Tracker).Row(&aggregate.Answer{Topic: topic, Tick: epoch, Sites: 1, Expected: 5})
	whole := new(Tracker).Row(&aggregate.Answer{Topic: topic, Tick: epoch, Dormant: 4, Expected: 1})
	if !isNarrow(cutOff) || isNarrow(whole) || selectRows([]*Row{cutOff, whole}, &peerv1.RecallRequest{Until: epoch})[0].GetAnswer() != whole.GetAnswer() {
		t.Error("the host that heard four sites of five has the fuller answer")
	}
}
