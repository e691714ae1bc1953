package kept

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/node/site"
)

func gapOf(from, until int64, cause string) Gap { return Gap{Span{from, until}, cause} }

func (l *lab) path(f file) string { return filepath.Join(l.claim.folder, f.name) }

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) content(f file) []byte {
	data, err := os.ReadFile(l.path(f))
	l.must(err)
	return data
}

func TestAKillCostsOnlyWhatWasNotFlushed(t *testing.T) {
	l := newLab(t)
	first := l.file()
	l.steady(3)
	l.expect("bytes", 0, 15, 1300, 1300, gapOf(13, 15, NotYet))
	l.kill()
	l.now += 7
	l.steady(5)
	l.expect("bytes", 0, 25, 1500, 1500, gapOf(10, 20, NotKept))
	l.expect("bytes", 3, 22, 200, 1200, gapOf(10, 20, NotKept))

	if info, err := os.Stat(l.path(first)); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is not private: %v, %v", info, err)
	}
	if _, err := NewImport(l.data); err == nil || !strings.Contains(err.Error(), "another treeline") {
		t.Errorf("a second writer got %v", err)
	}
}

func TestAKillInAMergeNeitherDoublesNorLosesRows(t *testing.T) {
	for _, action := range []action{merge, coarsen} {
		for removed := -1; removed <= 2; removed++ {
			l := newLab(t)
			files := []file{l.file(), l.file()}
			if action == coarsen {
				files = files[1:]
			}
			written, err := l.rewriter.rewrite(t.Context(), job{files: files, action: action})
			l.must(err)
			if removed >= 0 {
				l.must(written.publish())
				l.must(l.remove(files[:min(removed, len(files))]))
			}
			a, err := Ask(t.Context(), l.data, question(t, "bytes", "", "", 0, 20), nil)
			if err != nil || a.Total.Whole.Counts[0].Hi != 2000 || len(a.Gaps) > 0 {
				t.Errorf("with %d files removed, another process finds %+v, %v", removed, a, err)
			}
			l.kill()
			l.file()
			l.expect("bytes", 0, 30, 3000, 3000)
			if left, _ := filepath.Glob(filepath.Join(l.claim.folder, "[^.]*")); len(left) != len(l.files) {
				t.Errorf("with %d files removed, %v are left", removed, left)
			}
		}
	}
}

func TestDamageCostsOnlyItsOwnStretch(t *testing.T) {
	l := newLab(t)
	l.file()
	for size := range uint64(10) {
		l.keeper.Packets(packet(55 + 10*size))
		l.tick()
	}
	l.Flush()
	l.file()
	middle := l.files[1]
	sound := l.content(middle)
	rng := rand.New(rand.NewPCG(1, 0))
	for range 40 {
		damaged, at := bytes.Clone(sound), rng.IntN(len(sound))
		damaged[at] ^= 1 << rng.IntN(8)
		l.must(os.WriteFile(l.path(middle), damaged, 0o600))
		a := l.ask(question(t, "bytes", "flow,packet_size", "", 0, 30))
		unharmed := len(a.Gaps) == 0 && a.Total.Whole.Counts[0].Lo == 3000
		noticed := len(a.Gaps) == 1 && a.Gaps[0].Span == middle.Span && a.Total.Whole.Counts[0].Lo == 2000
		if !unharmed && !noticed {
			t.Fatalf("damage at byte %d gives %+v", at, a)
		}
	}
	l.must(os.WriteFile(l.path(middle), sound[:len(sound)/2], 0o600))
	l.kill()
	l.expect("bytes", 0, 30, 2000, 2000, gapOf(10, 20, middle.name+" is damaged"))
	if got := l.Status().Unreadable; len(got) != 1 || !strings.Contains(l.log.String(), middle.name) {
		t.Errorf("the status has %v, and the log %s", got, &l.log)
	}
}

func TestAFileOfALaterFormatIsLeftAsItIs(t *testing.T) {
	l := newLab(t)
	later := l.file()
	var text bytes.Buffer
	var w rows.Writer
	w.Begin(&text)
	_, err := w.End(map[string]string{formatKey: "2"})
	l.must(errors.Join(err, os.WriteFile(l.path(later), text.Bytes(), 0o600)))
	for range fanIn {
		l.file()
	}
	l.Upkeep(t.Context())
	l.expect("bytes", 0, 160, 15000, 15000, gapOf(0, 10, "has format 2, and this release reads 1"))
	if len(l.files) != 2 || !bytes.Equal(l.content(later), text.Bytes()) {
		t.Errorf("upkeep left %v", l.files)
	}
}

func TestADiskThatCannotBeWrittenCostsOnlyItsOwnStretch(t *testing.T) {
	l := newLab(t)
	l.file()
	l.flusher.folder += "-gone"
	l.file()
	l.file()
	if l.Status().Failure == nil || strings.Count(l.log.String(), "flows cannot be kept") != 1 {
		t.Errorf("the status is %+v, and the log %s", l.Status(), &l.log)
	}
	l.flusher.folder = l.claim.folder
	l.file()
	l.kill()
	l.expect("bytes", 0, 40, 2000, 2000, gapOf(10, 30, "flows could not be written"))
}

