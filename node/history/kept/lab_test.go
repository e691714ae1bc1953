package kept

import (
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/precision"
)

const epoch = 1_800_000_000 // a whole hour

// A lab is a store whose clock, ticks, flushes and upkeep a test drives.
type lab struct {
	testing.TB
	*Store
	keeper site.Keeper
	data   string
	log    strings.Builder
	now    int64 // the start of the open second
}

func newLab(t testing.TB) *lab {
	l := &lab{TB: t, data: t.TempDir(), now: epoch}
	l.start()
	t.Cleanup(func() { _ = l.claim.lock.Close() })
	return l
}

func (l *lab) start() {
	var err error
	l.Store, err = Open(Config{
		Data: l.data, MaxBytes: 1 << 40, Log: slog.New(slog.NewTextHandler(&l.log, nil)),
		Now: func() time.Time { return time.Unix(l.now, 0) }, ClockWrong: func() bool { return false },
	})
	if err != nil {
		l.Fatal(err)
	}
	l.keeper = l.Keeper()
}

// kill starts again without a flush.
func (l *lab) kill() {
	_ = l.claim.lock.Close()
	l.start()
}

func (l *lab) tick(changes ...func(*site.Second)) {
	l.now++
	tick := aggregate.Tick(l.now)
	seen := site.Second{Tick: tick, Since: tick - 1, Earliest: tick}
	for _, change := range changes {
		change(&seen)
	}
	l.keeper.Close(&seen)
}

func packet(size uint64) *flow.Delta {
	return &flow.Delta{
		Client: netip.MustParseAddrPort("192.0.2.1:40000"), Server: netip.MustParseAddrPort("198.51.100.1:53"),
		Protocol: 17, Up: flow.Counts{Bytes: size, Packets: 1},
	}
}

// steady keeps 100 bytes in each of some seconds.
func (l *lab) steady(seconds int) {
	for range seconds {
		l.keeper.Packets(packet(100))
		l.tick()
	}
}

// file keeps ten such seconds in a file of their own.
func (l *lab) file() file {
	l.steady(10)
	l.Flush()
	return l.files[len(l.files)-1]
}

// question takes seconds from the epoch.
func question(t testing.TB, value, by, where string, since, until int64) *scan.Question {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	q := &scan.Question{Since: epoch + since, Until: epoch + until, Top: 10}
	var err error
	q.Value, err = partial.ParseValue(value)
	must(err)
	q.Where, err = field.CompilePredicate(where, testFiles)
	must(err)
	if by != "" {
		q.By, err = field.CompileKey(field.SplitKey(by), nil, testFiles)
		must(err)
	}
	if q.Value.Of != "" {
		q.Of, err = field.CompileKey(field.SplitKey(q.Value.Of), nil, testFiles)
		must(err)
	}
	return q
}

var testFiles = field.Files{Group: func(a netip.Addr) string { return string(rune('a' + a.As16()[15]%3)) }}

func (l *lab) ask(q *scan.Question) *Answer {
	l.Helper()
	answer, err := l.Ask(l.Context(), q, nil)
	if err != nil {
		l.Fatal(err)
	}
	return answer
}

// expect takes gaps in seconds from the epoch, each with a part of its cause.
func (l *lab) expect(value string, since, until int64, lo, hi uint64, gaps ...Gap) {
	l.Helper()
	a := l.ask(question(l, value, "", "", since, until))
	if got := a.Amount(&a.Total.Whole); got != (precision.Range{Lo: lo, Hi: hi}) {
		l.Errorf("%s from %d to %d: got %v, want [%d, %d]", value, since, until, got, lo, hi)
	}
	same := func(got, want Gap) bool {
		return got.Span == Span{epoch + want.From, epoch + want.Until} && strings.Contains(got.Cause, want.Cause)
	}
	if !slices.EqualFunc(a.Gaps, gaps, same) {
		l.Errorf("%s from %d to %d: got the gaps %+v, want %+v after %d", value, since, until, a.Gaps, gaps, epoch)
	}
}
