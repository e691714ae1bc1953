package history

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// topicsOfHost is about those of a node that hosts every zone above it, with the built-in metrics.
const topicsOfHost = 40

func openBench(b *testing.B) *Store {
	s, err := Open(b.TempDir(), 500e6, slog.New(slog.DiscardHandler))
	if err != nil {
		b.Fatal(err)
	}
	s.db.NoSync = true
	b.Cleanup(func() { _ = s.Close() })
	return s
}

// An operation is one second of all topics, half of which list keys.
func BenchmarkWrite(b *testing.B) {
	s, random := openBench(b), rand.New(rand.NewPCG(1, 1))
	var answers []*aggregate.Answer
	for i := range topicsOfHost {
		a := randomAnswer(random, epoch, 1)
		a.Metric, a.Top = fmt.Sprint("m", i), a.Top[:i%2*len(a.Top)]
		answers = append(answers, a)
	}
	var tracker Tracker
	for second := 0; b.Loop(); second++ {
		for _, a := range answers {
			a.Tick++
			s.Add(tracker.Row(a))
		}
		if second%2 == 1 {
			if err := s.flush(second%30 == 29); err != nil {
				b.Fatal(err)
			}
		}
	}
	stats := s.db.Stats()
	b.ReportMetric(float64(stats.TxStats.GetPageAlloc())/float64(b.N), "written-B/op")
}

func BenchmarkReadMonth(b *testing.B) {
	const month = 30 * 24 * 3600
	s, random := openBench(b), rand.New(rand.NewPCG(1, 1))
	var tracker Tracker
	var rows []*Row
	for tick := int64(epoch); tick < epoch+month; tick += 60 {
		rows = append(rows, tracker.Row(randomAnswer(random, tick, 60)))
	}
	if err := s.Mend(60, rows); err != nil {
		b.Fatal(err)
	}
	plan, _ := Plan(topic, &treelinev1.HistoryRequest{Since: "30d"}, time.Unix(epoch+month, 0))
	for b.Loop() {
		rows, err := s.Recall(plan)
		response, _ := (&lookup{now: later, plan: plan, rows: selectRows(rows, plan)}).response()
		if err != nil || response.GetSummary().GetTicks() != month/60 {
			b.Fatal(err, response.GetSummary().GetTicks())
		}
	}
}