func TestRowsThatFindNoRoomAreAGap(t *testing.T) {
	l := newLab(t)
	l.steady(1)
	l.waiting[0].size = maxWaiting
	l.steady(2) // the first has been given its room already
	l.Flush()
	l.steady(2)
	l.expect("bytes", 0, 5, 300, 300, gapOf(2, 4, tooFast))
}

func TestAClockThatIsSetBackCoversNothingTwice(t *testing.T) {
	l := newLab(t)
	l.file()
	l.file()
	l.now -= 10
	l.file()
	l.file()
	l.must(l.do(t.Context(), job{files: l.files, action: merge}))
	l.expect("bytes", 0, 10, 1000, 1000)
	l.expect("bytes", 10, 20, 0, 2000, gapOf(10, 20, ClockSet))
	l.expect("bytes", 20, 30, 1000, 1000)

	l.config.ClockWrong = func() bool { return true }
	l.steady(10)
	l.expect("bytes", 30, 40, 0, 1000, gapOf(30, 40, ClockWrong))
}

func TestFlowsExpireByWhenTheyWereStored(t *testing.T) {
	l := newLab(t)
	l.config.MaxAge = 90 * time.Minute
	l.file()
	l.now += 3000
	l.file()
	for _, want := range []int{2, 1} {
		l.Upkeep(t.Context())
		if len(l.files) != want {
			t.Errorf("%d files are left, want %d", len(l.files), want)
		}
		l.now += 3000
	}
	l.now += 365 * 24 * 3600
	l.Upkeep(t.Context())
	if got := l.Status().Since.Unix(); got != epoch+3010 {
		t.Errorf("after the clock has jumped a year ahead, the store reaches back to %d", got-epoch)
	}
}

func TestAQuestionOutlastsAMergeAndCanBeCancelled(t *testing.T) {
	l := newLab(t)
	for range 3 {
		l.file()
	}
	var told []int64
	a, err := l.Ask(t.Context(), question(t, "rtt", "src", "", 0, 30), func(done, total int64) {
		if done == 1 {
			l.must(l.do(t.Context(), job{files: l.files, action: merge}))
		}
		told = append(told, 6*done/total)
	})
	if err != nil || len(a.Gaps) > 0 || !slices.Equal(told, []int64{1, 2, 3, 4, 5, 6}) {
		t.Errorf("got %+v, %v, with progress %v", a, err, told)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.Ask(ctx, question(t, "bytes", "", "", 0, 30), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled question gives %v", err)
	}
}

func TestACaptureIsNotStoredTwice(t *testing.T) {
	data := t.TempDir()
	store := func(from, until aggregate.Tick) error {
		im, err := NewImport(data)
		if err != nil {
			return err
		}
		defer im.Close()
		keeper := im.Begin()
		for tick := epoch + from + 1; tick <= epoch+until; tick++ {
			keeper.Packets(packet(100))
			keeper.Close(&site.Second{Tick: tick, Since: tick - 1, Earliest: tick})
		}
		return im.Commit()
	}
	if err := errors.Join(store(10, 20), store(19, 30), store(0, 11), store(50, 51)); err != nil {
		t.Errorf("captures that follow each other: %v", err)
	}
	for _, again := range [][2]aggregate.Tick{{10, 20}, {28, 40}, {50, 51}} {
		if err := store(again[0], again[1]); err == nil || !strings.Contains(err.Error(), "already") {
			t.Errorf("%v again gives %v", again, err)
		}
	}
	a, err := Ask(t.Context(), data, question(t, "bytes", "", "", 0, 30), nil)
	if err != nil || a.Total.Whole.Counts[0].Lo != 3200 || len(a.Gaps) > 0 {
		t.Errorf("got %+v, %v", a, err)
	}
}

func TestEverySecondCountsOnceWhileTheStoreRuns(t *testing.T) {
	l := newLab(t)
	l.config.Now = time.Now
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = l.Run(ctx) })
	defer running.Wait()
	defer stop()
	for seconds := int64(flushSeconds); seconds <= 20*flushSeconds; seconds += flushSeconds {
		l.steady(flushSeconds)
		l.expect("packets", 0, seconds, uint64(seconds), uint64(seconds))
	}
}

func TestAFlushCutsNoPeriodThatEndsNow(t *testing.T) {
	l := newLab(t)
	for now := int64(1); now <= 30; now++ {
		l.steady(1)
		if l.Due() {
			l.flush(heldSeconds)
		}
		if until := now - 2; until > 0 {
			l.expect("bytes", 0, until, uint64(100*until), uint64(100*until))
		}
	}
	if len(l.files) != 5 {
		t.Errorf("there are %d files", len(l.files))
	}
}

func TestASiteThatNeverKeptAnyIsNotSaidToBeBehind(t *testing.T) {
	newLab(t).expect("bytes", 0, 10, 0, 0, Gap{Span{0, 10}, NotKept})
}

func TestAnEmptyFileIsCalledDamaged(t *testing.T) {
	l := newLab(t)
	f := l.file()
	l.must(os.Truncate(l.path(f), 0))
	l.expect("bytes", 0, 10, 0, 0, gapOf(0, 10, "is damaged (it has been cut short)"))
}
