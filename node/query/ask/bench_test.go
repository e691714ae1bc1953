//go:build unix

package ask

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/precision"
)

const (
	modelSites, modelKeys = 1000, 200_000
	hiddenRank            = 50 // at each site, that of a key which all have
)

// A model stands for a site's files. Its keys follow Zipf's law, each with a factor from 0.5 to 1.5.
type model struct {
	place  int
	scale  float64
	shared bool // all sites have the same keys
}

func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (m model) bytes(rank int) uint64 {
	factor := 0.5 + float64(mix(uint64(m.place*modelKeys+rank+1)))/math.MaxUint64
	return uint64(m.scale * factor / float64(rank+1))
}

func (m model) id(rank int) uint32 {
	if m.shared || rank == hiddenRank {
		return uint32(rank)
	}
	return uint32((m.place+1)*modelKeys + rank)
}

func (m model) scan(_ context.Context, q *scan.Question, _ kept.Progress) (*kept.Answer, error) {
	a := &kept.Answer{Result: partial.Result{Keys: map[string]*partial.Series{}}}
	list := func(rank int) {
		series := &partial.Series{}
		series.Whole.Counts[0].Range = precision.Exactly(m.bytes(rank))
		a.Keys[string(binary.BigEndian.AppendUint32(nil, m.id(rank)))] = series
	}
	for _, key := range q.Keys {
		if id := binary.BigEndian.Uint32([]byte(key)); m.id(int(id%modelKeys)) == id {
			list(int(id % modelKeys))
		}
	}
	if q.Top > 0 {
		var leaders []uint64
		for rank := range 4 * q.Top {
			leaders = append(leaders, m.bytes(rank))
		}
		slices.Sort(leaders)
		least := min(leaders[3*q.Top], cmp.Or(q.AtLeast, math.MaxUint64))
		for rank := 0; rank < modelKeys && 1.5*m.scale/float64(rank+1) > float64(a.Floor.Hi); rank++ {
			if bytes := m.bytes(rank); bytes >= least {
				list(rank)
			} else {
				a.Floor.Hi = max(a.Floor.Hi, bytes)
			}
		}
	}
	total := uint64(12 * m.scale)
	a.Total.Whole.Counts[0].Range = precision.Exactly(total)
	for i := 0; q.Sampling != nil && i < 2000; i++ {
		q.Sampling.Add(overlap.Fingerprint(mix(uint64(m.place<<20+i+1))), total/2000)
	}
	return a, nil
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkTopTenOfAThousandSites runs the real rounds, walk, merging and encoding, over modelled files.
// It compares their bytes with those of each site sending all its keys once, straight to the asker.
func BenchmarkTopTenOfAThousandSites(b *testing.B) {
	for _, w := range []struct {
		name           string
		shared, uneven bool
	}{{"SameKeys", true, true}, {"OwnKeys", false, true}, {"OwnKeysEqualSites", false, false}} {
		b.Run(w.name, func(b *testing.B) {
			var names []dht.Site
			for i := range modelSites {
				names = append(names, dht.Site(fmt.Sprintf("r%d/z%d/s%d", i%10, i/10%10, i)))
			}
			l, sums, allKeys := newLab(b, names...), map[uint32]uint64{}, 0
			for place, name := range names {
				m := model{place, 1e9, w.shared}
				if w.uneven {
					m.scale = 1e11 / float64(place+1)
				}
				l.sites[name].Scan = m.scan
				for rank := 0; rank < modelKeys; rank += 100 { // each stands for a hundred
					allKeys += 100 * (4 + protowire.SizeVarint(m.bytes(rank)))
				}
				for rank := range 2 * hiddenRank { // no other can be among the largest
					sums[m.id(rank)] += m.bytes(rank)
				}
			}
			var a *treelinev1.FlowAnswer
			before := cpuTime()
			for b.Loop() {
				a = l.ask(&treelinev1.Question{By: "dst"})
			}
			b.ReportMetric((cpuTime()-before).Seconds()/float64(b.N), "CPU-s")
			if a.GetCoverage().GetSites() != modelSites {
				b.Fatalf("the machine is too busy to stand for %d nodes: %v", modelSites, a.GetCoverage().GetGaps()[0])
			}
			var best []uint64
			for _, sum := range sums {
				best = append(best, sum)
			}
			slices.Sort(best)
			for i, row := range a.GetTop() {
				want := float64(best[len(best)-1-i])
				if !is(row.GetWhole().GetRange(), want, want) || len(a.GetTop()) != 10 || a.WideBy != nil {
					b.Errorf("row %d is %v, wide by %v; want %v", i, row, a.GetWideBy(), want)
				}
			}
			bytes, called := l.Cost()
			b.ReportMetric(float64(bytes/b.N)/1e6, "MB")
			b.ReportMetric(float64(allKeys)/float64(bytes/b.N), "times-fewer")
			b.ReportMetric(float64(called), "most-called")
		})
	}
}
