package bench

import (
	"context"
	"log/slog"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	nodesite "github.com/treeline-net/treeline/node/site"
)

// BenchmarkKeeping plays captures through a site with the built-in metrics, with and without a
// store. That flushes at a live node's pace in the capture's time, and does all its merges.
func BenchmarkKeeping(b *testing.B) {
	const packets = 5_000_000
	for name, write := range map[string]writer{
		Usual: site(1, packets/packetsPerFlow/span.Seconds(), span), Flood: flood(packets),
	} {
		b.Run(name, func(b *testing.B) {
			file, err := writeCapture(b.Context(), filepath.Join(b.TempDir(), name), write)
			if err != nil {
				b.Fatal(err)
			}
			var with, without []float64
			for b.Loop() {
				without = append(without, cpuSeconds(func() { play(b, file.path, nil) }))
				with = append(with, cpuSeconds(func() { playAndKeep(b, file.path) }))
			}
			b.ReportMetric(100*(*Ratio(with, without)-1), "%more-CPU")
			b.ReportMetric(1e9*Median(without)/float64(file.packets), "ns/packet-without")
		})
	}
}

func cpuSeconds(work func()) float64 {
	var before, after syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &before)
	work()
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &after)
	return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano()).Seconds()
}

func playAndKeep(b *testing.B, path string) {
	store, err := kept.Open(kept.Config{
		Data: b.TempDir(), MaxBytes: kept.DefaultMB * 1e6, Log: slog.New(slog.DiscardHandler),
		Now: time.Now, ClockWrong: func() bool { return false },
	})
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	play(b, path, store)
}

func play(b *testing.B, path string, store *kept.Store) {
	s, err := nodesite.New(nodesite.Config{Metrics: metric.Plain(builtin.Unserved(time.Minute)), Keeper: store.Keeper()})
	if err != nil {
		b.Fatal(err)
	}
	stream, err := capture.OpenStream(context.Background(), []string{path})
	if err != nil {
		b.Fatal(err)
	}
	defer stream.Close()
	tick := aggregate.Tick(start.Unix() + 1)
	for f, err := stream.Next(); err == nil; f, err = stream.Next() {
		for ; f.Time >= tick.Time().UnixNano(); tick++ {
			s.Tick(tick)
			if store != nil && store.Due() {
				store.Flush()
				store.Upkeep(b.Context())
			}
		}
		s.Add(f)
	}
	s.Tick(tick)
}
